"""Writing a small edit into a decoded frame's own YUV planes.

Converting whole frames to RGB and back exactly costs nearly as much as encoding them. So the edit
is made on the quick conversion, and only what it changed is converted back. The rest is untouched.
"""

from typing import Any

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from jaxtoon.media.photos import Pixels

_FULL_RANGE = 2
# Red's and blue's shares of luma for each matrix of H.273. FFmpeg takes untagged video for BT.601.
_LUMA_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)} | dict.fromkeys((2, 5, 6), (0.299, 0.114))
_BAND = 48  # rows that are compared at once, so that their difference stays in the cache
_CONVERSION_ERROR = 2  # levels; a larger one is a colour that RGB could not hold


def can_patch(frame: av.VideoFrame) -> bool:
    even = frame.width % 2 == frame.height % 2 == 0
    return (
        even and frame.format.name in ("yuv420p", "yuvj420p") and frame.colorspace in _LUMA_SHARES
    )


def patched(frame: av.VideoFrame, shown: Pixels, edited: Pixels) -> av.VideoFrame:
    """A new frame that differs from `frame` as `edited` does from `shown`, its RGB."""
    result = av.VideoFrame(frame.width, frame.height, "yuv420p")  # the decoder still reads its own
    result.colorspace, result.color_range = frame.colorspace, frame.color_range
    luma, *chroma = planes = [_levels(plane) for plane in result.planes]
    for plane, stored in zip(planes, frame.planes, strict=True):
        plane[:] = _levels(stored)
    if halved := _changed_part(shown, edited):
        part = tuple(slice(2 * side.start, 2 * side.stop) for side in halved)
        before, after = (_planes(rgb[part], _to_yuv(frame)) for rgb in (shown, edited))
        own = luma[part], *(plane[halved] for plane in chroma)
        for plane, old, new in zip(own, before, after, strict=True):
            _move(plane, old, new)
    return result


def _levels(plane: Any) -> Pixels:
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, plane.line_size)
    return rows[:, : plane.width]


def _changed_part(shown: Pixels, edited: Pixels) -> tuple[slice, slice] | None:
    """The rows and columns, of half the resolution, within which two pictures differ."""
    corners = []
    for top in range(0, len(shown), _BAND):
        difference = cv2.absdiff(shown[top : top + _BAND], edited[top : top + _BAND])
        x, y, width, height = cv2.boundingRect(difference.reshape(len(difference), -1))
        if width:
            corners += [(top + y, x // 3), (top + y + height - 1, (x + width - 1) // 3)]
    if not corners:
        return None
    rows, columns = (
        slice(min(axis) // 2, max(axis) // 2 + 1) for axis in zip(*corners, strict=True)
    )
    return rows, columns


def _move(plane: Pixels, old: Pixels, new: Pixels) -> None:
    """Where `new` differs from `old`, write it, with the quick conversion's error taken out."""
    above, below = (
        cv2.threshold(cv2.subtract(a, b), _CONVERSION_ERROR, 0, cv2.THRESH_TRUNC)[1]
        for a, b in ((plane, old), (old, plane))
    )
    cv2.copyTo(cv2.subtract(cv2.add(new, above), below), cv2.absdiff(old, new), plane)


def _planes(rgb: Pixels, matrix: NDArray[np.float64]) -> list[Pixels]:
    half = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    luma = cv2.extractChannel(cv2.transform(rgb, matrix), 0)
    return [luma, *cv2.split(cv2.transform(half, matrix))[1:]]


def _to_yuv(frame: av.VideoFrame) -> NDArray[np.float64]:
    """The 3x4 matrix from 8-bit RGB to this frame's levels."""
    red, blue = _LUMA_SHARES[frame.colorspace]
    luma = np.array([red, 1 - red - blue, blue])
    rows = [luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)]
    full = frame.color_range == _FULL_RANGE or frame.format.name == "yuvj420p"
    spans, zeros = ((255, 255, 255), (0, 128, 128)) if full else ((219, 224, 224), (16, 128, 128))
    return np.column_stack([np.array(rows) * np.array(spans)[:, None] / 255, zeros])
