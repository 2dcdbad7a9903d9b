"""How far each pixel of a face stands out, which relighting and nodding need."""

import functools

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from scipy.ndimage import distance_transform_edt
from scipy.spatial import Delaunay

from cyclo.core.refilming import FARTHEST, NEAREST
from jaxtoon.faces.mesh import usual_face

_STEPS = 7  # samples along each side of a triangle
_SLOPE, _CURVE = 0.004, 0.0004  # face heights by which a head falls away, a pixel beyond the mesh


def relief(points: Float[np.ndarray, "468 3"], side: int) -> UInt8[np.ndarray, "side side"]:
    """From a mesh's pixels and depths, a picture that is 0 at `FARTHEST` and 255 at `NEAREST`."""
    x, y, depth = (_blends() @ points[_triangles()]).reshape(-1, 3).T
    surface = np.full((side, side), FARTHEST, np.float32)
    rows, columns = np.rint([y, x]).astype(int).clip(0, side - 1)
    np.maximum.at(surface, (rows, columns), depth.astype(np.float32))
    smooth = cv2.GaussianBlur(_continued(surface), (0, 0), 0.8)
    return np.asarray(np.interp(smooth, (FARTHEST, NEAREST), (0, 255)).round(), np.uint8)


def _continued(surface: np.ndarray) -> np.ndarray:
    """The gaps between samples are filled, and the head goes on beyond the mesh."""
    closed = cv2.morphologyEx(surface, cv2.MORPH_CLOSE, np.ones((3, 3)))
    away, nearest = distance_transform_edt(closed <= np.float32(FARTHEST), return_indices=True)
    filled = closed[tuple(nearest)]
    beyond = cv2.GaussianBlur(filled, (0, 0), 5) - _SLOPE * away - _CURVE * away**2
    return np.asarray(np.where(away > 1, beyond, filled))


@functools.cache
def _triangles() -> np.ndarray:
    return np.asarray(Delaunay(usual_face()[:, :2]).simplices)


@functools.cache
def _blends() -> Float[np.ndarray, "samples 3"]:
    """The corners' shares in points spread over a triangle."""
    steps = [(i, j, _STEPS - i - j) for i in range(_STEPS + 1) for j in range(_STEPS + 1 - i)]
    return np.asarray(np.divide(steps, _STEPS))
