"""What a detector returns."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]

FAINT = 0.3  # a candidate with a lower score is seldom a face, unless a strongly rolled one


class Face(NamedTuple):
    """A face, in pixels of the picture.

    `box` is x, y, width, height and may reach past the border. `landmarks` holds (x, y) rows,
    the picture's left first: two eyes, the nose and two mouth corners from YuNet; two eyes, or
    None, from Viola-Jones. `facing` is -1 or 1 when a profile cascade found a head that looks to
    the picture's left or right, else 0.
    """

    box: Box
    score: float
    landmarks: NDArray[np.floating] | None = None
    facing: int = 0

    @property
    def size(self) -> float:
        return max(self.box[2:])

    @property
    def centre(self) -> tuple[float, float]:
        x, y, width, height = self.box
        return x + width / 2, y + height / 2


def moved(face: Face, scale: float, left: float = 0, top: float = 0) -> Face:
    """A face found in a shrunken part of a picture, in that picture's own pixels."""
    x, y, width, height = (value * scale for value in face.box)
    points = face.landmarks
    if points is not None:
        points = (points + 0.5) * scale - 0.5 + (left, top)
    return face._replace(box=(x + left, y + top, width, height), landmarks=points)


def overlap(first: Box, second: Box) -> float:
    """The share of the smaller box that lies in the other."""
    width = min(first[0] + first[2], second[0] + second[2]) - max(first[0], second[0])
    height = min(first[1] + first[3], second[1] + second[3]) - max(first[1], second[1])
    smaller = min(first[2] * first[3], second[2] * second[3])
    return max(width, 0) * max(height, 0) / max(smaller, 1e-9)


def distinct(faces: Iterable[Face]) -> list[Face]:
    """Keep the first of each group of detections of one face."""
    kept: list[Face] = []
    for face in faces:
        if all(overlap(face.box, other.box) < 0.5 for other in kept):
            kept.append(face)
    return kept


def mirrored(face: Face, picture_width: int) -> Face:
    """A face found in the mirrored picture, in the picture itself."""
    x, y, width, height = face.box
    points = face.landmarks
    if points is not None:
        points = points[[1, 0, 2, 4, 3][: len(points)]] * (-1, 1) + (picture_width - 1, 0)
    return Face((picture_width - x - width, y, width, height), face.score, points, -face.facing)
