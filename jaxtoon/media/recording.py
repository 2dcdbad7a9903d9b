"""Writing videos that play in a browser: H.264, VP9 or GIF."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import av
import cv2
from av.container import OutputContainer
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from jaxtoon.console import progress
from jaxtoon.errors import InputError
from jaxtoon.media.outputs import VIDEO, check_typed, writing
from jaxtoon.media.photos import Pixels
from jaxtoon.media.videos import FOLDER_RATE, Frame, as_displayed, decode, open_video

Result = TypeVar("Result")

MAX_FRAME_PIXELS = 8192 * 4320  # 8K, the most that H.264 allows
_IN_FLIGHT = 4  # frames that are decoded ahead, and frames that wait to be encoded
_QUICKTIME = (".mp4", ".m4v", ".mov")
_H264 = ("libx264", {"crf": "19", "preset": "veryfast"})
_VP9 = ("libvpx-vp9", {"crf": "28", "b": "0", "deadline": "realtime", "cpu-used": "6"})
# Per suffix: the video encoder with its options, then the sound codecs that are copied as they
# are. Other sound is encoded with the first of them.
VIDEO_FORMATS: dict[str, tuple[tuple[str, dict[str, str]], tuple[str, ...]]] = {
    ".mp4": (_H264, ("aac", "mp3")),
    ".m4v": (_H264, ("aac",)),
    ".mov": (_H264, ("aac", "mp3")),
    ".mkv": (_H264, ("aac", "mp3", "opus", "vorbis", "flac", "ac3")),
    ".webm": (_VP9, ("opus", "vorbis")),
    ".gif": (("gif", {}), ()),
}


class Colours(NamedTuple):
    """FFmpeg's colour tags. The default is for sRGB pixels: BT.709, limited range."""

    colorspace: int = 1
    color_range: int = 1
    color_primaries: int = 1
    color_trc: int = 13


class Layout(NamedTuple):
    """What is fixed for a whole video. Times count in units of `time_base` seconds."""

    height: int
    width: int
    rate: Fraction
    time_base: Fraction
    colours: Colours = Colours()


class Recorder(NamedTuple):
    """`frame` takes RGB pixels, a time and a duration; `sound` takes a source's packets."""

    frame: Callable[[Pixels, int, int], None]
    sound: Callable[[Any], None]


def rewrite(
    source: Path,
    output: Path,
    edit: Callable[[Iterable[Frame]], Iterable[Pixels]],
    shape: tuple[int, int] | None = None,
) -> None:
    """Copy a video's sound, times and colour tags, with the picture that `edit` gives each frame.

    `shape` is the new height and width, if they change. `edit` runs in this thread, while one
    other decodes and one encodes.
    """
    layout = _layout_of(source, shape)
    check_typed(output, VIDEO, [source])
    times: deque[tuple[int, int]] = deque()
    sounds: deque[Any] = deque()
    with (
        open_video(source) as video,
        record(output, layout, video.streams.audio) as recorder,
        ThreadPoolExecutor(1) as reader,
        ThreadPoolExecutor(1) as writer,
    ):
        stream, converter = video.streams.video[0], VideoReformatter()
        decoded = decode(video, source, sounds.append)

        def read() -> Frame | None:
            if (frame := next(decoded, None)) is None:
                return None
            times.append((frame.pts or 0, frame.duration))
            return as_displayed(frame, stream.sample_aspect_ratio, converter, exact=True)

        def write(pixels: Pixels | None) -> None:
            while sounds:
                recorder.sound(sounds.popleft())
            if pixels is not None:
                recorder.frame(pixels, *times.popleft())

        frames = iter(_results(reader.submit(read) for _ in itertools.count()).__next__, None)
        edited = itertools.chain(edit(progress(frames, source.name, stream.frames or None)), [None])
        deque(_results(writer.submit(write, pixels) for pixels in edited), maxlen=0)


@contextmanager
def record(path: Path, layout: Layout, sounds: Sequence[Any] = ()) -> Iterator[Recorder]:
    """Write a video, with the sound of the source streams `sounds`. It appears only once whole."""
    if path.suffix.lower() not in VIDEO_FORMATS:
        raise InputError(f"{path}: a video's name must end in one of {', '.join(VIDEO_FORMATS)}")
    encoder, copied = VIDEO_FORMATS[path.suffix.lower()]
    index_first = {"movflags": "+faststart"} if path.suffix.lower() in _QUICKTIME else {}
    try:
        with (
            writing(path, VIDEO) as draft,
            av.open(str(draft.absolute()), "w", container_options=index_first) as output,
        ):
            write_frame, finish = _add_video(output, layout, *encoder)
            audible = [sound for sound in sounds if copied and sound.codec_context]
            tracks = {sound.index: _add_sound(output, sound, copied) for sound in audible}

            def write_sound(packet: Any) -> None:
                if packet.stream.index in tracks:
                    tracks[packet.stream.index](packet)

            yield Recorder(write_frame, write_sound)
            finish()
    except av.FFmpegError as error:
        raise InputError(f"{path}: could not be written ({error.strerror})") from None


def _results(tasks: Iterable[Future[Result]]) -> Iterator[Result]:
    """Each task's result, asked for only once a few later tasks have been started."""
    pending: deque[Future[Result]] = deque()
    for task in tasks:
        pending.append(task)
        if len(pending) > _IN_FLIGHT:
            yield pending.popleft().result()
    yield from (task.result() for task in pending)


def _layout_of(source: Path, shape: tuple[int, int] | None) -> Layout:
    """Rotation and colour tags are known only from a decoded frame."""
    with open_video(source) as video:
        stream = video.streams.video[0]
        if stream.codec_context.width * stream.codec_context.height > MAX_FRAME_PIXELS:
            raise InputError(f"{source}: larger than the limit for video, 8192 x 4320 pixels")
        frame = next(decode(video, source))
        shown = as_displayed(frame, stream.sample_aspect_ratio, VideoReformatter())
        height, width = shape or shown.pixels.shape[:2]
        rate = stream.guessed_rate or Fraction(FOLDER_RATE)
        layout = Layout(height, width, rate, stream.time_base or 1 / rate)
    if frame.format.is_rgb or frame.format.has_palette:
        return layout
    return layout._replace(colours=Colours(*(getattr(frame, tag) for tag in Colours._fields)))


def _add_video(
    output: OutputContainer, layout: Layout, codec: str, options: dict[str, str]
) -> tuple[Callable[[Pixels, int, int], None], Callable[[], None]]:
    stream: Any = output.add_stream(codec, layout.rate, options)
    # H.264 as browsers play it has even sides, so an odd one repeats its last line.
    below, beside = (side % 2 if codec == "libx264" else 0 for side in layout[:2])
    stream.codec_context.height, stream.codec_context.width = (
        layout.height + below,
        layout.width + beside,
    )
    stream.time_base = stream.codec_context.time_base = layout.time_base
    stream.codec_context.thread_type = "AUTO"
    convert = (_to_palette if codec == "gif" else _to_yuv)(stream, layout)
    durations: dict[int, int] = {}

    def encode(frame: av.VideoFrame | None = None) -> None:
        for packet in stream.encode(frame):
            packet.duration = durations.pop(packet.pts, 0)
            output.mux(packet)

    def write(pixels: Pixels, time: int, duration: int) -> None:
        if pixels.shape[:2] != layout[:2]:
            pixels = cv2.resize(pixels, (layout.width, layout.height))
        even: Pixels = cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_REPLICATE)
        frame = av.VideoFrame.from_numpy_buffer(even, "rgb24")
        frame.pts, frame.time_base, durations[time] = time, layout.time_base, duration
        encode(convert(frame))

    return write, encode


def _to_yuv(stream: Any, layout: Layout) -> Callable[[av.VideoFrame], av.VideoFrame]:
    stream.codec_context.pix_fmt = "yuv420p"
    converter, colours = VideoReformatter(), layout.colours
    if colours.color_range and stream.codec_context.name == "libx264":
        # Without this, x264 states the range only when it is full.
        stream.codec_context.options["x264-params"] = "videoformat=component"
    for tag, value in colours._asdict().items():
        setattr(stream.codec_context, tag, value)

    def convert(frame: av.VideoFrame) -> av.VideoFrame:
        frame.colorspace = colours.colorspace
        return converter.reformat(
            frame, format="yuv420p", dst_color_range=colours.color_range, threads=1
        )

    return convert


def _to_palette(stream: Any, layout: Layout) -> Callable[[av.VideoFrame], av.VideoFrame]:
    """A palette for each frame, so that nothing has to be held back."""
    stream.codec_context.pix_fmt = "pal8"
    graph = Graph()
    source = graph.add_buffer(None, layout.width, layout.height, "rgb24", None, layout.time_base)
    split, choose = graph.add("split"), graph.add("palettegen", "stats_mode=single")
    use = graph.add("paletteuse", "new=1:dither=bayer:bayer_scale=4")
    graph.link_nodes(source, split, use, graph.add("buffersink"))
    split.link_to(choose, 1, 0)
    choose.link_to(use, 0, 1)
    graph.configure()

    def convert(frame: av.VideoFrame) -> av.VideoFrame:
        graph.vpush(frame)
        return graph.vpull()

    return convert


def _add_sound(
    output: OutputContainer, source: Any, copied: tuple[str, ...]
) -> Callable[[Any], None]:
    """A function that takes the source's packets, ending with the empty one that closes it."""
    if source.codec_context.codec.canonical_name in copied:
        twin = output.add_stream_from_template(source)

        def copy(packet: Any) -> None:
            if packet.size:
                packet.stream = twin
                output.mux(packet)

        return copy
    codec = {"opus": "libopus"}.get(copied[0], copied[0])
    stream: Any = output.add_stream(codec, 48000, layout="stereo")

    def encode(packet: Any) -> None:
        for frame in packet.decode() + ([] if packet.size else [None]):
            output.mux(stream.encode(frame))

    return encode
