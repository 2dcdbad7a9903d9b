"""Reading clips, one frame at a time."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Interpolation, VideoReformatter

from jaxtoon.errors import InputError
from jaxtoon.media.photos import FORMATS, Pixels, check_size, orient, read_photo

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif", ".mpg", ".mpeg", ".wmv"}
    | {".3gp", ".mts", ".m2ts", ".ts", ".flv", ".ogv"}
)
FOLDER_RATE = 30
# FFmpeg also reads playlists, which would have it open files that the user never named.
_CONTAINERS = "mov,matroska,avi,gif,mpeg,mpegts,asf,flv,ogg,yuv4mpegpipe,h264,hevc"
_MISSING_SECONDS = 0.5
# PyAV 18, the last for Python 3.11, must be told to bear tags that are not UTF-8.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}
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


class Frame(NamedTuple):
    """Upright RGB uint8 pixels, and their time in seconds."""

    pixels: Pixels
    time: float


def read_frames(clip: Path | str) -> Iterator[Frame]:
    """Stream a video file, or a folder of photos in natural order at a nominal 30 a second."""
    clip = Path(clip)
    if clip.is_dir():
        files = [file for file in list_folder(clip) if file.suffix.lower() in FORMATS]
        if not files:
            raise InputError(f"{clip}: the folder holds no frames")
        for index, file in enumerate(files):
            yield Frame(read_photo(file), index / FOLDER_RATE)
        return
    with open_video(clip) as video:
        aspect, converter = video.streams.video[0].sample_aspect_ratio, VideoReformatter()
        for frame in decode(video, clip):
            yield as_displayed(frame, aspect, converter)


def list_folder(folder: Path) -> list[Path]:
    """A folder's entries, hidden ones aside, in natural order: 2 before 10."""

    def natural(path: Path) -> tuple[list[Any], str]:
        parts = re.split(r"(\d+)", path.name.lower())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name

    return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=natural)


@contextmanager
def open_video(path: Path) -> Iterator[InputContainer]:
    """Open a local file that has a video stream."""
    path.open("rb").close()
    try:
        options = {"format_whitelist": _CONTAINERS}
        video = av.open(str(path.absolute()), options=options, **_ANY_METADATA)
    except av.FFmpegError:
        raise InputError(f"{path}: not a photo or video, or a truncated or damaged one") from None
    with video:
        if not video.streams.video or video.streams.video[0].codec_context is None:
            raise InputError(f"{path}: holds no video that can be decoded")
        if video.format.name == "gif" and not _ends_as_gif(path):
            raise _damaged(path)
        codec = video.streams.video[0].codec_context
        check_size(path, codec.width, codec.height)
        yield video


def decode(
    video: InputContainer, path: Path, on_other: Callable[[Any], None] | None = None
) -> Iterator[av.VideoFrame]:
    """The first video stream's frames, with rising times. Other packets go to `on_other`."""
    stream = video.streams.video[0]
    tick = stream.time_base or 1
    step = max(1, round(1 / (stream.guessed_rate or FOLDER_RATE) / tick))
    last = None
    for packet in _packets(video, path):
        if packet.stream is not stream:
            if on_other:
                on_other(packet)
            continue
        for frame in _checked(packet.decode, path):
            if video.format.name == "avi":  # it stores no times, only the order of decoding
                frame.pts = frame.dts
            if frame.pts is None or (last is not None and frame.pts <= last):
                frame.pts = 0 if last is None else last + step
            frame.time_base, last = stream.time_base, frame.pts
            yield frame
    if last is None:
        raise InputError(f"{path}: the video is empty or truncated")


def as_displayed(
    frame: av.VideoFrame,
    aspect: Fraction | None,
    converter: VideoReformatter,
    *,
    exact: bool = False,
) -> Frame:
    """A frame as a player shows it: upright, its pixels of this `aspect` made square.

    The quick conversion to RGB is one level too dark; the `exact` one takes three times as long.
    """
    method = Interpolation.BILINEAR
    if exact:
        deep = frame.format.components[0].bits > 8
        method |= Interpolation.ACCURATE_RND | (Interpolation.FULL_CHR_H_INT if deep else 0)
    rgb = converter.reformat(frame, format="rgb24", interpolation=method, threads=1)
    pixels: Pixels = rgb.to_ndarray()
    if aspect and aspect != 1:
        pixels = cv2.resize(pixels, (round(pixels.shape[1] * aspect), pixels.shape[0]))
    return Frame(orient(pixels, _orientation(frame)), frame.time)


def _orientation(frame: av.VideoFrame) -> int:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    a, b, _, c, d, *_ = np.sign(np.frombuffer(bytes(matrix), np.int32)).tolist()
    return _ORIENTATIONS.get((a, b, c, d), 1)


def _ends_as_gif(path: Path) -> bool:
    """A GIF states no length, so only its closing bytes tell that it is whole."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 64))
        return b"\0;" in file.read()


def _packets(video: InputContainer, path: Path) -> Iterator[Any]:
    """Every packet; a file that ends well before its stated duration is refused."""
    end, packets = 0.0, video.demux()
    while (packet := _checked(lambda: next(packets, None), path)) is not None:
        if packet.is_corrupt:
            raise _damaged(path)
        if packet.pts is not None:
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        # An empty packet ends a stream, unless it has a time: then it repeats a frame.
        if packet.size or packet.pts is None:
            yield packet
    if end and video.duration and end < video.duration / av.time_base - _MISSING_SECONDS:
        raise _damaged(path)


def _checked(read: Callable[[], Any], path: Path) -> Any:
    try:
        return read()
    except av.FFmpegError:
        raise _damaged(path) from None


def _damaged(path: Path) -> InputError:
    return InputError(f"{path}: the video is truncated or damaged")
