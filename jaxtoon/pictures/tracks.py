"""Keeping each face's warp steady through a video.

Optical flow carries a warp with its face in every frame, so it does not lag. The detector and the
network see only key frames, and a warp eases toward what they say, so their noise does not show.
"""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxtoon.faces import Crop, Face
from jaxtoon.faces.portraits import find_in_frame
from jaxtoon.media.videos import Frame
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.motion import STILL, carried, follow, is_cut, same_place
from jaxtoon.pictures.pasting import Field
from jaxtoon.pictures.settings import Settings

# In seconds:
_KEY_INTERVAL = 0.19
_FIELD_INTERVAL = 0.38  # between the key frames on which the network sees a face
_SEARCH_INTERVAL = 0.95  # between the key frames that are also searched for small faces
_EASING = 0.3  # the time constant of both stages, from key frames to aim and from aim to warp
_FADE = 0.2
_PATIENCE = 0.7  # for which the flow alone may hold a face that the detector misses
_HELD_BONUS = 1.25  # a face must be this much larger to take the place of a chosen one


class Appearance(NamedTuple):
    """A face where it came into view, and the time in seconds at which it did."""

    face: Face
    time: float


class Warp(NamedTuple):
    crop: Crop
    field: Field


class Prediction(NamedTuple):
    field: Field
    time: float


class Track(NamedTuple):
    """`seen` is when the detector last found the face; `presence` fades between 0 and 1."""

    first: Appearance
    seen: float
    presence: float
    warp: Warp
    aim: Warp
    latest: Prediction


def track_faces(settings: Settings, frames: Iterable[Frame]) -> Iterator[tuple[Frame, list[Track]]]:
    """Each frame with its faces. The frames must not be written to."""
    tracks: list[Track] = []
    last, keyed, searched = None, -math.inf, -math.inf
    for frame in frames:
        if last is None or is_cut(last.pixels, frame.pixels):
            tracks, lost, presence = [], list[Track](), 1.0
            keyed = searched = -math.inf
        else:
            tracks, lost = _advance(settings, tracks, last, frame)
            presence = max((track.presence for track in lost), default=0)
        if lost or frame.time - keyed >= _KEY_INTERVAL:
            thorough = frame.time - searched >= _SEARCH_INTERVAL
            tracks = _refresh(settings, tracks, lost, frame, presence, thorough=thorough)
            keyed, searched = frame.time, frame.time if thorough else searched
        last = frame
        yield frame, tracks


def _advance(
    settings: Settings, tracks: list[Track], last: Frame, frame: Frame
) -> tuple[list[Track], list[Track]]:
    """The tracks that can be followed into the next frame, and those that cannot."""
    elapsed, held, lost = frame.time - last.time, [], []
    for track in tracks:
        motion = follow(last.pixels, frame.pixels, track.warp.crop) if settings.detector else STILL
        fading = -1 if last.time - track.seen > _PATIENCE else 1
        presence = min(1, track.presence + fading * elapsed / _FADE)
        if motion is None:
            lost.append(track)
        elif presence > 0:
            warp, aim = (Warp(carried(crop, motion), f) for crop, f in (track.warp, track.aim))
            held.append(track._replace(presence=presence, warp=_ease(warp, aim, elapsed), aim=aim))
    return held, lost


def _refresh(
    settings: Settings,
    held: list[Track],
    lost: list[Track],
    frame: Frame,
    presence: float,
    *,
    thorough: bool,
) -> list[Track]:
    """Aim the held tracks at a key frame's faces. Other faces start afresh, at `presence`."""
    find = partial(find_in_frame, expected=[t.aim.crop for t in held + lost], thorough=thorough)
    found, tracks = exaggeration.locate(settings, frame.pixels, find), list(held)
    everyone = [crop for _, crop in found]
    found.sort(key=lambda p: -p.crop.side * (_HELD_BONUS if _at(p.crop, held + lost) else 1))
    for face, crop in found[: settings.most_faces]:
        if places := _at(crop, tracks):
            track = tracks[places[0]]
            if frame.time - track.latest.time >= _FIELD_INTERVAL:
                track = track._replace(latest=_predict(settings, frame, crop, everyone))
            aim = _ease(track.aim, Warp(crop, track.latest.field), frame.time - track.seen)
            tracks[places[0]] = track._replace(seen=frame.time, aim=aim)
        elif len(tracks) != settings.most_faces:
            latest = _predict(settings, frame, crop, everyone)
            warp = Warp(crop, latest.field)
            first = next((lost[i].first for i in _at(crop, lost)), Appearance(face, frame.time))
            tracks.append(Track(first, frame.time, presence, warp, warp, latest))
    return tracks


def _at(crop: Crop, tracks: list[Track]) -> list[int]:
    return [index for index, track in enumerate(tracks) if same_place(track.aim.crop, crop)]


def _predict(settings: Settings, frame: Frame, crop: Crop, everyone: list[Crop]) -> Prediction:
    [field] = exaggeration.predict(
        settings, [exaggeration.network_input(settings, frame.pixels, crop)]
    )
    return Prediction(exaggeration.spread(settings, field, crop, everyone), frame.time)


def _ease(warp: Warp, aim: Warp, elapsed: float) -> Warp:
    """A weighted mean, which cannot fold if neither of the two does."""
    share = 1 - math.exp(-elapsed / _EASING)
    crop = Crop(*(old + share * (new - old) for old, new in zip(warp.crop, aim.crop, strict=True)))
    return Warp(crop, warp.field + np.float32(share) * (aim.field - warp.field))
