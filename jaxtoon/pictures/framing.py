"""What part of a picture is written, and at what size."""

import math
from collections.abc import Iterable

import numpy as np

from jaxtoon.faces import Crop, cut
from jaxtoon.faces.crops import CROP_SIZE
from jaxtoon.media.pixels import Pixels
from jaxtoon.pictures.outlines import Outline

# By how much of its side a crop may overhang and stay upright, and from where it is not turned.
_UPRIGHT_OVERHANG, _UNTURNED_OVERHANG = 0.1, 0.3


def face_alone(
    pixels: Pixels, faces: Iterable[Outline], crop: Crop, side: int | None = None
) -> tuple[Pixels, list[Outline]]:
    """A square around a face; by default at the picture's resolution, or the network's if more."""
    crop = inside(crop, pixels.shape)
    size = side or max(CROP_SIZE, round(crop.side))
    return cut(pixels, crop, size), [face.cut(crop, size) for face in faces]


def inside(crop: Crop, shape: tuple[int, ...]) -> Crop:
    """The nearest crop that shows only what a picture of this shape holds.

    It is moved, and shrunk if it must be. Far over the edge it also gives up its roll, since a
    turned square would have to cut into the face. All three are continuous, so video stays steady.
    """
    centre, sides = np.array([crop.x, crop.y]) + 0.5, np.array([shape[1], shape[0]])
    to_edge = np.minimum(centre, sides - centre).min()
    overhang = _width(crop.roll) / 2 - to_edge / crop.side
    roll = crop.roll * float(np.interp(overhang, (_UPRIGHT_OVERHANG, _UNTURNED_OVERHANG), (1, 0)))
    width = min(crop.side * _width(roll), float(sides.min()))
    x, y = np.clip(centre, width / 2, sides - width / 2) - 0.5
    return Crop(float(x), float(y), width / _width(roll), roll)


def _width(roll: float) -> float:
    """Of a turned square whose side is 1."""
    return abs(math.cos(roll)) + abs(math.sin(roll))
