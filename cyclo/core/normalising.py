"""Normalised cyclographs: motion read from the eye slice, still parts dropped, a fixed width."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.signal import convolve2d
from jaxtyping import Bool, Float, Shaped

STILL = 0.4  # pixels a frame; the paper's threshold
_STEEPEST = 8.0  # a level edge has no finite slope
_MEDIAN = 5  # frames


def frame_motion(trajectories: Shaped[Array, "t w"], edges: Bool[Array, "t w"]) -> Array:
    """Each frame's mean edge slope in a grey x-t slice, median filtered: pixels a frame."""
    padded = jnp.pad(trajectories.astype(jnp.float32), 1, mode="edge")
    scharr = jnp.outer(jnp.array([1.0, 0.0, -1.0]), jnp.array([3.0, 10.0, 3.0]))
    in_time, across = (jnp.abs(convolve2d(padded, k, mode="valid")) for k in (scharr, scharr.T))
    slopes = jnp.minimum(in_time / jnp.maximum(across, 1e-3), _STEEPEST)
    means = jnp.sum(slopes, axis=1, where=edges) / jnp.maximum(
        edges.sum(axis=1, dtype=jnp.float32), 1
    )
    windows = jnp.arange(len(means))[:, None] + jnp.arange(_MEDIAN)
    return jnp.median(jnp.pad(means, _MEDIAN // 2, mode="edge")[windows], axis=1)


def normalise(
    cyclograph: Shaped[Array, "h t c"], motion: Float[Array, " t"], *, width: int, paced: bool
) -> Float[Array, "h width c"]:
    """Drop the strips that do not move and stretch the rest to `width`.

    The paper gives every moving strip the same room; `paced` gives each as much as it moved.
    """
    room = jnp.where(motion >= STILL, motion if paced else jnp.ones_like(motion), 0)
    ends = jnp.cumsum(room) / jnp.maximum(room.sum(), 1e-6) * width
    starts, columns = jnp.pad(ends[:-1], (1, 0)), jnp.arange(width, dtype=jnp.float32)[:, None]
    shares = jax.nn.relu(jnp.minimum(ends, columns + 1) - jnp.maximum(starts, columns))
    return jnp.einsum(
        "wt,htc->hwc", shares, cyclograph.astype(jnp.float32), precision=jax.lax.Precision.HIGHEST
    )
