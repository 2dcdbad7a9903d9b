"""How far a head is rolled. YuNet's landmarks show only about a quarter of it."""

import cv2
import numpy as np

from jaxtoon.faces.crops import Crop, cut
from jaxtoon.media.photos import Pixels

_SIDE = 48  # pixels, of the patch that is compared with its mirror image
_MARGIN = 8
_AXIS_SHIFT = 7  # pixels by which the mirror axis may be off centre
_TURNS = np.radians(np.arange(-28, 29, 4))
_TAPER = np.exp(-(((np.arange(_SIDE) - (_SIDE - 1) / 2) / 20) ** 4), dtype=np.float32)


def measure_roll(image: Pixels, features: Crop) -> float:
    """The roll near `features.roll` at which the edges in that square are most symmetric."""
    side = _SIDE + 2 * _MARGIN
    patch = cut(image, features._replace(side=features.side * side / _SIDE), side)
    edges, middle = _edges(patch), (side - 1) / 2
    views = np.stack([cut(edges, Crop(middle, middle, _SIDE, turn), _SIDE) for turn in _TURNS])
    turned = (views[..., 0] + 1j * views[..., 1]) * np.exp(-1j * _TURNS, dtype="F")[:, None, None]
    turned *= _TAPER[:, None] * _TAPER
    # Convolving a row with itself correlates it with its mirror image, about every axis at once.
    across, down = (np.fft.rfft(part, 2 * _SIDE) for part in (turned.real, turned.imag))
    by_axis = np.fft.irfft((down**2 - across**2).sum(axis=1))
    symmetry = by_axis[:, _SIDE - 1 - 2 * _AXIS_SHIFT : _SIDE + 2 * _AXIS_SHIFT].max(axis=1)
    weights = np.exp((symmetry - symmetry.max()) / (0.3 * symmetry.std() + 1e-9))
    return features.roll + float(weights @ _TURNS / weights.sum())


def _edges(patch: Pixels) -> Pixels:
    """Gradients, x then y, with strong ones held back so that lighting matters little."""
    grey = cv2.GaussianBlur(cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 0.7)
    gradients = np.dstack([cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)])
    strength = np.linalg.norm(gradients, axis=2, keepdims=True)
    return np.asarray(gradients / (strength + 0.3 * strength.mean() + 1e-6))
