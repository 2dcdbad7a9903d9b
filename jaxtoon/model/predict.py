"""Models, and the caricatures that they predict."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxtoon.core.fields import mirror_field
from jaxtoon.core.folds import limit_stretch
from jaxtoon.core.warping import warp_image
from jaxtoon.model.ensemble import with_length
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
    """The field for aligned face crops, `(..., height, width, 3)` RGB floats in [0, 1].

    The default model's field does not fold at strengths from -1 to 3; `raw` gives it before it is
    limited to that. A model with the paper's head always gives its raw field.
    """
    face = jnp.asarray(face)
    if face.ndim < 3 or face.shape[-1] != 3 or not jnp.issubdtype(face.dtype, jnp.floating):
        raise ValueError(
            f"a face is (..., height, width, 3) floats in [0, 1], not {face.dtype} {face.shape}"
        )
    faces = face.reshape(-1, *face.shape[-3:]).astype(jnp.float32)
    one = jax.jit(partial(_predict_one, model, raw))
    # A CPU is fastest while one face's activations stay in its cache.
    fields: Array = (
        jax.lax.platform_dependent(faces, cpu=partial(jax.lax.map, one), default=jax.vmap(one))
        if len(faces) != 1
        else one(faces[0])[None]
    )
    return fields.reshape(*face.shape[:-3], *fields.shape[1:])


def caricature(model: Model, face: ArrayLike, strength: ArrayLike = 1.0) -> Caricature:
    """Aligned face crops exaggerated at their own resolution, and the fields that did it."""
    applied = predict_field(model, face) * jnp.asarray(strength)[..., None, None, None]
    return Caricature(warp_image(face, applied), applied)


def _predict_one(model: Model, raw: bool, face: Float[Array, "y x 3"]) -> Float[Array, "h w 2"]:
    network: Any = partial(Network(model.architecture).apply, model.variables)
    if not model.architecture.members:
        return jnp.asarray(network(face[None])["field"][0])
    plain, mirrored = network(jnp.stack([face, face[:, ::-1]]))["field"]
    length = model.variables["batch_stats"]["head"]["length"]
    both = with_length(plain + mirror_field(mirrored), length)
    return both if raw else limit_stretch(both)
