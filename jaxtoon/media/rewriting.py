"""Copying a video or a live stream, with new pictures in place of its own."""

import itertools
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from av.container import InputContainer
from PIL import Image

from jaxtoon.console import progress
from jaxtoon.errors import FileError
from jaxtoon.media.clock import frame_rate
from jaxtoon.media.colour import Colours
from jaxtoon.media.display import Conversion, Shown
from jaxtoon.media.outputs import VIDEO, check_typed
from jaxtoon.media.planes import Planes, frame_of
from jaxtoon.media.recording import Recorder, VideoFormat, VideoSpec, record, video_format
from jaxtoon.media.sound import changes_midway
from jaxtoon.media.videos import STREAM, Frame, open_video, show, timed

Result = TypeVar("Result")
Drawing = Callable[[Planes], Planes]  # from a copy of a frame, which it may change, to the result
Edit = Callable[[Iterable[Frame]], Iterable[Drawing]]

MAX_FRAME_PIXELS = 8192 * 4320  # 8K, the most that H.264 allows
_IN_FLIGHT = 4  # frames of a file that are decoded ahead, and that wait to be encoded
_DRAWERS = 2  # threads, since a style takes longer than all the rest
_PLAY_ONCE = -1  # as FFmpeg's count of a GIF's repeats


def rewrite(
    source: Path | str, output: Path | str, edit: Edit, *, yuv: bool = False, exact: bool = True
) -> None:
    """Copy a video's sound, times and colour tags, with the picture that `edit` gives each frame.

    `edit` runs in this thread, while others draw, encode, and decode ahead in a file. Either
    name may be `STREAM`; a frame then leaves as soon as it is drawn. Drawings that only move pixels
    can take `yuv`; others get RGB, which is quicker if it need not be `exact`.
    """
    source, output = Path(source), Path(output)
    _check_output(source, output)
    with open_video(source) as video, one_thread() as reader:
        stream: Any = video.streams.video[0]
        if stream.codec_context.width * stream.codec_context.height > MAX_FRAME_PIXELS:
            raise FileError(source, "larger than the limit for video, 8192 x 4320 pixels")
        form = _format_for(video, source, output)
        tagged = form.holds_colour_tags
        conversion = Conversion(exact, planes=yuv and tagged, tone_mapped=not tagged)
        sounds: deque[Any] = deque()
        frames = show(video, source, conversion, sounds.append)
        frames = frames if source == STREAM else read_ahead(frames, reader)
        edited = _edited(progress(frames, source.name, stream.frames or None), video, edit)
        first, drawing = next(edited)
        planes = _drawn(first, drawing, first.colours)
        height, width = planes[0].shape[:2]
        spec = VideoSpec(height, width, frame_rate(stream), stream.time_base, first.colours)
        with record(output, spec, video.streams.audio, form) as recorder:
            drawings = itertools.chain([(first, lambda _: planes)], edited)
            _write_behind(recorder, spec, drawings, sounds, 1 if output == STREAM else _IN_FLIGHT)


def _write_behind(
    recorder: Recorder,
    spec: VideoSpec,
    edited: Iterable[tuple[Shown, Drawing]],
    sounds: deque[Any],
    waiting: int,
) -> None:
    """Draw and record each frame in other threads, after the sound that has been read so far."""

    def write_sound() -> None:
        while sounds:
            recorder.sound(sounds.popleft())

    def write(shown: Shown, drawn: Future[Planes]) -> None:
        write_sound()
        planes = drawn.result()
        picture = planes[0] if len(planes) == 1 else frame_of(planes, spec.colours)
        recorder.frame(picture, shown.time, shown.duration)

    with ThreadPoolExecutor(_DRAWERS) as drawers, one_thread() as writer:
        tasks = (
            writer.submit(write, shown, drawers.submit(_drawn, shown, drawing, spec.colours))
            for shown, drawing in edited
        )
        deque(_results(tasks, waiting), maxlen=0)
    write_sound()


def _drawn(shown: Shown, drawing: Drawing, colours: Colours) -> Planes:
    """A frame whose colours are not the video's has to go through RGB."""
    planes = shown.planes if shown.planes and shown.colours == colours else [shown.pixels]
    return drawing([plane.copy() for plane in planes])


def _check_output(source: Path, output: Path) -> None:
    if output == STREAM:
        if sys.stdout.isatty():
            raise FileError(output, "is a terminal; pipe the video stream into a program or file")
        return
    check_typed(output, VIDEO, [source])
    if source == STREAM and output.exists() and os.path.samestat(os.fstat(0), output.stat()):
        raise FileError(output, "is an input, which is never overwritten")


def _format_for(video: InputContainer, source: Path, output: Path) -> VideoFormat:
    """The output's format. A GIF of a GIF repeats as often as its source."""
    form = video_format(output, video.format.name)
    if source == STREAM:
        return form
    if video.format.name == "mpegts":
        with open_video(source) as again:
            return form._replace(copies_sound=not changes_midway(again))
    if form.container == video.format.name == "gif":
        with Image.open(source, formats=["GIF"]) as gif:
            return form._replace(container_options={"loop": str(gif.info.get("loop", _PLAY_ONCE))})
    return form


def _edited(
    frames: Iterable[Shown], video: InputContainer, edit: Edit
) -> Iterator[tuple[Shown, Drawing]]:
    unedited: deque[Shown] = deque()

    def given() -> Iterator[Frame]:
        for shown in frames:
            unedited.append(shown)
            yield timed(shown, video)

    return ((unedited.popleft(), drawing) for drawing in edit(given()))


def one_thread() -> ThreadPoolExecutor:
    """A pool whose thread already runs, so that leaving it always waits for its work.

    A pool loses track of a thread if Ctrl-C lands while that starts. Closing a video that the
    thread still uses would then crash the process.
    """
    pool = ThreadPoolExecutor(1)
    pool.submit(int).result()
    return pool


def read_ahead(frames: Iterator[Result], reader: ThreadPoolExecutor) -> Iterator[Result]:
    def read() -> Result | None:
        return next(frames, None)

    results = _results((reader.submit(read) for _ in itertools.count()), _IN_FLIGHT)
    while (frame := next(results)) is not None:
        yield frame


def _results(tasks: Iterable[Future[Result]], ahead: int) -> Iterator[Result]:
    """Each task's result, asked for only once `ahead` later tasks have been started."""
    pending: deque[Future[Result]] = deque()
    for task in tasks:
        pending.append(task)
        if len(pending) > ahead:
            yield pending.popleft().result()
    yield from (task.result() for task in pending)
