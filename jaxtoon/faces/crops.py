"""Cutting a face out of a picture as the training faces are cut."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from jaxtoon.faces.boxes import Face
from jaxtoon.media.photos import Pixels, as_rgb

CROP_SIZE = 256
# Where the training faces lie in their crops, on average, in pixels.
_EYE_DISTANCE, _EYES_TO_MOUTH, _FEATURE_CENTRE_Y = 54.1, 55.75, 148.2
_BOX_SIDE, _BOX_CENTRE_Y = 142.0, 137.7


class Crop(NamedTuple):
    """A square in a picture: centre and side in pixels, and clockwise roll in radians."""

    x: float
    y: float
    side: float
    roll: float = 0.0


def crop_of(face: Face) -> Crop:
    """The square that shows this face as the network saw faces in training."""
    points = face.landmarks
    if points is None or len(points) < 5:
        roll = 0.0 if points is None else math.atan2(*(points[1] - points[0])[::-1])
        return _around(face.centre, _BOX_CENTRE_Y, face.size / _BOX_SIDE, roll)
    eyes, mouth = points[:2].mean(axis=0), points[3:].mean(axis=0)
    across, down = (points[1] - points[0]) / _EYE_DISTANCE, (mouth - eyes) / _EYES_TO_MOUTH
    roll = math.atan2(across[1] - down[0], across[0] + down[1])
    # A turn of the head shortens the distance between the eyes, but not that to the mouth.
    width, height = math.hypot(*across), math.hypot(*down)
    return _around((eyes + mouth) / 2, _FEATURE_CENTRE_Y, max(height, (width + height) / 2), roll)


def crop_to_picture(crop: Crop, size: int) -> NDArray[np.float64]:
    """The 2x3 matrix from pixels of the crop, cut at `size`, to pixels of the picture."""
    cos, sin = math.cos(crop.roll), math.sin(crop.roll)
    turn = np.array([[cos, -sin], [sin, cos]]) * crop.side / size
    return np.column_stack([turn, (crop.x, crop.y) - turn.sum(axis=1) * (size - 1) / 2])


def cut(pixels: Pixels, crop: Crop, size: int = CROP_SIZE) -> Pixels:
    """The crop as `size` x `size` pixels, without aliasing. The border repeats outward."""
    factor = 1 if crop.side < 1.25 * size else 2 if crop.side < 3 * size else 4
    sampled = cv2.warpAffine(
        pixels,
        crop_to_picture(crop, size * factor),
        (size * factor, size * factor),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.atleast_3d(cv2.resize(sampled, (size, size), interpolation=cv2.INTER_AREA))


def cut_face(pixels: Pixels, face: Face) -> Pixels:
    """The network's input for a face, as RGB uint8."""
    return as_rgb(cut(pixels, crop_of(face)))


def shrink(pixels: Pixels, factor: float) -> Pixels:
    """The picture made `factor` times smaller, reading about four pixels for each result."""
    height, width = (max(1, round(side / factor)) for side in pixels.shape[:2])
    if factor > 2:
        pixels = cv2.resize(pixels, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR)
    if factor != 1:
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)
    return np.atleast_3d(pixels)


def _around(
    anchor: tuple[float, float] | NDArray[np.floating], anchor_y: float, scale: float, roll: float
) -> Crop:
    """The crop that has `anchor` on its middle column, at row `anchor_y`."""
    drop = (anchor_y - (CROP_SIZE - 1) / 2) * scale
    x, y = anchor[0] + drop * math.sin(roll), anchor[1] - drop * math.cos(roll)
    return Crop(float(x), float(y), CROP_SIZE * scale, roll)
