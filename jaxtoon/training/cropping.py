"""Cutting the same square, around the face, out of a photo and its caricature."""

import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxtoon.core.quality import FACE_BOX, FACE_GRID
from jaxtoon.errors import FileError, naming
from jaxtoon.faces import Crop, Detector, crop_of, cut
from jaxtoon.faces.crops import CROP_SIZE
from jaxtoon.media.photos import read_photo
from jaxtoon.media.pixels import Pixels
from jaxtoon.training.differences import Crops, image_distances
from jaxtoon.training.framing import into_frame, resized

_USUAL_SHARES = (700 / 1024, 1)  # of a picture's side: the authors' crop, and a ready one
_SMALLEST_FACE, _SMALLEST_SHARE = 24, 1 / 16  # pixels; and of the picture's side
_OFF_CENTRE, _OFF_SCALE = 0.08, 1.25  # how far a face may be from its place in a usual crop
_LEAST_SHOWN = 0.9  # of the face


def read_pair(
    photo: Path,
    caricature: Path,
    detector: Callable[[], Detector] | None,
    *,
    field: Float[np.ndarray, "h w 2"] | None = None,
) -> Crops:
    """The same square of both pictures, as the network sees faces.

    It is the authors' central crop, or the whole picture, if a given field turns one picture into
    the other there. Otherwise the caricature is brought into the photo's frame, and the square is
    chosen by the photo's face. `detector` loads on demand; without it, the photo is a ready crop.
    """
    first, second = read_photo(photo), read_photo(caricature)
    if field is not None:
        pictures = first, resized(second, first.shape[1], first.shape[0])
        for share in _USUAL_SHARES:
            before, after = image_distances(field, crops := _central(pictures, share))
            if after < before / 2:
                return crops
    with naming(caricature):
        framed = into_frame(first, second)
    coverage = np.repeat(framed.shown[..., None] * np.uint8(255), 3, axis=-1)
    crops = _squares([first, framed.caricature, coverage], photo, detector)
    if framed.moved:
        if resized(crops[2], *FACE_GRID)[FACE_BOX].mean() < _LEAST_SHOWN * 255:
            raise FileError(caricature, "is cropped so that it lacks part of its photo's face")
        logging.getLogger(__name__).warning(
            "%s: is framed differently from its photo, so it was aligned to it", caricature
        )
    return crops[:2].copy()


def _squares(
    pictures: Sequence[Pixels], photo: Path, detector: Callable[[], Detector] | None
) -> np.ndarray:
    """A usual crop of each picture if the first one's face lies so, or else its largest face's."""
    shape = pictures[0].shape[:2]
    if detector is None or shape == (CROP_SIZE, CROP_SIZE):
        return np.stack([resized(picture, CROP_SIZE, CROP_SIZE) for picture in pictures])
    faces = detector()(pictures[0], smallest=max(_SMALLEST_FACE, min(shape) * _SMALLEST_SHARE))
    if not faces:
        logging.getLogger(__name__).warning("%s: no face found, so the centre is used", photo)
        return _central(pictures, _USUAL_SHARES[0])
    found = [crop_of(face) for face in faces]
    for share in _USUAL_SHARES:
        if any(_is_central(crop, pictures[0], share) for crop in found):
            return _central(pictures, share)
    largest = max(found, key=lambda crop: crop.side)
    return np.stack([cut(picture, largest) for picture in pictures])


def _central(pictures: Sequence[Pixels], share: float) -> np.ndarray:
    height, width = pictures[0].shape[:2]
    side = round(min(height, width) * share)
    top, left = (height - side) // 2, (width - side) // 2
    squares = (picture[top : top + side, left : left + side] for picture in pictures)
    return np.stack([resized(square, CROP_SIZE, CROP_SIZE) for square in squares])


def _is_central(crop: Crop, picture: Pixels, share: float) -> bool:
    height, width = picture.shape[:2]
    side = width * share
    off_centre = math.hypot(crop.x - width / 2, crop.y - height / 2) / side
    right_size = 1 / _OFF_SCALE < crop.side / side < _OFF_SCALE
    return bool(height == width and off_centre < _OFF_CENTRE and right_size)
