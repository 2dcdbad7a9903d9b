"""Warping fields.

A field is `(..., h, w, 2)`: x then y. Each value is a backward offset: it says where an output
pixel reads from. The grid is corner-aligned and the image spans -1 to 1, so one field fits an
image of any size.
"""

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxtoon.errors import InputError

_FITTED_SIZES = range(8, 257)  # up to one point for each pixel of a crop


def check_field(field: ArrayLike) -> Float[Array, "*batch h w 2"]:
    """The field as an array; a channel-first or flat one is refused."""
    field = jnp.asarray(field)
    if field.ndim < 3 or field.shape[-1] != 2 or 0 in field.shape[-3:]:
        raise InputError(f"a field has shape (..., h, w, 2), not {field.shape}")
    return field if jnp.issubdtype(field.dtype, jnp.floating) else field.astype(jnp.float32)


def check_field_size(size: int, option: str) -> None:
    """Refuse a size of field that cannot be fitted to a crop."""
    if size not in _FITTED_SIZES:
        raise InputError(
            f"{option}: must be from {_FITTED_SIZES[0]} to {_FITTED_SIZES[-1]}, not {size}"
        )


def grid(height: int, width: int) -> Float[Array, "h w 2"]:
    """The position, x then y, of every point of a corner-aligned grid."""
    return jnp.stack(jnp.meshgrid(jnp.linspace(-1, 1, width), jnp.linspace(-1, 1, height)), -1)


def resize_field(field: ArrayLike, size: tuple[int, int]) -> Float[Array, "*batch h w 2"]:
    """The field on a grid of `size` (height, width): bilinear and corner-aligned."""
    field = check_field(field)
    if field.shape[-3:-1] == size:
        return field
    field = field.astype(jnp.float32)
    rows = _interpolation(size[0], field.shape[-3])
    columns = _interpolation(size[1], field.shape[-2])
    return jnp.einsum("yh,xw,...hwc->...yxc", rows, columns, field, precision="highest")


def mirror_field(field: ArrayLike) -> Float[Array, "*batch h w 2"]:
    """The field that does the same to the mirrored image: columns reversed and x negated."""
    field = check_field(field)
    return field[..., ::-1, :] * jnp.array([-1, 1], field.dtype)


def _interpolation(new: int, old: int) -> Float[Array, "new old"]:
    distance = jnp.linspace(0, old - 1, new, dtype=jnp.float32)[:, None] - jnp.arange(
        old, dtype=jnp.float32
    )
    return jnp.maximum(1 - jnp.abs(distance), 0)
