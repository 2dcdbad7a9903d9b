"""What a model learns from: a photo, its caricature and the field between them."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxtoon.core.fields import check_field
from jaxtoon.errors import InputError


class Pair(NamedTuple):
    """One pair, or a batch of them along leading axes, as JAX's arrays or NumPy's."""

    photo: Any  # (..., height, width, 3), uint8 or floats in [0, 1]
    caricature: Any  # the same
    field: Any  # (..., h, w, 2)


def as_floats(image: ArrayLike) -> Float[Array, "*batch y x 3"]:
    """RGB images as float32 in [0, 1], from uint8 or from floats that already lie there."""
    image = jnp.asarray(image)
    is_bytes = image.dtype == jnp.uint8
    if (
        image.ndim < 3
        or image.shape[-1] != 3
        or not (is_bytes or jnp.issubdtype(image.dtype, jnp.floating))
    ):
        raise InputError(
            "an image is (..., height, width, 3), uint8 or floats in [0, 1], "
            f"not {image.dtype} {image.shape}"
        )
    return image.astype(jnp.float32) / 255 if is_bytes else image.astype(jnp.float32)


def float_pair(pair: Pair) -> Pair:
    """The pair as float32, with images in [0, 1]. Parts that do not match are refused."""
    if len(pair) != len(Pair._fields):
        raise InputError("a batch is a Pair of photo, caricature and field; see `Pairs.batch`")
    photo, caricature, field = as_floats(pair[0]), as_floats(pair[1]), check_field(pair[2])
    if photo.shape != caricature.shape or photo.shape[:-3] != field.shape[:-3]:
        shapes = f"{photo.shape}, {caricature.shape} and {field.shape}"
        raise InputError(f"a pair's photo, caricature and field do not match: {shapes}")
    return Pair(photo, caricature, field.astype(jnp.float32))
