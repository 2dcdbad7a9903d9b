"""Cutting a face out of a picture as the training faces are cut."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from jaxtoon.faces.boxes import Face
from jaxtoon.media.pixels import Pixels

CROP_SIZE = 256
# How the training faces lie in their crops, on average, in pixels.
_EYES_TO_MOUTH, _YUNET_HEIGHT, _FEATURE_CENTRE_Y = 54.1, 156.8, 148.8
_CASCADE_SIDE, _CASCADE_CENTRE_Y = 146.5, 137.4


class Crop(NamedTuple):
    """A square in a picture: centre and side in pixels, and clockwise roll in radians."""

    x: float
    y: float
    side: float
    roll: float = 0.0


def crop_of(face: Face) -> Crop:
    """The network's crop, as far as one detection tells it."""
    points = face.landmarks
    if points is None or len(points) < 5:
        return _around(face.centre, _CASCADE_CENTRE_Y, face.size / _CASCADE_SIDE)
    eyes, mouth = points[:2].mean(axis=0), points[3:].mean(axis=0)
    # Heights, unlike widths, stay the same when the head turns.
    scale = (math.dist(eyes, mouth) / _EYES_TO_MOUTH + face.box[3] / _YUNET_HEIGHT) / 2
    return _around((eyes + mouth) / 2, _FEATURE_CENTRE_Y, scale)


def crop_to_picture(crop: Crop, size: int) -> NDArray[np.float64]:
    """The 2x3 matrix from pixels of the crop, cut at `size`, to pixels of the picture."""
    cos, sin = math.cos(crop.roll), math.sin(crop.roll)
    turn = np.array([[cos, -sin], [sin, cos]]) * crop.side / size
    return np.column_stack([turn, (crop.x, crop.y) - turn.sum(axis=1) * (size - 1) / 2])


def in_crop_units(points: NDArray[Any] | complex, crop: Crop) -> NDArray[np.float64]:
    """Pixels of the picture, given as x + iy, as (x, y) where the crop spans -1 to 1."""
    local = (points - complex(crop.x, crop.y)) * np.exp(-1j * crop.roll) * 2 / crop.side
    return np.stack([local.real, local.imag], axis=-1)


def cut(pixels: Pixels, crop: Crop, size: int = CROP_SIZE, *, rough: bool = False) -> Pixels:
    """The crop as `size` x `size` pixels, without aliasing. The border repeats outward.

    A `rough` cut samples each pixel once, which is up to 16 times quicker and does alias.
    """
    factor = 1 if rough or crop.side < 1.25 * size else 2 if crop.side < 3 * size else 4
    # OpenCV cannot sample a picture of 32,767 pixels a side or more, so it gets only what is near.
    reach, last = 0.75 * crop.side + 2, np.subtract(pixels.shape[1::-1], 1)
    (left, top), (right, bottom) = (
        np.clip(np.add(crop[:2], way * reach), 0, last).astype(int) for way in (-1, 1)
    )
    sampled = cv2.warpAffine(
        pixels[top : bottom + 1, left : right + 1],
        crop_to_picture(crop._replace(x=crop.x - left, y=crop.y - top), size * factor),
        (size * factor, size * factor),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.atleast_3d(cv2.resize(sampled, (size, size), interpolation=cv2.INTER_AREA))


def uncut(face: Face, crop: Crop, size: int) -> Face:
    """A face found in `cut(picture, crop, size)`, in the picture's pixels."""
    matrix = crop_to_picture(crop, size)
    x, y = matrix @ (face.centre[0] - 0.5, face.centre[1] - 0.5, 1) + 0.5
    width, height = (length * crop.side / size for length in face.box[2:])
    points = None if face.landmarks is None else face.landmarks @ matrix[:, :2].T + matrix[:, 2]
    box = (float(x - width / 2), float(y - height / 2), width, height)
    return face._replace(box=box, landmarks=points)


def scaled(crop: Crop, scale: float) -> Crop:
    """The same crop in a copy of the picture that is `scale` times as large."""
    x, y = ((centre + 0.5) * scale - 0.5 for centre in crop[:2])
    return Crop(x, y, crop.side * scale, crop.roll)


def shrink(pixels: Pixels, factor: float) -> Pixels:
    """The picture made `factor` times smaller, reading about four pixels for each result."""
    height, width = (max(1, round(side / factor)) for side in pixels.shape[:2])
    if factor > 2:
        pixels = cv2.resize(pixels, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR)
    if factor != 1:
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)
    return np.atleast_3d(pixels)


def _around(
    anchor: tuple[float, float] | NDArray[np.floating], anchor_y: float, scale: float
) -> Crop:
    """The level crop that has `anchor` on its middle column, at row `anchor_y`."""
    drop = (anchor_y - (CROP_SIZE - 1) / 2) * scale
    return Crop(float(anchor[0]), float(anchor[1] - drop), CROP_SIZE * scale)
