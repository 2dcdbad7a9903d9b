"""Viola-Jones, as in the Face Cyclographs paper: faces, a skin filter, then eyes."""

from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from jaxtoon.faces.boxes import Box, Face, distinct, mirrored, moved
from jaxtoon.faces.crops import Crop, crop_to_picture, cut, shrink
from jaxtoon.media.pixels import Pixels

SMALLEST_SEEN = 24  # pixels
_TRIED_ROLLS = (-27, 27)  # degrees
_WINDOW = 20  # pixels, of the frontal and profile cascades
_NEIGHBOURS = 3
_EYE_SEARCH = 96  # the side at which a face is searched for eyes
# Loading a cascade is slow, and two threads cannot use one at once.
_idle: dict[str, list["cv2.CascadeClassifier"]] = defaultdict(list)


def are_installed() -> bool:
    """OpenCV 5 has cascades only in its contrib packages."""
    return hasattr(cv2, "CascadeClassifier") and _file("eye").exists()


def search(image: Pixels, smallest: float) -> list[Face]:
    """Frontal faces and profiles of `smallest` pixels and more."""
    # The cascades step by two pixels in the first octave, so shrinking further would lose faces.
    factor = max(1.0, smallest / (2 * _WINDOW))
    grey = cv2.cvtColor(shrink(image, factor), cv2.COLOR_RGB2GRAY)
    least = round(smallest / factor)
    frontal = _scan("frontalface_alt2", grey, least)
    profiles = [face._replace(facing=-1) for face in _scan("profileface", grey, least)]
    for face in _scan("profileface", cv2.flip(grey, 1), least):
        profiles.append(mirrored(face._replace(facing=-1), grey.shape[1]))
    ranked = sorted(frontal + profiles, key=lambda face: (face.facing != 0, -face.score))
    faces = [moved(face, factor) for face in ranked]
    return [
        face if face.facing else face._replace(landmarks=find_eyes(image, face))
        for face in distinct(face for face in faces if could_be_skin(image, face.box))
    ]


def glance(image: Pixels) -> list[Face]:
    """Candidates for frontal faces that are rolled by up to about 15 degrees."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return _scan("frontalface_alt2", grey, _WINDOW, neighbours=1, step=1.15)


def glance_rolled(image: Pixels) -> list[Face]:
    """Candidates for frontal faces that are rolled further, either way."""
    grey, found = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), []
    height, width = grey.shape
    for degrees in _TRIED_ROLLS:
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
        sides = np.abs(turn[:, :2]) @ (width, height)
        turn[:, 2] += (sides - (width, height)) / 2
        turned = cv2.warpAffine(grey, turn, np.rint(sides).astype(int).tolist())
        back = cv2.invertAffineTransform(turn)
        for face in _scan("frontalface_alt2", turned, _WINDOW, neighbours=1, step=1.2):
            x, y = (back @ (*face.centre, 1) - face.size / 2).tolist()
            found.append(face._replace(box=(x, y, face.size, face.size)))
    return found


def could_be_skin(image: Pixels, box: Box) -> bool:
    """False for a box whose middle is clearly green or blue against the rest of the picture.

    Only hue counts, never lightness, so dark skin and grey or tinted photos pass.
    """
    x, y, width, height = box
    middle = cut(image, Crop(x + width / 2, y + height / 2, width / 2), 16).reshape(-1, 3)
    step = max(1, max(image.shape) // 64)
    scene = image[::step, ::step].reshape(-1, 3)
    return _redness(middle) > min(0.0, _redness(scene)) - 0.03


def find_eyes(image: Pixels, face: Face) -> NDArray[np.float64] | None:
    """The centres of both eyes of a frontal face, if both are seen."""
    crop = Crop(*face.centre, face.size)
    grey = cv2.cvtColor(cut(image, crop, _EYE_SEARCH), cv2.COLOR_RGB2GRAY)
    top, bottom, half = _EYE_SEARCH // 6, _EYE_SEARCH * 3 // 5, _EYE_SEARCH // 2
    eyes = []
    for left in (0, half):
        found = _scan("eye", grey[top:bottom, left : left + half], _WINDOW)
        if not found:
            return None
        x, y = max(found, key=lambda eye: eye.score).centre
        eyes.append((x + left - 0.5, y + top - 0.5, 1))
    return np.asarray(eyes @ crop_to_picture(crop, _EYE_SEARCH).T)


def _redness(pixels: Pixels) -> float:
    """By how much red exceeds the mean of green and blue, as a share of all three."""
    red, green, blue = np.median(pixels, axis=0)
    return float((red - (green + blue) / 2) / (red + green + blue + 30))


def _file(name: str) -> Path:
    return Path(cv2.__file__).parent / "data" / f"haarcascade_{name}.xml"


def _load(name: str) -> "cv2.CascadeClassifier":
    """Python reads the file, since OpenCV on Windows cannot open a path that is not ASCII."""
    in_memory = cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY
    storage = cv2.FileStorage(_file(name).read_text("utf-8"), in_memory)
    cascade = cv2.CascadeClassifier()
    cascade.read(storage.getFirstTopLevelNode())
    return cascade


def _scan(
    name: str, grey: Pixels, least: int, *, neighbours: int = _NEIGHBOURS, step: float = 1.1
) -> list[Face]:
    """One cascade's detections, scored from 0 to 1 by how many windows agree."""
    try:
        cascade = _idle[name].pop()
    except IndexError:
        cascade = _load(name)
    boxes, votes = cascade.detectMultiScale2(grey, step, neighbours, minSize=(least, least))
    _idle[name].append(cascade)
    return [
        Face(tuple(np.asarray(box, float).tolist()), float(count / (count + _NEIGHBOURS)))
        for box, count in zip(boxes, votes, strict=True)
    ]
