"""Pictures cut from a spatiotemporal volume: views stacked in time, as (t, y, x, colour).

Angles are in degrees and grow as the near side of the subject moves to the picture's right.
"""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, Shaped

Views = TypeVar("Views", Array, np.ndarray[Any, Any])  # slicing leaves an array where it is

_BLEND = 5.0  # degrees within which views count about equally
_MIXED = 6  # views in a column


def yt_slice(volume: Views, x: float) -> Views:
    """One column of every view, side by side; `x` runs from 0 to 1."""
    return volume[:, :, _index(x, volume.shape[2])].swapaxes(0, 1)


def xt_slice(volume: Views, y: float) -> Views:
    """One row of every view, the first on top: a motion trajectory image."""
    return volume[:, _index(y, volume.shape[1])]


def middle_slice(volume: Views) -> Views:
    """The paper's cyclograph: the y-t slice through the axis of the turn."""
    return yt_slice(volume, 0.5)


def unroll(
    volume: Shaped[Array, "t h w c"],
    angles: Float[Array, " t"],
    columns: Float[Array, " n"],
    *,
    radius: ArrayLike,
) -> Float[Array, "h n c"]:
    """A cyclograph at an even pace: for each of `columns`, what faces the camera at that angle.

    Columns between and beyond the views come from the nearest ones, taking the subject for a
    cylinder whose `radius` is this share of the width.
    """
    width = volume.shape[2]
    nearness = (_BLEND**2 + (angles - columns[:, None]) ** 2) ** -2.0
    weights, nearest = jax.lax.top_k(nearness, min(_MIXED, len(angles)))
    weights /= weights.sum(axis=1, keepdims=True)
    aside = jnp.radians(angles[nearest] - columns[:, None])
    x = (0.5 + radius * jnp.sin(aside)) * width - 0.5
    left = jnp.clip(jnp.floor(x), 0, width - 2)
    share = jnp.clip(x - left, 0, 1)[..., None, None]
    before, after = (volume[nearest, :, left.astype(int) + i].astype(jnp.float32) for i in (0, 1))
    samples = before + share * (after - before)
    return jnp.sum(samples * weights[..., None, None], axis=1).swapaxes(0, 1)


def _index(share: float, size: int) -> int:
    return min(int(share * size), size - 1)
