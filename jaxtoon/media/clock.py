"""Putting a video's packets on one clock, which starts at 0 and never jumps.

Recorders start their clocks anywhere, and files that were joined end to end start them again.
Picture and sound are always moved together, so they stay in step.
"""

import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, cast

from av.container import InputContainer
from av.format import Flags

NOMINAL_RATE = 30  # frames a second, where nothing states them
_MOST_RATE = 1000  # a higher one is a time base, which FFmpeg gives when it knows no rate
_REORDERED = 16  # frames; the furthest that H.264 stores one from its place
# In seconds:
_PRIMING = Fraction(1, 10)  # by which an encoder's silent start may precede the picture
_JUMP_BACK, _JUMP_AHEAD = Fraction(1, 10), 10  # further than these, the clock has been reset
_INTERLEAVING = 2  # for which one stream waits at a jump for the others to reach it


def frame_rate(stream: Any) -> Fraction:
    rate = stream.guessed_rate
    return Fraction(rate if rate and rate <= _MOST_RATE else NOMINAL_RATE)


def may_jump(video: InputContainer) -> bool:
    """Whether files of this format can be joined end to end, as MPEG and TS can."""
    return bool(video.format.flags & cast(int, Flags.ts_discont.value))


def on_one_clock(video: InputContainer, packets: Iterable[Any]) -> Iterator[Any]:
    """The packets, in order within each stream. Sound that is to be skipped lies before 0."""
    picture, packets = video.streams.video[0], iter(packets)
    starts = [_start(stream) for stream in video.streams.audio if stream.start_time is not None]
    start = _start(picture)
    if video.format.name.startswith("matroska") and min([start, *starts]) != 0:
        start, packets = _restore_negative_times(picture, packets)
    earliest = min([start, *starts])
    origin = earliest if earliest == 0 or start - earliest > _PRIMING else start
    if may_jump(video):
        packets = _without_jumps(packets)
    return (_moved(packet, -origin) for packet in packets)


def _start(stream: Any) -> Fraction:
    return Fraction((stream.start_time or 0) * stream.time_base)


def _restore_negative_times(picture: Any, packets: Iterator[Any]) -> tuple[Fraction, Iterator[Any]]:
    """FFmpeg drops Matroska's times below 0. Count back to them, and give the picture's start."""
    held, frames, timed = [], [], []
    for packet in packets:
        held.append(packet)
        if packet.stream is picture and packet.size:
            frames.append(packet)
            timed += [] if packet.pts is None else [packet.pts]
            if frames[0].pts is not None or len(timed) > _REORDERED:
                break
    lost = len(frames) - len(timed)
    start = min(timed, default=0) * picture.time_base - lost / frame_rate(picture)
    if lost:  # the frames that follow it are counted on from the first
        frames[0].pts = round(start / picture.time_base)
    return start, itertools.chain(held, packets)


def _without_jumps(packets: Iterable[Any]) -> Iterator[Any]:
    """After each jump of the clock, let the new part follow where the old one ended."""
    shifts: dict[int, Fraction] = {}  # for each stream, as are the next two
    last: dict[int, Fraction] = {}
    ends: dict[int, Fraction] = {}
    held: list[Any] = []
    waiting: set[int] = set()

    def passed(packet: Any) -> Any:
        index = packet.stream.index
        _moved(packet, shifts.get(index, Fraction(0)))
        if packet.dts is not None:
            last[index] = packet.dts * packet.time_base
            shown = packet.dts if packet.pts is None else packet.pts
            end = (shown + (packet.duration or 0)) * packet.time_base
            ends[index] = max(end, ends.get(index, end))
        return packet

    def has_jumped(packet: Any) -> bool:
        index = packet.stream.index
        if packet.dts is None or index not in last:
            return False
        time = packet.dts * packet.time_base + shifts.get(index, 0)
        return not last[index] - _JUMP_BACK <= time <= max(last.values()) + _JUMP_AHEAD

    def release() -> Iterator[Any]:
        if held:
            start = min(_time(packet) for packet in held if packet.dts is not None)
            shifts.update(dict.fromkeys(waiting, max(ends[index] for index in waiting) - start))
        yield from map(passed, held)
        held.clear()
        waiting.clear()

    for packet in packets:
        if packet.stream.index not in waiting and not has_jumped(packet):
            yield passed(packet)
            continue
        held.append(packet)
        waiting.add(packet.stream.index)
        late = packet.dts is not None and abs(_time(packet) - _time(held[0])) > _INTERLEAVING
        if late or waiting == last.keys():
            yield from release()
    yield from release()


def _time(packet: Any) -> Fraction:
    return Fraction((packet.dts if packet.pts is None else packet.pts) * packet.time_base)


def _moved(packet: Any, seconds: Fraction) -> Any:
    ticks = round(seconds / packet.stream.time_base)
    if packet.pts is not None:
        packet.pts += ticks
    if packet.dts is not None:
        packet.dts += ticks
    return packet
