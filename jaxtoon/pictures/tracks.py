"""Each face of a video with its warp, frame by frame.

The mesh carries a warp on every frame, so it does not lag. The detector and the network see only
some frames, and a warp eases toward what the network says, so its noise does not show.
"""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from jaxtoon.faces import Crop, Face
from jaxtoon.faces.portraits import Portrait, find_in_frame, portrait_of
from jaxtoon.media.pixels import Pixels, resize
from jaxtoon.media.videos import Frame
from jaxtoon.pictures import exaggeration, following
from jaxtoon.pictures.following import Followed, in_crop, same_place
from jaxtoon.pictures.pasting import Field, Warp
from jaxtoon.pictures.settings import Settings

# In seconds:
_KEY_INTERVAL = 0.19  # between the frames that are searched for new faces
_SEARCH_INTERVAL = 0.95  # between the key frames that are also searched for small faces
_FIELD_INTERVAL = 0.95  # between the network's looks at a face; twice that in a group
_EASING = 0.4  # the time constant of each stage of `Easing`
_FADE = 0.4
_PATIENCE = 0.7  # for which the flow alone may hold a face that mesh and detector miss
_HIDDEN = 0.25  # for which a warp waits where it was when the flow has lost the face too

_HELD_BONUS = 1.25  # a face must be this much larger to take the place of a chosen one
_THUMBNAIL, _PAN = 20, 2  # pixels: its side, and how far a pan may move it in one frame
_NEW_SHOT = 24  # grey levels, of 255, by which a thumbnail changes at a cut


class Appearance(NamedTuple):
    """A face where it came into view, and the time in seconds at which it did."""

    face: Face
    time: float


class Easing(NamedTuple):
    """A warp's fields in three stages: the latest, one that chases it, and the one that is shown.

    Each is a mean of predicted ones, and so cannot fold if they cannot. `width` is the warp's side
    over the face's crop's.
    """

    stages: Field
    width: float


class Track(NamedTuple):
    """`seen` is when the face was last found, and `presence` fades between 0 and 1.

    `anchors` are where its points lay in its crop when the network last saw it, at `predicted`.
    """

    first: Appearance
    face: Followed
    seen: float
    presence: float
    easings: list[Easing]
    anchors: Field
    predicted: float
    dropped: bool = False


def track_faces(settings: Settings, frames: Iterable[Frame]) -> Iterator[tuple[Frame, list[Track]]]:
    """Each frame with its faces. The frames must not be written to."""
    tracks: list[Track] = []
    last, keyed, searched = None, -math.inf, -math.inf
    for frame in frames:
        if last is None:
            exaggeration.compile_ahead(settings)
        if last is None or _is_cut(last.pixels, frame.pixels):
            tracks, presence, keyed, searched = [], 1.0, -math.inf, -math.inf
        else:
            tracks, presence = _advance(settings, tracks, last, frame), 0.0
        just_lost = (
            last is not None
            and keyed < last.time
            and any(track.seen == last.time and not track.face.mesh for track in tracks)
        )
        if just_lost or frame.time - keyed >= _KEY_INTERVAL:
            thorough = frame.time - searched >= _SEARCH_INTERVAL
            tracks = _refresh(settings, tracks, frame, presence, thorough=thorough)
            keyed, searched = frame.time, frame.time if thorough else searched
        last = frame
        yield frame, tracks


def warps_now(settings: Settings, track: Track) -> list[Warp]:
    """What is pasted for this face in this frame."""
    crop = track.face.crop
    own, *others = (
        Warp(crop._replace(side=crop.side * width), stages[-1]) for stages, width in track.easings
    )
    if settings.detector:
        field = following.carry_unfolded(own.field, track.anchors, in_crop(track.face))
        own = Warp(crop, np.asarray(field))
    share = math.sin(track.presence * math.pi / 2) ** 2  # starts and ends a fade softly
    return [warp.weakened(share) for warp in (own, *others)]


def _is_cut(before: Pixels, after: Pixels) -> bool:
    """Whether the picture as a whole has changed, and not just moved as in a fast pan."""
    step, side = max(1, min(after.shape[:2]) // 64), _THUMBNAIL
    old, new = (resize(frame[::step, ::step], (side, side)) for frame in (before, after))
    middle = old[_PAN:-_PAN, _PAN:-_PAN]
    x, y = cv2.minMaxLoc(cv2.matchTemplate(new, middle, cv2.TM_SQDIFF))[2]
    moved = new[y : y + len(middle), x : x + len(middle)]
    change = min(np.mean(cv2.absdiff(*pair)) for pair in ((old, new), (middle, moved)))
    return before.shape != after.shape or float(change) > _NEW_SHOT


def _advance(settings: Settings, tracks: list[Track], last: Frame, frame: Frame) -> list[Track]:
    """The tracks in the next frame, less those that have faded or have landed on another's face."""
    elapsed, kept = frame.time - last.time, list[Track]()
    for track in tracks:
        face: Followed | None = track.face
        if settings.detector:
            face = following.follow(last.pixels, frame.pixels, track.face, elapsed)
        seen = frame.time if face and face.mesh else track.seen
        leaving = track.dropped or frame.time - seen > (_PATIENCE if face else _HIDDEN)
        presence = min(1, track.presence + (-elapsed if leaving else elapsed) / _FADE)
        face = face or track.face._replace(mesh=None)
        if presence > 0 and not _at(face.crop, kept):
            easings = [_eased(easing, elapsed) for easing in track.easings]
            kept.append(track._replace(face=face, seen=seen, presence=presence, easings=easings))
    return kept


def _refresh(
    settings: Settings, tracks: list[Track], frame: Frame, presence: float, *, thorough: bool
) -> list[Track]:
    """Match the tracks with a key frame's faces. Other faces start afresh, at `presence`."""
    known = [portrait_of(track.face.mesh) for track in tracks if track.face.mesh]
    find = partial(find_in_frame, known=known, thorough=thorough)
    found, tracks = exaggeration.locate(settings, frame.pixels, find), list(tracks)
    found.sort(key=lambda p: -p.crop.side * (_HELD_BONUS if _at(p.crop, tracks) else 1))
    chosen = exaggeration.choose(settings, found)
    interval = _FIELD_INTERVAL * (2 if len(tracks) > 2 else 1)
    for portrait in found:
        others = [other.crop for other in found if other is not portrait]
        wanted = any(portrait is one for one in chosen)
        if places := _at(portrait.crop, tracks):
            track = _found_again(tracks[places[0]], portrait, frame)
            if frame.time - track.predicted >= interval:
                track = _predicted(settings, track, frame, others)
            # Picked people stay picked when they change places.
            tracks[places[0]] = track._replace(dropped=not (wanted or settings.pick))
        elif wanted and len(tracks) != (len(settings.pick) or settings.most_faces):
            face = following.start(frame.pixels, portrait)
            first = Appearance(portrait.face, frame.time)
            new = Track(first, face, frame.time, presence, [], in_crop(face), frame.time)
            tracks.append(_predicted(settings, new, frame, others))
    return tracks


def _found_again(track: Track, portrait: Portrait, frame: Frame) -> Track:
    """A track whose mesh was lost goes on from the detector's face."""
    if portrait.mesh and not track.face.mesh:
        track = track._replace(face=following.start(frame.pixels, portrait))
    return track._replace(seen=frame.time)


def _at(crop: Crop, tracks: list[Track]) -> list[int]:
    return [index for index, track in enumerate(tracks) if same_place(track.face.crop, crop)]


def _predicted(settings: Settings, track: Track, frame: Frame, others: list[Crop]) -> Track:
    """The track with the network's new fields as the latest stage, anchored to this frame."""
    crop, anchors = track.face.crop, in_crop(track.face)
    face = exaggeration.network_input(settings, frame.pixels, crop)
    [field] = exaggeration.predict(settings, [face])
    warps = exaggeration.warps_of(settings, field, face, crop, others)
    earlier = [easing.stages[1:] for easing in track.easings]
    if earlier and settings.detector:
        earlier[0] = np.asarray(following.carry(earlier[0], track.anchors, anchors))
    earlier = earlier or [np.stack([warp.field] * 2) for warp in warps]
    easings = [
        Easing(np.concatenate([warp.field[None], stages]), warp.crop.side / crop.side)
        for warp, stages in zip(warps, earlier, strict=True)
    ]
    return track._replace(easings=easings, anchors=anchors, predicted=frame.time)


def _eased(easing: Easing, elapsed: float) -> Easing:
    stages = easing.stages.copy()
    stages[1:] += np.float32(1 - math.exp(-elapsed / _EASING)) * (stages[:-1] - stages[1:])
    return easing._replace(stages=stages)
