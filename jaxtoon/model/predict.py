"""The fields and caricatures that a model predicts."""

from functools import partial
from typing import NamedTuple

import jax
import jax.export
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxtoon.core.folds import limit_stretch
from jaxtoon.core.warping import warp_image
from jaxtoon.errors import InputError
from jaxtoon.model.heads import head_of
from jaxtoon.model.network import Model, only_params_learn


class Caricature(NamedTuple):
    image: Float[Array, "*batch height width 3"]
    field: Float[Array, "*batch h w 2"]


jax.export.register_namedtuple_serialization(Caricature, serialized_name="jaxtoon.Caricature")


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
        raise InputError(
            f"a face is (..., height, width, 3) floats in [0, 1], not {face.dtype} {face.shape}"
        )
    faces = face.reshape(-1, *face.shape[-3:]).astype(jnp.float32)
    one = jax.jit(partial(_predict_one, model, raw))
    # A CPU is fastest while one face's activations stay in its cache.
    fields: Array = (
        jax.lax.platform_dependent(faces, cpu=partial(jax.lax.map, one), default=jax.vmap(one))
        if faces.shape[0] != 1
        else one(faces[0])[None]
    )
    return fields.reshape(*face.shape[:-3], *fields.shape[1:])


def caricature(model: Model, face: ArrayLike, strength: ArrayLike = 1.0) -> Caricature:
    """Aligned face crops exaggerated at their own resolution, and the fields that did it."""
    applied = predict_field(model, face) * jnp.asarray(strength, jnp.float32)[..., None, None, None]
    return Caricature(warp_image(face, applied), applied)


def _predict_one(model: Model, raw: bool, face: Float[Array, "y x 3"]) -> Float[Array, "h w 2"]:
    head = head_of(model.architecture)
    field = head.predict(only_params_learn(model), face)
    return limit_stretch(field) if head.limits_folds and not raw else field
