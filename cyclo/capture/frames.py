"""A clip's frames, at the size that they are tracked at and at their own."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from jaxtoon.console import progress
from jaxtoon.errors import FileError
from jaxtoon.faces import Crop
from jaxtoon.faces.crops import scaled, shrink
from jaxtoon.media.photos import FORMATS
from jaxtoon.media.pixels import Pixels
from jaxtoon.media.rewriting import one_thread, read_ahead
from jaxtoon.media.videos import VIDEO_SUFFIXES, Frame, list_frames, open_video, read_frames

MOST_FRAMES = 10_000
_WORKING_SIDE = 480  # larger frames are tracked at about this height


def working_frames(clip: Path) -> Iterator[Pixels]:
    """A clip's frames, large ones shrunk. Crops are in these frames' pixels."""
    stated = _stated_length(clip)
    for index, frame in enumerate(progress(_ahead(read_frames(clip)), clip.name, stated or None)):
        if max(stated, index + 1) > MOST_FRAMES:
            raise FileError(clip, f"more than {MOST_FRAMES:,} frames; cut it down to the turn")
        yield shrink(frame.pixels, _shrinking(frame.pixels))


def full_frames(clip: Path, crops: Mapping[int, Crop]) -> Iterator[tuple[int, Pixels, Crop]]:
    """The numbered frames at their own size, each with its crop in those pixels."""
    for index, (pixels, _) in zip(range(max(crops) + 1), read_frames(clip), strict=False):
        if index in crops:
            yield index, pixels, scaled(crops[index], _shrinking(pixels))


def _ahead(frames: Iterator[Frame]) -> Iterator[Frame]:
    """The next few frames are decoded while this one is tracked."""
    with one_thread() as decoder:
        yield from read_ahead(frames, decoder)


def _shrinking(pixels: Pixels) -> int:
    return max(1, int(min(pixels.shape[:2])) // _WORKING_SIDE)


def _stated_length(clip: Path) -> int:
    """The number of frames as far as it is known without reading them, else 0."""
    if clip.is_dir():
        return len(list_frames(clip))
    if clip.suffix.lower() in FORMATS.keys() - VIDEO_SUFFIXES and clip.exists():
        raise FileError(clip, "a photo; a clip is a video or a folder of frames")
    with open_video(clip) as video:
        return video.streams.video[0].frames
