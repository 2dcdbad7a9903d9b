"""The outlines of faces and their features, which go wherever the picture's pixels go."""

import cmath
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Complex

from jaxtoon.core.meshes import OUTLINES
from jaxtoon.core.pinning import landing_places
from jaxtoon.faces import Crop
from jaxtoon.faces.mesh import Mesh
from jaxtoon.pictures.pasting import FEATHERED_SPAN, Warp

Points = Complex[np.ndarray, " n"]  # x + iy, in pixels of the picture

_USED = np.array(OUTLINES)
_landing_places = jax.jit(landing_places)


class Outline(NamedTuple):
    """The mesh's `OUTLINES` points. In video, `presence` fades between 0 and 1."""

    points: Points
    presence: float = 1.0

    def part(self, numbers: Sequence[int]) -> Points:
        """The points that have these numbers in the mesh."""
        return self.points[[OUTLINES.index(number) for number in numbers]]

    def scaled(self, scale: float) -> "Outline":
        """In a copy of the picture that is `scale` times as large."""
        return self._replace(points=(self.points + (0.5 + 0.5j)) * scale - (0.5 + 0.5j))

    def cut(self, crop: Crop, size: int) -> "Outline":
        """In `cut(picture, crop, size)`."""
        local = (self.points - complex(crop.x, crop.y)) / cmath.rect(crop.side / size, crop.roll)
        return self._replace(points=local + (1 + 1j) * (size - 1) / 2)


def points_of(mesh: Mesh) -> Points:
    return np.asarray(mesh.points[_USED] @ (1, 1j))


def warped(outline: Outline, warps: Iterable[Warp]) -> Outline:
    """The outline once these warps are pasted, in order."""
    points = outline.points
    for (x, y, side, roll), field in warps:
        half = cmath.rect(side * FEATHERED_SPAN / 2, roll)
        local = (points - complex(x, y)) / half
        pairs = np.stack([local.real, local.imag], axis=1, dtype=np.float32)
        if (abs(pairs) < 1).all(axis=1).any():
            points = np.asarray(_landing_places(field, pairs)) @ (1, 1j) * half + complex(x, y)
    return outline._replace(points=points)
