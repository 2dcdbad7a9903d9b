"""Writing videos that play in a browser (H.264, VP9 or GIF), and streams for a pipe."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
from av.container import OutputContainer
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from jaxtoon.errors import FileError
from jaxtoon.media.colour import BT601, LIMITED_RANGE, Colours
from jaxtoon.media.outputs import VIDEO, writing
from jaxtoon.media.pixels import Pixels
from jaxtoon.media.sound import add_sound
from jaxtoon.media.videos import STREAM

Picture = Pixels | av.VideoFrame
"""RGB pixels, or a frame that already has the video's size, format and colours."""


class VideoFormat(NamedTuple):
    """FFmpeg's names and options. Sound is copied if in one of `sounds`, else gets the first."""

    container: str
    container_options: dict[str, str]
    codec: str
    codec_options: dict[str, str]
    sounds: tuple[str, ...]
    copies_sound: bool = True

    @property
    def holds_colour_tags(self) -> bool:
        return self.codec not in ("gif", "rawvideo")


_H264 = {"crf": "19", "preset": "veryfast"}
_VP9 = {"crf": "28", "b": "0", "deadline": "realtime", "cpu-used": "6"}
_INDEX_FIRST = {"movflags": "+faststart"}
_MATROSKA_SOUNDS = ("aac", "mp3", "opus", "vorbis", "flac", "ac3")
VIDEO_FORMATS = {
    ".mp4": VideoFormat("mp4", _INDEX_FIRST, "libx264", _H264, ("aac", "mp3")),
    ".m4v": VideoFormat("ipod", _INDEX_FIRST, "libx264", _H264, ("aac",)),
    ".mov": VideoFormat("mov", _INDEX_FIRST, "libx264", _H264, ("aac", "mp3")),
    ".mkv": VideoFormat("matroska", {}, "libx264", _H264, _MATROSKA_SOUNDS),
    ".webm": VideoFormat("webm", {}, "libvpx-vp9", _VP9, ("opus", "vorbis")),
    ".gif": VideoFormat("gif", {}, "gif", {}, ()),
}

# Nothing in a stream waits: not the encoder for later frames, nor the picture for its sound.
_LIVE = {"flush_packets": "1", "max_interleave_delta": "1"}
_ONE_AT_A_TIME = {"thread_type": "slice"}  # threads share a frame; else each holds one back
_LIVE_H264 = _H264 | _ONE_AT_A_TIME | {"tune": "zerolatency", "g": "60"}
_LIVE_MATROSKA = _LIVE | {"live": "1", "cluster_size_limit": "0"}
_RAW_SOUNDS = ("pcm_s16le", "pcm_f32le", *_MATROSKA_SOUNDS)
_STREAM_FORMATS = {
    "nut": VideoFormat(
        "nut", _LIVE | {"write_index": "0"}, "rawvideo", _ONE_AT_A_TIME, _RAW_SOUNDS
    ),
    "yuv4mpegpipe": VideoFormat("yuv4mpegpipe", _LIVE, "rawvideo", _ONE_AT_A_TIME, ()),
    "mpegts": VideoFormat(
        "mpegts",
        _LIVE | {"omit_video_pes_length": "0"},
        "libx264",
        _LIVE_H264,
        ("aac", "mp2", "mp3", "ac3"),
    ),
    "matroska": VideoFormat(
        "matroska", _LIVE_MATROSKA, "libx264", _LIVE_H264, (*_MATROSKA_SOUNDS, "pcm_s16le")
    ),
}


class VideoSpec(NamedTuple):
    """What is fixed for a whole video. Times count in units of `time_base` seconds."""

    height: int
    width: int
    rate: Fraction
    time_base: Fraction
    colours: Colours = Colours()


class Recorder(NamedTuple):
    """`frame` takes a picture, a time and a duration; `sound` takes a source's packets."""

    frame: Callable[[Picture, int, int], None]
    sound: Callable[[Any], None]


def video_format(path: Path, source_container: str = "") -> VideoFormat:
    """The format that a name asks for. A stream keeps its source's container, or gets Matroska."""
    if path == STREAM:
        return _STREAM_FORMATS.get(source_container, _STREAM_FORMATS["matroska"])
    if path.suffix.lower() not in VIDEO_FORMATS:
        raise FileError(path, f"a video's name must end in one of {', '.join(VIDEO_FORMATS)}")
    return VIDEO_FORMATS[path.suffix.lower()]


@contextmanager
def record(
    path: Path | str, spec: VideoSpec, sounds: Sequence[Any] = (), form: VideoFormat | None = None
) -> Iterator[Recorder]:
    """Write a video, with the sound of the source streams `sounds`. A file appears only whole."""
    path = Path(path)
    form = form or video_format(path)
    try:
        with (
            nullcontext(None) if path == STREAM else writing(path, VIDEO) as draft,
            av.open(
                str(draft.absolute()) if draft else "pipe:1",
                "w",
                form.container,
                container_options=dict(form.container_options),
            ) as output,
        ):
            write_frame, finish = _add_video(output, spec, form)
            copied = form.sounds if form.copies_sound else ()
            audible = [sound for sound in sounds if form.sounds and sound.codec_context]
            tracks = {
                sound.index: add_sound(output, sound, form.sounds[0], copied) for sound in audible
            }

            def write_sound(packet: Any) -> None:
                if packet.stream.index in tracks:
                    tracks[packet.stream.index](packet)

            yield Recorder(write_frame, write_sound)
            finish()
    except av.FFmpegError as error:
        raise FileError(path, f"could not be written ({error.strerror})") from None


def _add_video(
    output: OutputContainer, spec: VideoSpec, form: VideoFormat
) -> tuple[Callable[[Picture, int, int], None], Callable[[], None]]:
    stream: Any = output.add_stream(form.codec, spec.rate, dict(form.codec_options))
    # H.264 as browsers play it has even sides, so an odd one repeats its last line.
    below, beside = (side % 2 if form.codec == "libx264" else 0 for side in spec[:2])
    stream.codec_context.height = spec.height + below
    stream.codec_context.width = spec.width + beside
    stream.time_base = stream.codec_context.time_base = spec.time_base
    stream.codec_context.thread_type = "AUTO"  # unless the options say otherwise
    if not form.holds_colour_tags:  # readers will take it for BT.601
        spec = spec._replace(colours=Colours(BT601, LIMITED_RANGE))
    convert = (_to_palette if form.codec == "gif" else _to_yuv)(stream, spec)
    durations: dict[int, int] = {}

    def encode(frame: av.VideoFrame | None = None) -> None:
        for packet in stream.encode(frame):
            packet.duration = durations.pop(packet.pts, 0)
            output.mux(packet)

    def write(picture: Picture, time: int, duration: int) -> None:
        if isinstance(picture, av.VideoFrame):
            picture.pts, picture.time_base = time, spec.time_base
        else:
            even: Pixels = cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA)  # FFmpeg converts it faster
            if below or beside:
                even = cv2.copyMakeBorder(even, 0, below, 0, beside, cv2.BORDER_REPLICATE)
            frame = av.VideoFrame.from_numpy_buffer(even, "rgba")
            frame.pts, frame.time_base = time, spec.time_base
            picture = convert(frame)
        durations[time] = duration
        encode(picture)

    return write, encode


def _to_yuv(stream: Any, spec: VideoSpec) -> Callable[[av.VideoFrame], av.VideoFrame]:
    stream.codec_context.pix_fmt = "yuv420p"
    converter, colours = VideoReformatter(), spec.colours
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


def _to_palette(stream: Any, spec: VideoSpec) -> Callable[[av.VideoFrame], av.VideoFrame]:
    """A palette for each frame, so that nothing has to be held back."""
    stream.codec_context.pix_fmt = "pal8"
    graph = Graph()
    source = graph.add_buffer(None, spec.width, spec.height, "rgba", None, spec.time_base)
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
