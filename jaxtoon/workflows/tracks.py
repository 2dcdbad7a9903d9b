"""Keeping each face's warp steady through a video.

Optical flow carries a warp with its face in every frame, so it does not lag. The detector and the
network see only key frames, and a warp eases toward what they say, so their noise does not show.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from jaxtoon.faces import Crop, Face
from jaxtoon.faces.motion import STILL, carried, follow, is_cut, same_place
from jaxtoon.faces.pasting import Field
from jaxtoon.media.photos import Pixels
from jaxtoon.media.videos import Frame
from jaxtoon.workflows import steps
from jaxtoon.workflows.settings import Settings

# In seconds:
_KEY_INTERVAL = 0.19
_EASING = 0.3  # the time constant of both stages, from key frames to aim and from aim to warp
_FADE = 0.2
_PATIENCE = 0.7  # for which the flow alone may hold a face that the detector misses
_HELD_BONUS = 1.25  # a face must be this much larger to take the place of a chosen one


class Warp(NamedTuple):
    crop: Crop
    field: Field


class Track(NamedTuple):
    """`first` is the face where it appeared, at the time `since`; `presence` fades from 0 to 1."""

    first: Face
    since: float
    seen: float
    presence: float
    warp: Warp
    aim: Warp


def track_faces(settings: Settings, frames: Iterable[Frame]) -> Iterator[tuple[Frame, list[Track]]]:
    """Each frame with its faces, the longest held first. The frames must not be written to."""
    tracks: list[Track] = []
    last, keyed = None, -math.inf
    for frame in frames:
        held, abrupt = [], True
        if last and not is_cut(last.pixels, frame.pixels):
            held = _advance(settings, tracks, last, frame)
            abrupt = len(held) < len(tracks)
        if abrupt or frame.time - keyed >= _KEY_INTERVAL:
            held, keyed = _refresh(settings, held, frame, abrupt), frame.time
        tracks, last = [t for t in held if t.presence or t.seen == frame.time], frame
        yield frame, tracks


def _advance(settings: Settings, tracks: list[Track], last: Frame, frame: Frame) -> list[Track]:
    """The tracks whose faces can be followed into the next frame."""
    elapsed, held = frame.time - last.time, []
    for track in tracks:
        motion = follow(last.pixels, frame.pixels, track.warp.crop) if settings.detector else STILL
        if motion:
            warp, aim = (Warp(carried(crop, motion), f) for crop, f in (track.warp, track.aim))
            fading = -1 if last.time - track.seen > _PATIENCE else 1
            presence = min(1, max(0, track.presence + fading * elapsed / _FADE))
            held.append(track._replace(presence=presence, warp=_ease(warp, aim, elapsed), aim=aim))
    return held


def _refresh(settings: Settings, tracks: list[Track], frame: Frame, abrupt: bool) -> list[Track]:
    """Aim the tracks at a key frame's faces, and start new ones: faded in, unless `abrupt`."""
    found, tracks = steps.locate(settings, frame.pixels, quick=True), list(tracks)
    everyone = [crop for _, crop in found]

    def owner(crop: Crop) -> int | None:
        return next((i for i, t in enumerate(tracks) if same_place(t.aim.crop, crop)), None)

    found.sort(key=lambda p: -p.crop.side * (1 if owner(p.crop) is None else _HELD_BONUS))
    for face, crop in found[: settings.most_faces]:
        warp, index = _warp_of(settings, frame.pixels, crop, everyone), owner(crop)
        if index is not None:
            aim = _ease(tracks[index].aim, warp, frame.time - tracks[index].seen)
            tracks[index] = tracks[index]._replace(seen=frame.time, aim=aim)
        elif len(tracks) != settings.most_faces:
            tracks.append(Track(face, frame.time, frame.time, float(abrupt), warp, warp))
    return tracks


def _warp_of(settings: Settings, image: Pixels, crop: Crop, everyone: list[Crop]) -> Warp:
    [field] = steps.predict(settings, [steps.network_input(settings, image, crop)])
    return Warp(crop, steps.spread(settings, field, crop, everyone))


def _ease(warp: Warp, aim: Warp, elapsed: float) -> Warp:
    """A weighted mean, which cannot fold if neither of the two does."""
    share = 1 - math.exp(-elapsed / _EASING)
    crop = Crop(*(old + share * (new - old) for old, new in zip(warp.crop, aim.crop, strict=True)))
    return Warp(crop, warp.field + np.float32(share) * (aim.field - warp.field))
