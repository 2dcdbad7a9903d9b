"""Reading clips, one frame at a time."""

import errno
import io
import math
import re
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from jaxtoon.errors import FileError
from jaxtoon.media.clock import NOMINAL_RATE, frame_rate, may_jump, on_one_clock
from jaxtoon.media.display import Conversion, Decoded, Shown, as_displayed
from jaxtoon.media.photos import FORMATS, check_size, read_photo
from jaxtoon.media.pixels import Pixels

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif", ".mpg", ".mpeg", ".wmv"}
    | {".3gp", ".mts", ".m2ts", ".ts", ".flv", ".ogv"}
)
STREAM = Path("-")  # standard input or output
# FFmpeg also reads playlists, which would have it open files that the user never named.
_CONTAINERS = "mov,matroska,avi,gif,mpeg,mpegts,asf,flv,ogg,nut,yuv4mpegpipe,h264,hevc"
# By default FFmpeg reads seconds of a stream to learn its frame rate, before it gives a frame.
_AT_ONCE = {"analyzeduration": "1", "fpsprobesize": "0"}
_MISSING_SECONDS = 0.5
_POLL_SECONDS = 0.2
_JOIN_PACKETS = 3  # within which a key frame follows the packet that a join makes look broken
_GIF_END_BYTES = 64
# PyAV 18, the last for Python 3.11, must be told to bear tags that are not UTF-8.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}


class Frame(NamedTuple):
    """Upright RGB uint8 pixels, and their time in seconds."""

    pixels: Pixels
    time: float


class _Interrupted(Exception):
    """Ctrl-C on its way through PyAV, which hands on nothing that is not an Exception."""


class _StandardInput(io.FileIO):
    """Gives whatever has come, without waiting for more, and can be interrupted."""

    def read(self, size: int | None = -1, /) -> bytes:
        try:
            # Python would not notice a signal that came just before a long wait. Windows cannot
            # poll a pipe.
            while sys.platform != "win32" and not select.select([self], [], [], _POLL_SECONDS)[0]:
                pass
            return super().read(size)
        except KeyboardInterrupt:
            raise _Interrupted from None


def read_frames(clip: Path | str) -> Iterator[Frame]:
    """Stream a video file, or a folder of photos in natural order at a nominal 30 a second."""
    clip = Path(clip)
    if clip.is_dir():
        if not (files := list_frames(clip)):
            raise FileError(clip, "the folder holds no frames")
        for index, file in enumerate(files):
            yield Frame(read_photo(file), index / NOMINAL_RATE)
        return
    with open_video(clip) as video:
        yield from (timed(shown, video) for shown in show(video, clip, Conversion()))


def stated_seconds(clip: Path) -> float | None:
    """The length that a video's header states, if it does."""
    with open_video(clip) as video:
        return video.duration / av.time_base if video.duration else None


def list_folder(folder: Path | str) -> list[Path]:
    """A folder's entries, hidden ones aside, in natural order: 2 before 10."""

    def natural(path: Path) -> tuple[list[Any], str]:
        parts = re.split(r"(\d+)", path.name.lower())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name

    entries = Path(folder).iterdir()
    return sorted((path for path in entries if not path.name.startswith(".")), key=natural)


def list_frames(folder: Path | str) -> list[Path]:
    """A folder's files that have a photo's name, in natural order."""
    return [p for p in list_folder(folder) if p.suffix.lower() in FORMATS and not p.is_dir()]


@contextmanager
def open_video(path: Path | str) -> Iterator[InputContainer]:
    """Open a local file that has a video stream, or `STREAM`."""
    path, options = Path(path), {"format_whitelist": _CONTAINERS}
    if path == STREAM:
        if sys.stdin.isatty():
            raise FileError(path, "is a terminal; pipe a video stream into it")
        source: Any = _StandardInput(sys.stdin.fileno(), closefd=False)
        options |= _AT_ONCE
    else:
        path.open("rb").close()
        source = str(path.absolute())
    try:
        video = av.open(source, "r", options=options, **_ANY_METADATA)
    except av.FFmpegError:
        raise FileError(path, "not a photo or video, or a truncated or damaged one") from None
    except _Interrupted:
        raise KeyboardInterrupt from None
    with video:
        if not video.streams.video or video.streams.video[0].codec_context is None:
            raise FileError(path, "holds no video that can be decoded")
        if video.format.name == "gif" and path != STREAM and not _ends_as_gif(path):
            raise _damaged(path)
        codec = video.streams.video[0].codec_context
        check_size(path, codec.width, codec.height)
        yield video


def show(
    video: InputContainer,
    path: Path,
    conversion: Conversion,
    on_sound: Callable[[Any], None] = lambda packet: None,
) -> Iterator[Shown]:
    """The first video stream's frames `as_displayed`, at rising times from 0."""
    try:
        yield from as_displayed(_decode(video, path, on_sound), conversion)
    except av.FFmpegError as error:
        if error.errno in (errno.EOPNOTSUPP, errno.ENOSYS):
            raise FileError(path, "the video's colour space or coding is not supported") from None
        raise _damaged(path) from None
    except _Interrupted:
        raise KeyboardInterrupt from None


def timed(shown: Shown, video: InputContainer) -> Frame:
    return Frame(shown.pixels, float(shown.time * (video.streams.video[0].time_base or 1)))


def _decode(
    video: InputContainer, path: Path, on_sound: Callable[[Any], None]
) -> Iterator[Decoded]:
    stream: Any = video.streams.video[0]
    codec, stated_aspect = stream.codec_context, stream.sample_aspect_ratio
    first_aspect = codec.sample_aspect_ratio
    step = max(1, round(1 / frame_rate(stream) / stream.time_base))
    last, joined, delay = None, False, 0
    for packet in on_one_clock(video, _whole_packets(video, path)):
        if packet.stream is not stream:
            on_sound(packet)
            continue
        joined |= packet.is_corrupt
        for frame in packet.decode():
            if joined and frame.is_corrupt:
                raise _damaged(path)
            if video.format.name == "avi":  # it stores no times, only the order of decoding
                delay = (frame.dts or 0) if last is None else delay
                frame.pts = None if frame.dts is None else frame.dts - delay
            if last is None:
                frame.pts = max(0, frame.pts or 0)
            elif frame.pts is None or frame.pts <= last:
                frame.pts = last + step
            frame.time_base, last = stream.time_base, frame.pts
            # The container's aspect counts, until the pictures themselves state a new one.
            changed = codec.sample_aspect_ratio != first_aspect
            yield Decoded(frame, codec.sample_aspect_ratio if changed else stated_aspect)
    if last is None:
        raise FileError(path, "the video is empty or truncated")


def _whole_packets(video: InputContainer, path: Path) -> Iterator[Any]:
    """The packets of picture and sound. A file that has lost some, or ends early, is refused.

    In a TS file a join looks like a loss, except that a key frame follows it.
    """
    picture, can_join = video.streams.video[0], may_jump(video)
    end, patience = 0.0, math.inf
    for packet in video.demux():
        if packet.is_corrupt and not can_join:
            raise _damaged(path)
        if packet.stream is picture:
            patience = math.inf if packet.is_keyframe else patience - 1
            patience = min(patience, _JOIN_PACKETS if packet.is_corrupt else math.inf)
            if not patience:
                raise _damaged(path)
        if packet.pts is not None:
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        # An empty packet ends a stream, unless it has a time: then it repeats a frame.
        wanted = packet.stream is picture or packet.stream.type == "audio"
        if wanted and (packet.size or packet.pts is None):
            yield packet
    # Formats that can be joined state no duration; FFmpeg only guesses one.
    stated = 0 if can_join else (video.duration or 0) / av.time_base
    if patience < math.inf or 0 < end < stated - _MISSING_SECONDS:
        raise _damaged(path)


def _ends_as_gif(path: Path) -> bool:
    """A GIF states no length, so only its closing bytes tell that it is whole."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _GIF_END_BYTES))
        return b"\0;" in file.read()


def _damaged(path: Path) -> FileError:
    return FileError(path, "the video is truncated or damaged")
