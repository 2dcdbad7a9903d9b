"""The faces that a head model learns from. Their crops are model-labelled, by YuNet."""

import io
import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int, UInt8
from PIL import Image, UnidentifiedImageError

from cyclo.core.refilming import SURROUNDINGS
from cyclo.heads.locators import FACE
from jaxtoon.console import progress
from jaxtoon.errors import InputError
from jaxtoon.faces import Crop, Detector, Face, cut
from jaxtoon.faces.boxes import mirrored
from jaxtoon.faces.crops import shrink, uncut
from jaxtoon.media.photos import Pixels, is_photo, read_photo
from jaxtoon.media.videos import list_folder, read_frames

_SIDE, _WORKING_SIDE, _CLOSE_LOOK = round(FACE * SURROUNDINGS), 256, 128  # pixels
# In face heights: from the eyes to the mouth, and from the face's middle down to between them.
_EYES_TO_MOUTH, _FEATURES_LEVEL = 0.345, 0.07
# How far right of its box's centre YuNet puts the nose, in face heights, at each yaw.
_NOSE_OFFSETS, _NOSE_YAWS = (
    (-0.38, -0.32, -0.25, 0, 0.25, 0.32, 0.38),
    (-90, -78, -48, 0, 48, 78, 90),
)
_ROLL_PER_TILT = -0.6  # seen from the side, a nod is a roll
_PLAIN = 28  # levels by which a plain backdrop varies


class Faces(NamedTuple):
    """Level views that look to the right: their grey level, then 255 where they show backdrop.

    `owners` count people from 0 up, and sets of single photos from -1 down.
    """

    views: UInt8[np.ndarray, "n side side 2"]
    yaws: Float[np.ndarray, " n"]
    owners: Int[np.ndarray, " n"]


def gather_faces(people: Sequence[Path], portraits: Sequence[Path], yunet: Detector) -> Faces:
    """Every frame of the people's sweeps, and every photo in the folders and zip files."""
    found = []
    for owner, source in progress(
        [*enumerate(people), *enumerate(portraits, -len(portraits))], "faces"
    ):
        views = list(_sweeps(source, yunet) if owner >= 0 else _portraits(source, yunet))
        if not views:
            raise InputError(f"{source}: no faces found in it")
        found += [(view[:, :: -1 if yaw < 0 else 1], abs(yaw), owner) for view, yaw in views]
    views, yaws, owners = zip(*found, strict=True)
    return Faces(np.stack(views), np.array(yaws, np.float32), np.array(owners))


def plain_backdrop(pixels: Pixels, crop: Crop) -> Bool[np.ndarray, "height width"]:
    """The smooth wall that reaches from the top of the picture down beside the head."""
    height, width = pixels.shape[:2]
    mask = np.zeros((height + 2, width + 2), np.uint8)
    centre, axes = (round(crop.x), round(crop.y)), (round(crop.side / 4), round(crop.side / 2))
    cv2.ellipse(mask, centre, axes, 0, 0, 360, (2,), -1)
    for x in (8, width - 8):
        flags = 4 | cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE
        cv2.floodFill(pixels, mask, (x, 4), (0,), (_PLAIN,) * 3, (_PLAIN,) * 3, flags)
    return np.asarray(mask[1:-1, 1:-1] == 1)


def _sweeps(person: Path, yunet: Detector) -> Iterator[tuple[np.ndarray, float]]:
    """Each clip goes in even steps from one profile to the other. Its name may give its tilt."""
    for clip in list_folder(person):
        tilt = (
            math.radians(int(named[1])) if (named := re.search(r"tilt([+-]\d+)", clip.name)) else 0
        )
        frames = [_working_copy(frame.pixels) for frame in read_frames(clip)]
        labels = [_label(pixels, yunet) for pixels in frames]
        yaws = np.linspace(-90, 90, len(frames))
        yaws *= np.sign(yaws @ [label[1] if label else 0 for label in labels])
        for pixels, label, yaw in zip(frames, labels, yaws.tolist(), strict=True):
            if label:
                crop = label[0]._replace(roll=_ROLL_PER_TILT * tilt * math.sin(math.radians(yaw)))
                yield _view(pixels, crop, plain_backdrop(pixels, crop)), yaw


def _portraits(source: Path, yunet: Detector) -> Iterator[tuple[np.ndarray, float]]:
    for pixels in map(_working_copy, _photos(source)):
        if label := _label(pixels, yunet):
            yield _view(pixels, label[0], np.zeros(pixels.shape[:2], bool)), label[1]


def _photos(source: Path) -> Iterator[Pixels]:
    if source.is_dir():
        yield from map(read_photo, filter(is_photo, list_folder(source)))
        return
    try:
        with zipfile.ZipFile(source) as archive:
            for name in sorted(name for name in archive.namelist() if name.endswith(".jpg")):
                yield np.asarray(Image.open(io.BytesIO(archive.read(name))).convert("RGB"))
    except (zipfile.BadZipFile, UnidentifiedImageError):
        raise InputError(f"{source}: not a folder of photos, or a zip file of JPEGs") from None


def _working_copy(pixels: Pixels) -> Pixels:
    return shrink(pixels, max(1, min(pixels.shape[:2]) / _WORKING_SIDE))


def _label(pixels: Pixels, yunet: Detector) -> tuple[Crop, float] | None:
    """The largest face's level crop and its yaw, from a close look and its mirror image."""
    rough = yunet(pixels, smallest=min(pixels.shape[:2]) / 6)
    if not rough:
        return None
    face = max(rough, key=lambda face: face.size)
    view = Crop(*face.centre, 1.6 * face.size)
    seen = cut(pixels, view, _CLOSE_LOOK)
    plain, flipped = (_central(picture, yunet) for picture in (seen, cv2.flip(seen, 1)))
    if plain is None or flipped is None:
        return None
    both = (plain, mirrored(flipped, _CLOSE_LOOK))
    box, points = (
        np.mean([getattr(f, part) for f in both], axis=0) for part in ("box", "landmarks")
    )
    return _pose(uncut(Face(tuple(box.tolist()), 1.0, points), view, _CLOSE_LOOK))


def _central(picture: Pixels, yunet: Detector) -> Face | None:
    """The surest of the faces that fill the middle of a close look."""
    middle, faces = (_CLOSE_LOOK / 2,) * 2, yunet(picture, smallest=16)
    near = (face for face in faces if math.dist(face.centre, middle) < _CLOSE_LOOK / 5)
    return next((face for face in near if face.size > _CLOSE_LOOK / 3), None)


def _pose(face: Face) -> tuple[Crop, float]:
    assert face.landmarks is not None
    left, right, nose = face.landmarks[:3]
    eyes, mouth = (left + right) / 2, face.landmarks[3:].mean(axis=0)
    side = (math.dist(eyes, mouth) / _EYES_TO_MOUTH + face.box[3]) / 2
    yaw = float(np.interp((nose[0] - face.centre[0]) / side, _NOSE_OFFSETS, _NOSE_YAWS))
    # Toward a profile the eyes close up, and their slope means less.
    roll = math.atan2(right[1] - left[1], max(right[0] - left[0], 0.3 * side))
    middle = (eyes[1] + mouth[1]) / 2 - _FEATURES_LEVEL * side
    return Crop(face.centre[0], float(middle), side, roll), yaw


def _view(pixels: Pixels, crop: Crop, backdrop: np.ndarray) -> UInt8[np.ndarray, "side side 2"]:
    both = np.dstack([cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), backdrop * np.uint8(255)])
    return cut(both, crop._replace(side=crop.side * SURROUNDINGS), _SIDE)
