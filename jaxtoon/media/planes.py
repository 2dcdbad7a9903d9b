"""A frame's own YUV planes, as arrays.

Converting whole frames to RGB and back exactly costs nearly as much as encoding them. An edit
that only moves pixels needs neither conversion, and leaves the rest of the frame as it was.
"""

import av
import numpy as np

from jaxtoon.media.colour import Colours
from jaxtoon.media.pixels import Pixels

Planes = list[Pixels]
"""One picture in RGB; or its luma, then its two planes of chroma at half the size."""


def planes_of(frame: av.VideoFrame) -> Planes:
    """Views of an 8-bit YUV frame's planes, each of (height, width, 1)."""
    padded = (np.frombuffer(memoryview(plane), np.uint8) for plane in frame.planes)
    return [
        levels.reshape(plane.height, plane.line_size, 1)[:, : plane.width]
        for levels, plane in zip(padded, frame.planes, strict=True)
    ]


def frame_of(planes: Planes, colours: Colours) -> av.VideoFrame:
    height, width = planes[0].shape[:2]
    frame = av.VideoFrame(width, height, "yuv420p")
    frame.colorspace, frame.color_range = colours.colorspace, colours.color_range
    for own, given in zip(planes_of(frame), planes, strict=True):
        own[:] = given
    return frame
