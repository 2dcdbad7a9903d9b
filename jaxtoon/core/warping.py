"""The bilinear warp. See `jaxtoon.core.fields` for the coordinate convention."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Shaped

from jaxtoon.core.fields import check_field, resize_field
from jaxtoon.errors import InputError


@jax.jit
def warp_image(
    image: ArrayLike, field: ArrayLike, strength: ArrayLike = 1.0
) -> Float[Array, "*batch height width channels"]:
    """Warp `(..., height, width, channels)` images by `strength` times `(..., h, w, 2)` fields.

    The field holds backward offsets, x then y, with the image spanning -1 to 1 from corner pixel
    to corner pixel. Reads outside the image take the border pixel. Leading axes broadcast,
    `strength`'s too. Integer images come back as float32 on the same scale.
    """
    image = jnp.asarray(image)
    if image.ndim < 3 or 0 in image.shape[-3:]:
        raise InputError(f"an image has shape (..., height, width, channels), not {image.shape}")
    field, strength = check_field(field).astype(jnp.float32), jnp.asarray(strength, jnp.float32)
    leading = image.shape[:-3], field.shape[:-3], strength.shape
    try:
        jnp.broadcast_shapes(*leading)
    except ValueError:
        raise InputError(
            f"the leading axes of image, field and strength do not broadcast: {leading}"
        ) from None
    scaled = field * strength[..., None, None, None]
    warped: Array = jnp.vectorize(_warp, signature="(y,x,c),(h,w,2)->(y,x,c)")(image, scaled)
    return warped


def _warp(image: Shaped[Array, "y x c"], field: Float[Array, "h w 2"]) -> Float[Array, "y x c"]:
    height, width, _ = image.shape
    offsets = resize_field(field, (height, width))
    x = jnp.arange(width, dtype=jnp.float32) + offsets[..., 0] * ((width - 1) / 2)
    y = jnp.arange(height, dtype=jnp.float32)[:, None] + offsets[..., 1] * ((height - 1) / 2)
    floating = jnp.issubdtype(image.dtype, jnp.floating)
    return sample(image, x, y).astype(image.dtype if floating else jnp.float32)


def sample(
    image: Shaped[Array, "y x c"], x: Float[Array, "*points"], y: Float[Array, "*points"]
) -> Float[Array, "*points c"]:
    """Read an image bilinearly at pixel positions, which are clamped to its border."""
    height, width, channels = image.shape
    pixels = image.reshape(-1, channels)
    dtype = jnp.float64 if image.dtype == jnp.float64 else jnp.float32
    left, right, across = _neighbours(x, width)
    top, bottom, down = _neighbours(y, height)

    def along(row: Array) -> Array:
        a, b = (pixels.at[row * width + at].get(mode="clip").astype(dtype) for at in (left, right))
        return a + (b - a) * across.astype(dtype)

    upper, lower = along(top), along(bottom)
    return upper + (lower - upper) * down.astype(dtype)


def _neighbours(position: Array, size: int) -> tuple[Array, Array, Array]:
    position = jnp.clip(position, 0, size - 1)
    whole = jnp.floor(position)
    before = whole.astype(jnp.int32)
    return before, jnp.minimum(before + 1, size - 1), (position - whole)[..., None]
