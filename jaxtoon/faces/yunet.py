"""YuNet, searched at several scales."""

import threading
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from jaxtoon.errors import InputError
from jaxtoon.faces.boxes import Face, distinct, moved
from jaxtoon.faces.crops import shrink
from jaxtoon.media.photos import Pixels

_THRESHOLD = 0.6
_SMALLEST_SEEN = 16  # pixels; YuNet's range is about 10 to 300
_LARGEST_SEEN = 256
_SCALE_STEP = 4

Scan = Callable[[Pixels], list[Face]]


def load_yunet(file: Path) -> Scan:
    """One pass of the network in `file` over an RGB picture."""
    weights, lock = np.fromfile(file, np.uint8), threading.Lock()
    try:
        network = cv2.FaceDetectorYN.create(
            "onnx", weights, np.empty(0, np.uint8), (32, 32), _THRESHOLD
        )
        network.detect(np.zeros((32, 32, 3), np.uint8))
    except cv2.error:
        raise InputError(f"{file}: not a YuNet model") from None

    def scan(image: Pixels) -> list[Face]:
        with lock:
            network.setInputSize((image.shape[1], image.shape[0]))
            rows = network.detect(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1]
        return [
            Face(tuple(row[:4].tolist()), float(row[14]), row[4:14].reshape(5, 2).astype(float))
            for row in (() if rows is None else rows)
        ]

    return scan


def search(scan: Scan, image: Pixels, smallest: float) -> list[Face]:
    """Faces of `smallest` pixels and more, each from the scale that scored it best."""
    factor, found = max(1.0, smallest / _SMALLEST_SEEN), []
    while True:
        found += [moved(face, factor) for face in scan(shrink(image, factor))]
        if min(image.shape[:2]) / factor <= _LARGEST_SEEN:
            return distinct(sorted(found, key=lambda face: -face.score))
        factor *= _SCALE_STEP
