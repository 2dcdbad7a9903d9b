"""The picture of an alignment."""

from collections.abc import Iterator

import cv2
import numpy as np
from jaxtyping import Int

from cyclo.methods.method import Drawing
from jaxtoon.media.pixels import Pixels, resize

_GAP, _MOST_LINKS = 64, 40  # pixels between the two cyclographs, and lines
_INK = (214, 69, 33)


def linked(upper: Drawing, lower: Drawing, path: Int[np.ndarray, "steps 2"]) -> Pixels:
    """One cyclograph above the other at the same height, with lines between matched strips."""
    height = max(len(upper.pixels), len(lower.pixels))
    drawings = [_enlarged(drawing, height) for drawing in (upper, lower)]
    widths = np.array([drawing.pixels.shape[1] for drawing in drawings])
    sheet = np.full((2 * height + _GAP, widths.max(), 3), 255, np.uint8)
    lefts = (widths.max() - widths) // 2
    for (pixels, _), top, left in zip(drawings, (0, height + _GAP), lefts, strict=True):
        sheet[top : top + height, left : left + pixels.shape[1]] = pixels
    for i, j in path[:: -(-len(path) // _MOST_LINKS)]:
        for above, below in _ends(
            drawings[0].columns[i] + lefts[0], drawings[1].columns[j] + lefts[1]
        ):
            cv2.line(sheet, (above, height), (below, height + _GAP), _INK, 1, cv2.LINE_AA)
    return sheet


def _enlarged(drawing: Drawing, height: int) -> Drawing:
    scale = height / len(drawing.pixels)
    shape = (height, round(scale * drawing.pixels.shape[1]))
    return Drawing(resize(np.ascontiguousarray(drawing.pixels), shape), scale * drawing.columns)


def _ends(above: np.ndarray, below: np.ndarray) -> Iterator[tuple[int, int]]:
    """A line on each side that both pictures show; failing that, from one side to the other."""
    if np.isnan(above + below).all():
        below = below[::-1]
    return ((round(a), round(b)) for a, b in zip(above, below, strict=True) if np.isfinite(a + b))
