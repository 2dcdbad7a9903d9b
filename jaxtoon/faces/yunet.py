"""YuNet, searched at several scales."""

import functools
import threading
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from jaxtoon.errors import InputError
from jaxtoon.faces.boxes import Face, distinct, moved
from jaxtoon.faces.crops import shrink
from jaxtoon.media.pixels import Pixels

SMALLEST_SEEN = 16  # pixels; YuNet's range is about 10 to 300
_LARGEST_SEEN = 256
_LEAST_INPUT = 64  # pixels; OpenCV finds nonsense in a picture with a side of 32 or less
_SCALE_STEP = 4
_POSSIBLE, _LIKELY = 0.1, 0.6  # scores; a face rolled by 45 degrees gets a low one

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
        scan(np.zeros((_LEAST_INPUT, _LEAST_INPUT, 3), np.uint8))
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
