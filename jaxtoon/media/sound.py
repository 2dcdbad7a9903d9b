"""Carrying a video's sound tracks into another: copied where that is possible, else encoded."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer, OutputContainer

_RATE = 48_000  # of sound that is encoded
_LEAST_GAP = _RATE // 25  # samples; a shorter gap is taken for a container's rounding
_LEAST_MP3_RATE = 16_000  # MP4 refuses the lower rates of MPEG 2.5
_ADTS_KIND = 0xFDC0  # the bits of an AAC packet's header for its profile, rate and channels
_KEPT_TAGS = ("language", "title")
_ENCODERS = {"opus": "libopus"}
_OPUS_DELAY = Fraction(7, 1000)  # seconds before 0, which Opus itself tells players to skip

Track = Callable[[Any], None]
"""Takes a source's packets, ending with the empty one that closes it."""


def add_sound(output: OutputContainer, source: Any, codec: str, copied: tuple[str, ...]) -> Track:
    """Add a twin of the stream `source`: a copy if its codec is `copied`, else in `codec`."""
    name, rate = source.codec_context.codec.canonical_name, source.codec_context.sample_rate
    # A live stream may start before its sound's rate is known.
    if name in copied and rate >= (_LEAST_MP3_RATE if name == "mp3" else 1):
        twin = output.add_stream_from_template(source)
        track = _copier(output, twin)
    else:
        twin = output.add_stream(_ENCODERS.get(codec, codec), _RATE, layout="stereo")
        track = _encoder(output, twin)
    twin.metadata.update({tag: text for tag, text in source.metadata.items() if tag in _KEPT_TAGS})
    twin.disposition = source.disposition
    return track


def changes_midway(video: InputContainer) -> bool:
    """Whether a TS file's AAC changes its rate or channels, which other containers state once."""
    tracks = [s for s in video.streams.audio if s.codec_context and s.codec_context.name == "aac"]
    packets = video.demux(tracks) if tracks else ()
    kinds = {(p.stream.index, int.from_bytes(bytes(p)[:4]) & _ADTS_KIND) for p in packets if p.size}
    return len(kinds) > len(tracks)


def _copier(output: OutputContainer, twin: Any) -> Track:
    """Sound from before 0 was cut off, and is left out.

    MP4 keeps the one packet that its decoder needs to start, since it can tell players to skip it.
    """
    can_skip = output.format.name in ("mp4", "mov", "ipod")
    last, context = None, twin.codec_context
    # From PyAV 19 on, a twin states how much its source skips. Players would skip that once more.
    if not can_skip and hasattr(context, "initial_padding"):
        kept = _OPUS_DELAY * context.sample_rate if context.codec.canonical_name == "opus" else 0
        context.initial_padding = min(context.initial_padding, int(kept))

    def copy(packet: Any) -> None:
        nonlocal last
        if not packet.size or packet.pts is None or (last is not None and packet.pts <= last):
            return
        lead = 2 * (packet.duration or 0) - 1 if can_skip else _OPUS_DELAY / packet.time_base
        if packet.pts >= -lead and not (packet.is_discard and packet.pts > 0):
            packet.stream, last = twin, packet.pts
            output.mux(packet)

    return copy


def _encoder(output: OutputContainer, twin: Any) -> Track:
    """Each kind of sound gets its own resampler: joined clips may differ in rate or channels."""
    resamplers: dict[tuple[int, str, str], av.AudioResampler] = {}
    wanted = twin.codec_context
    end = 0  # in samples, of what has been encoded

    def resampled(frame: av.AudioFrame) -> list[av.AudioFrame]:
        kind = frame.sample_rate, frame.layout.name, frame.format.name
        if kind not in resamplers:
            resamplers[kind] = av.AudioResampler(wanted.format, wanted.layout, _RATE)
        return resamplers[kind].resample(frame)

    def encode(packet: Any) -> None:
        nonlocal end
        for decoded in packet.decode():
            if decoded.pts is not None:
                time = round(decoded.pts * packet.stream.time_base * _RATE)
                if time < 0:
                    continue
                if not end or time - end > _LEAST_GAP:
                    end = time
            decoded.pts = None
            for frame in resampled(decoded):
                frame.pts, frame.time_base = end, Fraction(1, _RATE)
                end += frame.samples
                output.mux(twin.encode(frame))
        if not packet.size:
            output.mux(twin.encode(None))

    return encode
