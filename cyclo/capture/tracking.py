"""Following one head through a clip."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cyclo.capture.frames import working_frames
from jaxtoon.errors import FileError
from jaxtoon.faces import Crop, Detector, Face
from jaxtoon.faces.boxes import moved
from jaxtoon.media.pixels import Pixels

_SMALLEST_FACES = (1 / 7, 1 / 24)  # shares of the frame; the second is tried if the first fails
_FEWEST_PIXELS = 16
_RIVAL_SIZE = 0.6  # of the largest head that is held
_MARGIN = 1 / 8  # of a frame, added all round so that a face cut by the border is found
_SEARCH_WHILE_LOST, _SEARCH_WHILE_HELD = 3, 12  # frames from one search to the next
_PATIENCE = 12  # frames for which a lost head is looked for where it was
_MOST_HEADS = 3
_SURE, _PLAUSIBLE = 0.5, 0.05  # confidence needed without the detector's word, and with it
_ALIKE = 0.3  # correlation between two looks; without it a step could settle on an empty wall


class Sighting(NamedTuple):
    """A head in one frame.

    `eyes` is their level in the crop, from 0 at the top to 1. A sighting that no detector vouches
    for has a `look`: a tiny picture, centred and of unit length. `face` is what strips are made
    from, and `frame` the height and width of the picture that it was cut from.
    """

    crop: Crop
    confidence: float
    yaw: float = 0.0
    eyes: float | None = None
    look: NDArray[np.float32] | None = None
    face: Pixels | None = None
    frame: tuple[int, ...] = ()


Track = dict[int, Sighting]  # by frame number
Step = Callable[[Pixels, Crop], Sighting]  # finds the head near a crop


def track_subject(clip: Path, detector: Detector, step: Step) -> Track:
    """The most prominent head in a clip, in the frames where it can be seen."""
    for smallest in _SMALLEST_FACES:
        if tracks := follow_heads(working_frames(clip), detector, step, smallest=smallest):
            return dict(sorted(max(tracks, key=_prominence).items()))
    raise FileError(
        clip,
        "no face found; film it closer and in more light, or use --detector none for an object",
    )


def follow_heads(
    frames: Iterable[Pixels], detector: Detector, step: Step, *, smallest: float
) -> list[Track]:
    """Step each head from frame to frame; now and then, search for new and lost ones."""
    tracks: list[Track] = []
    recent: deque[tuple[int, Pixels]] = deque(maxlen=_SEARCH_WHILE_HELD + 1)
    searched, held = -_SEARCH_WHILE_HELD, 0
    for index, pixels in enumerate(frames):
        recent.appendleft((index, pixels))
        before, sizes = held, _advance(tracks, index, pixels, step)
        held = len(sizes)
        wait = _SEARCH_WHILE_HELD if held else _SEARCH_WHILE_LOST
        if held < before or index - searched >= wait or (index < _PATIENCE and not held):
            # A head much smaller than one that is held cannot be the subject.
            least = max(smallest * min(pixels.shape[:2]), _RIVAL_SIZE * max(sizes, default=0))
            for face in _search(detector, pixels, max(least, _FEWEST_PIXELS)):
                _adopt(tracks, face, recent, step)
            searched, held = index, sum(index in track for track in tracks)
    return tracks


def detect_near(detector: Detector, pixels: Pixels, crop: Crop) -> Sighting:
    """The paper's step: the detector's own box, searched for around the last one."""
    left, top = (max(0, round(centre - crop.side)) for centre in crop[:2])
    part = pixels[top : top + round(2 * crop.side), left : left + round(2 * crop.side)]
    # YuNet's boxes jitter when it sees a face at its smallest; the cascades only get slower.
    smallest = crop.side * (0.2 if detector.name == "yunet" else 0.6)
    faces = detector(part, smallest=smallest) if part.size else []
    for face in (moved(face, 1, left, top) for face in faces):
        if _same_head(crop, found := Crop(*face.centre, face.size)):
            if face.landmarks is None:
                return Sighting(found, 1.0)
            return Sighting(found, 1.0, eyes=0.5 + (face.landmarks[0, 1] - found.y) / found.side)
    return Sighting(crop, 0.0)


def steady_crops(track: Track) -> dict[int, Crop]:
    """A crop for every frame from the first sighting to the last, with the jitter taken out."""
    frames = np.arange(min(track), max(track) + 1)
    seen = np.array([sighting.crop for sighting in track.values()])
    crops = np.stack([np.interp(frames, list(track), values) for values in seen.T], axis=1)
    reach = min(3, len(frames) // 30)  # few frames are far apart, and averaging would blur them
    padded = np.pad(crops, ((reach, reach), (0, 0)), mode="edge")
    crops = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=0).mean(axis=-1)
    return {index: Crop(*crop) for index, crop in zip(frames.tolist(), crops.tolist(), strict=True)}


def _search(detector: Detector, pixels: Pixels, smallest: float) -> list[Face]:
    rim = round(_MARGIN * min(pixels.shape[:2]))
    padded = np.asarray(cv2.copyMakeBorder(pixels, rim, rim, rim, rim, cv2.BORDER_REPLICATE))
    return [moved(face, 1, -rim, -rim) for face in detector(padded, smallest=smallest)]


def _advance(tracks: list[Track], index: int, pixels: Pixels, step: Step) -> list[float]:
    """Extend the largest recent tracks into this frame; returns the sizes of those that held."""
    recent = [track for track in tracks if index - _last(track)[0] <= _PATIENCE]
    held: list[Crop] = []
    for track in sorted(recent, key=lambda track: -_last(track)[1].side)[:_MOST_HEADS]:
        sighting = _follow(step, pixels, next(reversed(track.values())))
        if sighting and not any(_same_head(sighting.crop, other) for other in held):
            track[index] = sighting
            held.append(sighting.crop)
    return [crop.side for crop in held]


def _adopt(tracks: list[Track], face: Face, recent: deque[tuple[int, Pixels]], step: Step) -> None:
    """Join a detection to its track or start one, then trace it back through recent frames."""
    index, pixels = recent[0]
    sighting = step(pixels, box := Crop(*face.centre, face.size))
    if sighting.confidence < _PLAUSIBLE or not _same_head(box, sighting.crop):
        return
    near = [track for track in tracks if _same_head(_last(track)[1], sighting.crop, reach=1.0)]
    track = max(near, key=lambda track: _last(track)[0], default={})
    if not track:
        tracks.append(track)
    found = {index: sighting}
    for earlier, pixels in list(recent)[1:]:
        if index in track or earlier in track:
            break
        if traced := _follow(step, pixels, sighting):
            found[earlier] = sighting = traced
    if index not in track:
        track.update(reversed(found.items()))


def _follow(step: Step, pixels: Pixels, known: Sighting) -> Sighting | None:
    """The same head in a neighbouring frame, if it is surely there."""
    new = step(pixels, known.crop)
    alike = new.look is None or known.look is None or np.vdot(new.look, known.look) > _ALIKE
    return new if alike and new.confidence > _SURE and _same_head(known.crop, new.crop) else None


def _last(track: Track) -> tuple[int, Crop]:
    index = next(reversed(track))
    return index, track[index].crop


def _same_head(one: Crop, other: Crop, *, reach: float = 0.6) -> bool:
    apart = math.dist(one[:2], other[:2]) / max(one.side, other.side)
    return apart < reach and 0.5 < one.side / other.side < 2


def _prominence(track: Track) -> float:
    """Size first; a head that is only glimpsed counts for less, and one that turns for more."""
    sightings = track.values()
    size = np.median([sighting.crop.side for sighting in sightings])
    seen = sum(sighting.confidence for sighting in sightings)
    turn = np.ptp([sighting.yaw for sighting in sightings])
    return float(size * seen / (seen + 3) * (1 + min(turn, 90) / 180))
