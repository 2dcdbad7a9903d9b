"""Strip features: each turns a volume of views into one vector for each view."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Float, Shaped

from cyclo.core.volumes import Views, middle_slice

CELL = 4  # pixels
_SHADING, _FLAT = 4.0, 1e-3  # for `local_contrast`
_LUMA = (0.299, 0.587, 0.114)
_ORIENTATIONS = 8
_WAVELET_LEVELS = 3


def colour_strips(volume: Views) -> Views:
    """The paper's feature: the pixels of each view's middle column."""
    return middle_slice(volume).swapaxes(0, 1).reshape(len(volume), -1)


def wavelet_strips(volume: Shaped[Array, "t h w c"]) -> Float[Array, "t features"]:
    """The orthonormal Haar transform of each middle column, coarsest coefficients first."""
    smooth = middle_slice(volume).swapaxes(0, 1).astype(jnp.float32)
    details: list[Array] = []
    for _ in range(_WAVELET_LEVELS):
        upper, lower = smooth[:, 0::2], smooth[:, 1::2]
        smooth, details = (upper + lower) / 2**0.5, [(upper - lower) / 2**0.5, *details]
    return jnp.concatenate([smooth, *details], axis=1).reshape(len(volume), -1)


def gradient_strips(volume: Shaped[Array, "t h w 3"]) -> Float[Array, "t features"]:
    """Histograms of gradient direction on a 16 x 16 grid over each view."""
    return orientation_histograms(luma(volume), cells=16).reshape(len(volume), -1)


def face_maps(faces: Float[Array, "n side side"]) -> Float[Array, "n cells cells 12"]:
    """The locator's input: each cell's edge directions, and its quarters' local contrast."""
    cells = faces.shape[1] // CELL
    detail = local_contrast(faces, _SHADING, _FLAT)
    quarters = detail.reshape(-1, cells, 2, CELL // 2, cells, 2, CELL // 2).mean(axis=(3, 6))
    quarters = quarters.swapaxes(2, 3).reshape(-1, cells, cells, 4)
    return jnp.concatenate([edge_maps(faces), quarters], axis=-1)


def local_contrast(
    faces: Float[Array, "n side side"], shading: float, flat: float
) -> Float[Array, "n side side"]:
    """Detail of even strength. What is broader than `shading` pixels is taken for the light.

    Where the variance is below `flat`, for a mean level of 1, it is taken for noise and stays weak.
    """
    level = faces / (faces.mean(axis=(1, 2), keepdims=True) + 1)
    detail = level - blurred(level, shading)
    return jnp.asarray(detail / jnp.sqrt(blurred(detail**2, 2 * shading) + flat))


def edge_maps(faces: Float[Array, "n side side"]) -> Float[Array, "n cells cells 8"]:
    """Orientation histograms, brought to a mean of about 0 and a spread of about 1."""
    return 4 * (jnp.sqrt(orientation_histograms(faces, cells=faces.shape[1] // CELL)) - 0.3)


def luma(images: Shaped[ArrayLike, "*batch 3"]) -> Float[Array, "*batch"]:
    return jnp.sum(jnp.asarray(images, jnp.float32) * jnp.array(_LUMA, jnp.float32), axis=-1)


def blurred(images: Float[Array, "*batch side side"], sigma: Array | float) -> Array:
    """A Gaussian blur of `sigma` pixels, which may be traced."""
    places = jnp.arange(images.shape[-1], dtype=jnp.float32)
    weights = jax.nn.softmax(-0.5 * ((places[:, None] - places[None]) / sigma) ** 2)
    return jnp.einsum("iy,jx,...yx->...ij", weights, weights, images, precision="highest")


def orientation_histograms(
    grey: Float[Array, "*batch side side"], *, cells: int
) -> Float[Array, "*batch cells cells 8"]:
    """Each cell's share of edges in 8 directions, which exposure and contrast leave unchanged."""
    down, right = jnp.gradient(grey, axis=(-2, -1))
    length = jnp.sqrt(down**2 + right**2 + 1e-6)
    # The barrier keeps XLA from working these out again for every direction.
    down, right, length = lax.optimization_barrier(
        jnp.stack([down, right, length]) * lax.rsqrt(length)
    )[..., None, :, :]
    directions = np.linspace(0, 2 * np.pi, _ORIENTATIONS, endpoint=False)[:, None, None]
    along = right * np.cos(directions) + down * np.sin(directions)
    votes = jax.nn.relu(along - length * np.cos(2 * np.pi / _ORIENTATIONS))
    pool = pooling(grey.shape[-1], cells)
    pooled = jnp.einsum("iy,jx,...oyx->...ijo", pool, pool, votes, precision=lax.Precision.HIGHEST)
    energy = pooled.sum(axis=-1, keepdims=True)
    return pooled / (energy + 0.1 * energy.mean(axis=(-3, -2), keepdims=True) + 1e-6)


def pooling(pixels: int, cells: int) -> Float[np.ndarray, "cells pixels"]:
    """Overlapping triangular windows, one for each cell."""
    places = (np.arange(pixels) + 0.5) * cells / pixels - 0.5
    windows = np.maximum(0, 1 - np.abs(places - np.arange(cells)[:, None]))
    return np.asarray(windows / windows.sum(axis=1, keepdims=True))
