"""Models, and the caricatures that they predict."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxtoon.core.warping import warp_image
from jaxtoon.model.network import Architecture, Network


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Model:
    """A pytree: Flax's `params` and `batch_stats`, with the architecture as static data."""

    variables: dict[str, Any]
    architecture: Architecture = field(metadata={"static": True})


class Caricature(NamedTuple):
    image: Float[Array, "*batch height width 3"]
    field: Float[Array, "*batch h w 2"]


@partial(jax.jit, static_argnames="architecture")
def new_model(key: Array, architecture: Architecture) -> Model:
    """A model with random weights."""
    side = architecture.input_size
    return Model(dict(Network(architecture).init(key, jnp.zeros((1, side, side, 3)))), architecture)


@partial(jax.jit, static_argnames="raw")
def predict_field(
    model: Model, face: ArrayLike, *, raw: bool = False
) -> Float[Array, "*batch h w 2"]:
    """The field for aligned face crops, `(..., height, width, 3)` RGB floats in [0, 1]."""
    face = jnp.asarray(face)
    if face.ndim < 3 or face.shape[-1] != 3 or not jnp.issubdtype(face.dtype, jnp.floating):
        raise ValueError(
            f"a face is (..., height, width, 3) floats in [0, 1], not {face.dtype} {face.shape}"
        )
    side = model.architecture.input_size
    faces = face.reshape(-1, *face.shape[-3:]).astype(jnp.float32)
    faces = jax.image.resize(faces, (len(faces), side, side, 3), "linear")
    named: Any = Network(model.architecture).apply(model.variables, faces)
    fields: Array = named["field"]
    return fields.reshape(*face.shape[:-3], *fields.shape[1:])


def caricature(model: Model, face: ArrayLike, strength: ArrayLike = 1.0) -> Caricature:
    """Aligned face crops exaggerated at their own resolution, and the fields that did it."""
    applied = predict_field(model, face) * jnp.asarray(strength)[..., None, None, None]
    return Caricature(warp_image(face, applied), applied)
