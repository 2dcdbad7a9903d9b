"""Decoded frames as a player shows them: whole, upright, with square pixels and at one size."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.filter import Graph
from av.video.reformatter import Interpolation, VideoReformatter

from jaxtoon.media.colour import BT709, HDR_CURVES, YCGCO, Colours, tone_map
from jaxtoon.media.pixels import Pixels, orient
from jaxtoon.media.planes import Planes, planes_of
from jaxtoon.media.sizes import at_size

_PLAIN_MATRICES = (1, 2, 4, 5, 6, 7, 9)  # those that FFmpeg's scaler converts both ways

_DEINTERLACE = ("bwdif", "mode=send_frame")
_FROM_YCGCO = ("colorspace", "iall=bt709:ispace=ycgco:all=bt709:fast=1")
# The signs of a display matrix's a, b, c and d, and the EXIF orientation that does the same.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}

Filters = tuple[tuple[str, str], ...]


class Decoded(NamedTuple):
    """A frame as it is stored, and the width over the height of its pixels."""

    frame: av.VideoFrame
    aspect: Fraction | None


class Shown(NamedTuple):
    """RGB pixels. Times count in the stream's time base; `colours` are the tags that suit them.

    `planes` are the same picture in YUV, if they were asked for and the frame can give them.
    """

    pixels: Pixels
    time: int
    duration: int
    colours: Colours
    planes: Planes | None


class Conversion(NamedTuple):
    """How frames become RGB. The quick way is a level too dark, and takes a seventh of the time."""

    exact: bool = False
    planes: bool = False  # frames that can give theirs go the quick way, even if `exact`
    tone_mapped: bool = False


def as_displayed(frames: Iterable[Decoded], conversion: Conversion) -> Iterator[Shown]:
    """Frames of another size than the first get bars."""
    converter, to_planes, size = VideoReformatter(), VideoReformatter(), None
    for (stored, aspect), frame in _filtered(frames):
        square, orientation = not aspect or aspect == 1, _orientation(stored)
        upright = (frame.height, frame.width) if orientation > 4 else (frame.width, frame.height)
        planes = None
        if conversion.planes and square and size in (None, upright) and _has_planes(frame):
            frame = to_planes.reformat(frame, format="yuv420p", threads=1)
            planes = [orient(plane, orientation) for plane in planes_of(frame)]
        if conversion.tone_mapped and stored.color_trc in HDR_CURVES:
            deep = converter.reformat(frame, format="rgb48le", threads=1).to_ndarray()
            pixels: Pixels = tone_map(deep, stored.color_primaries, stored.color_trc)
        else:
            pixels = _rgb(frame, converter, conversion.exact and not planes)
        if aspect and not square:
            pixels = cv2.resize(pixels, (round(pixels.shape[1] * aspect), pixels.shape[0]))
        pixels = orient(pixels, orientation)
        size = size or (pixels.shape[1], pixels.shape[0])
        times = stored.pts or 0, stored.duration
        yield Shown(at_size(pixels, size), *times, _colours(stored), planes)


def _has_planes(frame: av.VideoFrame) -> bool:
    even = frame.width % 2 == frame.height % 2 == 0
    return even and frame.format.name.startswith("yuv") and frame.colorspace in _PLAIN_MATRICES


def _rgb(frame: av.VideoFrame, converter: VideoReformatter, exact: bool) -> Pixels:
    method = Interpolation.BILINEAR
    if exact:
        deep = frame.format.components[0].bits > 8
        method |= Interpolation.ACCURATE_RND | (Interpolation.FULL_CHR_H_INT if deep else 0)
    return converter.reformat(frame, format="rgb24", interpolation=method, threads=1).to_ndarray()


def _filtered(frames: Iterable[Decoded]) -> Iterator[tuple[Decoded, av.VideoFrame]]:
    """Each frame beside what its filters make of it. A graph serves frames of one kind only."""

    def kind(decoded: Decoded) -> tuple[Filters, int, int, str]:
        frame = decoded.frame
        return _filters(frame), frame.width, frame.height, frame.format.name

    for (filters, *_), alike in itertools.groupby(frames, kind):
        yield from _through(filters, alike)


def _filters(frame: av.VideoFrame) -> Filters:
    filters = [_DEINTERLACE] if frame.interlaced_frame else []
    if frame.colorspace == YCGCO:
        filters.append(_FROM_YCGCO)
    return tuple(filters)


def _through(
    filters: Filters, frames: Iterator[Decoded]
) -> Iterator[tuple[Decoded, av.VideoFrame]]:
    if not filters:
        yield from ((decoded, decoded.frame) for decoded in frames)
        return
    first, graph = next(frames), Graph()
    frame = first.frame
    source = (
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}"
        f":time_base={frame.time_base}:colorspace={frame.colorspace}:range={frame.color_range}"
    )
    nodes = [graph.add(*node) for node in (("buffer", source), *filters)]
    graph.link_nodes(*nodes, graph.add("buffersink")).configure()
    pushed: deque[Decoded] = deque()
    for decoded in itertools.chain([first], frames, [None]):
        pushed.extend([decoded] if decoded else [])
        graph.vpush(decoded.frame if decoded else None)
        with suppress(av.BlockingIOError, av.EOFError):
            while filtered := graph.vpull():
                yield pushed.popleft(), filtered


def _colours(frame: av.VideoFrame) -> Colours:
    if frame.format.is_rgb or frame.format.has_palette:
        return Colours()
    matrix = frame.colorspace if frame.colorspace in _PLAIN_MATRICES else BT709
    return Colours(matrix, frame.color_range, frame.color_primaries, frame.color_trc)


def _orientation(frame: av.VideoFrame) -> int:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    a, b, _, c, d, *_ = np.sign(np.frombuffer(bytes(matrix), np.int32)).tolist()
    return _ORIENTATIONS.get((a, b, c, d), 1)
