"""Writing a small edit into a decoded frame's own YUV planes.

Converting whole frames to RGB and back exactly costs nearly as much as encoding them. So the edit
is made on the quick conversion, and only what it changed is converted back. The rest is untouched.
"""

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from jaxtoon.media.photos import Pixels

_FULL_RANGE = 2
# Red's and blue's shares of luma for each matrix of H.273. FFmpeg takes untagged video for BT.601.
_LUMA_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)} | dict.fromkeys((2, 5, 6), (0.299, 0.114))
_CONVERSION_ERROR = 2  # levels; a larger one is a colour that RGB could not hold


def can_patch(frame: av.VideoFrame) -> bool:
    even = frame.width % 2 == frame.height % 2 == 0
    return (
        even and frame.format.name in ("yuv420p", "yuvj420p") and frame.colorspace in _LUMA_SHARES
    )


def patched(frame: av.VideoFrame, shown: Pixels, edited: Pixels) -> av.VideoFrame:
    """A new frame that differs from `frame` as `edited` does from `shown`, its RGB."""
    planes = np.array(frame.to_ndarray(), np.uint8)  # the decoder still refers to its own
    luma, chroma = planes[: frame.height], planes[frame.height :].reshape(2, frame.height // 2, -1)
    left, top, width, height = cv2.boundingRect(cv2.absdiff(shown, edited).reshape(len(shown), -1))
    if width:
        # In chroma samples, each of which spans two pixels of three channels.
        rows, columns = (
            slice(top // 2, (top + height + 1) // 2),
            slice(left // 6, (left + width + 5) // 6),
        )
        region = tuple(slice(2 * side.start, 2 * side.stop) for side in (rows, columns))
        before, after = (_planes(rgb[region], _to_yuv(frame)) for rgb in (shown, edited))
        own = luma[region], *chroma[:, rows, columns]
        for plane, old, new in zip(own, before, after, strict=True):
            error = np.clip(plane - old.astype(np.int16), -_CONVERSION_ERROR, _CONVERSION_ERROR)
            plane[:] = np.where(old == new, plane, np.clip(new + error, 0, 255))
    result = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
    result.colorspace, result.color_range = frame.colorspace, frame.color_range
    return result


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
