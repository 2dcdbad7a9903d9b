"""YuNet, searched at several scales."""

import functools
import math
import threading
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from jaxtoon.errors import InputError
from jaxtoon.faces.boxes import FAINT, Face, averaged, central, distinct, mirrored, moved
from jaxtoon.faces.crops import Crop, Portrait, crop_of, cut, shrink, uncut
from jaxtoon.faces.roll import measure_roll
from jaxtoon.media.photos import Pixels

SMALLEST_SEEN = 16  # pixels; YuNet's range is about 10 to 300
_LARGEST_SEEN = 256
_LEAST_INPUT = 64  # pixels; OpenCV finds nonsense in a picture with a side of 32 or less
_SCALE_STEP = 4
_POSSIBLE, _LIKELY, _SURE = 0.1, 0.6, 0.75  # scores; a face rolled by 45 degrees gets a low one
_FAINT_VIEW, _ROUGH_VIEW, _VIEW = 64, 96, 128  # pixels, for closer looks
_SETTLED = math.radians(10)
_TRIED_ROLLS = np.radians([-40, 0, 40])

Scan = Callable[[Pixels], list[Face]]


def load_yunet(file: Path) -> Scan:
    """One pass of the network in `file` over an RGB picture."""
    weights, lock = np.fromfile(file, np.uint8), threading.Lock()

    @functools.cache
    def network_for(octave: int) -> cv2.FaceDetectorYN:
        """A change of input size costs half a pass, so each octave of area has a network."""
        no_config = np.empty(0, np.uint8)
        return cv2.FaceDetectorYN.create("onnx", weights, no_config, (32, 32), _POSSIBLE)

    def scan(image: Pixels) -> list[Face]:
        below, beside = (max(0, _LEAST_INPUT - side) for side in image.shape[:2])
        padded = cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_CONSTANT)
        with lock:
            network = network_for(padded.size.bit_length())
            network.setInputSize((padded.shape[1], padded.shape[0]))
            rows = network.detect(cv2.cvtColor(padded, cv2.COLOR_RGB2BGR))[1]
        return [
            Face(tuple(row[:4].tolist()), float(row[14]), row[4:14].reshape(5, 2).astype(float))
            for row in (() if rows is None else rows)
        ]

    try:
        scan(np.zeros((_ROUGH_VIEW, _ROUGH_VIEW, 3), np.uint8))
    except cv2.error:
        raise InputError(f"{file}: not a YuNet model") from None
    return scan


def search(scan: Scan, image: Pixels, smallest: float) -> list[Face]:
    """Faces of `smallest` pixels and more, each from the scale that scored it best."""
    factor, found = max(1.0, smallest / SMALLEST_SEEN), []
    while True:
        found += [
            moved(face, factor) for face in scan(shrink(image, factor)) if face.score > _LIKELY
        ]
        if min(image.shape[:2]) / factor <= _LARGEST_SEEN:
            return distinct(sorted(found, key=lambda face: -face.score))
        factor *= _SCALE_STEP


def inspect(scan: Scan, image: Pixels, face: Face) -> Portrait | None:
    """Turn a candidate upright and detect it again, in that view and in its mirror image."""
    rough = _try_rolls(scan, image, face)
    portrait = rough and _level(scan, image, *rough)
    if rough and portrait and abs(portrait.crop.roll - rough[1]) > _SETTLED:
        portrait = _level(scan, image, portrait.face, portrait.crop.roll)
    return portrait


def _try_rolls(scan: Scan, image: Pixels, face: Face) -> tuple[Face, float] | None:
    """The best detection among turned views, and the roll that their scores point to."""
    views = [Crop(*face.centre, 1.6 * face.size, roll) for roll in _TRIED_ROLLS]
    size = _ROUGH_VIEW if face.score > FAINT else _FAINT_VIEW
    seen = [
        (uncut(found, view, size), view.roll)
        for view in views
        for found in central(scan(cut(image, view, size)), size)
    ]
    best = max((found for found, _ in seen), key=lambda found: found.score, default=None)
    if best is None or best.score < _LIKELY:
        return None
    weights = [math.exp((found.score - best.score) / 0.03) for found, _ in seen]
    return best, float(np.average([roll for _, roll in seen], weights=weights))


def _level(scan: Scan, image: Pixels, face: Face, guess: float) -> Portrait | None:
    assert face.landmarks is not None
    middle = face.landmarks.mean(axis=0)
    measured = measure_roll(image, Crop(middle[0], middle[1], 0.9 * face.size, guess))
    # A head turned aside has its features off centre, and little symmetry to go by.
    aside = abs((middle - face.centre) @ (math.cos(guess), math.sin(guess))) / face.size
    roll = guess + (measured - guess) * float(np.interp(aside, (0.08, 0.16), (1, 0)))
    view = crop_of(face, roll)
    upright = cut(image, view, _VIEW)
    both = central(scan(upright), _VIEW)
    both += [mirrored(found, _VIEW) for found in central(scan(cv2.flip(upright, 1)), _VIEW)]
    if not both or averaged(both).score < _SURE:
        return None
    face = uncut(averaged(both), view, _VIEW)
    return Portrait(face, crop_of(face, roll))
