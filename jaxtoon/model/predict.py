"""The fields that a model predicts."""

from collections.abc import Callable
from functools import partial

import jax
import jax.export
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, UInt8

from jaxtoon.core.folds import limit_stretch
from jaxtoon.errors import InputError
from jaxtoon.model.network import Model, only_params_learn

Predictor = Model | Callable[[np.ndarray], ArrayLike]  # from crops in [0, 1] to fields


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


def predict_crops(
    predictor: Predictor, crops: UInt8[np.ndarray, "n y x 3"]
) -> Float[np.ndarray, "n h w 2"]:
    """The fields of a model, or of a user's own network, which may give anything."""
    faces = crops / np.float32(255)
    given = predict_field(predictor, faces) if isinstance(predictor, Model) else predictor(faces)
    fields = np.asarray(given, np.float32)
    if fields.ndim != 4 or fields.shape[::3] != (len(faces), 2) or min(fields.shape[1:3]) < 2:
        raise InputError(f"model: must give fields of ({len(faces)}, h, w, 2), not {fields.shape}")
    if not np.isfinite(fields).all():
        raise InputError("model: gave a field that is not finite")
    return fields


def _predict_one(model: Model, raw: bool, face: Float[Array, "y x 3"]) -> Float[Array, "h w 2"]:
    from jaxtoon.model.heads import head_of  # loads Flax, which a kept trace does without

    head = head_of(model.architecture)
    field = head.predict(only_params_learn(model), face)
    return limit_stretch(field) if head.limits_folds and not raw else field
