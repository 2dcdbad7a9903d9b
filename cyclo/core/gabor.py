"""Gabor energies: how strongly each part of a face is striped, at each fineness and direction."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Complex, Float

from cyclo.core.features import local_contrast, pooling

_FREQUENCIES = (0.25, 0.18, 0.125, 0.08)  # cycles a pixel
_DIRECTIONS = 8
_BANDWIDTH = 0.18  # a filter's spread of frequencies, as a share of its own
_STRIDE, _CELLS = 4, 8  # pixels between filters, and cells along a face
_SHADING, _FLAT = 1.5, 6e-4  # for `local_contrast`
_WEAK = 0.2  # of a face's mean energy: below this, a cell's directions fade
_POWER = 0.3


def gabor_maps(faces: Float[Array, "n side side"]) -> Float[Array, "n frequencies directions 8 8"]:
    """Each direction's share of a cell's energy at one frequency, which light hardly changes."""
    down, across = _filters(faces.shape[1])
    detail = local_contrast(faces, _SHADING, _FLAT).astype(jnp.complex64)
    rows = jnp.einsum("fdjx,nyx->fdnjy", across, detail, precision="highest")
    waves = jnp.einsum("fdiy,fdnjy->fdnij", down, rows, precision="highest")
    pool = pooling(down.shape[2], _CELLS)
    energies = jnp.einsum("iy,jx,fdnyx->nfdij", pool, pool, jnp.abs(waves), precision="highest")
    cells = energies.mean(axis=2, keepdims=True)
    return (energies / (cells + _WEAK * cells.mean(axis=(3, 4), keepdims=True) + 1e-6)) ** _POWER


def _filters(side: int) -> Complex[np.ndarray, "2 frequencies directions places side"]:
    """A Gabor filter is the product of one along the columns and one along the rows."""
    offsets = np.arange(side) - np.arange((_STRIDE - 1) / 2, side, _STRIDE)[:, None]
    phases = 2 * np.pi * np.reshape(_FREQUENCIES, (-1, 1, 1, 1)) * offsets
    windows = np.exp(-0.5 * (_BANDWIDTH * phases) ** 2)
    windows /= windows.sum(axis=-1, keepdims=True).max(axis=-2, keepdims=True)
    angles = np.pi * np.arange(_DIRECTIONS)[:, None, None] / _DIRECTIONS
    waves = np.exp(1j * np.stack([np.sin(angles) * phases, np.cos(angles) * phases]))
    return np.asarray(windows * waves, np.complex64)
