"""From a clip to its views: in order of time, as in the paper, or in order of angle."""

import functools
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from cyclo.capture.frames import working_frames
from cyclo.capture.settling import settle
from cyclo.capture.tracking import Sighting, Track, detect_near, steady_crops, track_subject
from cyclo.capture.turntable import track_object
from cyclo.io.heads import HeadModel
from jaxtoon.errors import FileError
from jaxtoon.faces import Detector, cut

SPACING = 3  # degrees between the views that a posed turn keeps
_FILMED_SIZE = 128  # pixels, of a view
_LEAST_TO_MATCH, _LEAST_OF_ALL, _SLIGHT_TURN, _ASIDE = 12, 4, 25, 45  # degrees
_MOST_DEGREES = 720
_HEAD_RADIUS = 0.4  # face heights
_HEAD_SPAN, _WHOLE = 1.4, 0.85  # a head's square in face heights, and the share that must show
_EYES = 0.4  # their usual level in a detector's box
_log = logging.getLogger(__name__)


class Filmed(NamedTuple):
    """The paper's volume: the face's box in every frame. `eyes` is their level, from 0 to 1."""

    volume: UInt8[np.ndarray, "t size size 3"]
    eyes: float
    clip: Path


class Posed(NamedTuple):
    """Faces, or views of an object, in order of rising angle, and the track that they are from.

    `radius` is the subject's, as a share of its crop.
    """

    volume: UInt8[np.ndarray, "t size size 3"]
    angles: Float[np.ndarray, " t"]
    clip: Path
    track: Track
    radius: float = _HEAD_RADIUS


def read_filmed(detector: Detector | None, clip: Path, *, to_draw: bool = False) -> Filmed:
    """Without a detector, the subject is whatever moves, and its busiest row serves as eyes."""
    if detector is None:
        volume = _cut_views(clip, track_object(clip)[0])
        busiest = np.ptp(volume, axis=0).sum(axis=(1, 2)).argmax()
        return Filmed(volume, float(busiest + 0.5) / _FILMED_SIZE, clip)
    track = track_subject(clip, detector, functools.partial(detect_near, detector))
    eyes = [sighting.eyes for sighting in track.values() if sighting.eyes is not None]
    return Filmed(_cut_views(clip, track), float(np.median(eyes or _EYES)), clip)


def read_head(detector: Detector, model: HeadModel, clip: Path, *, to_draw: bool = False) -> Posed:
    """Less of a turn will do for a picture, and near a profile, where a turn shows less."""
    track = track_head(detector, model, clip)
    aside = abs(np.median([sighting.yaw for sighting in track.values()])) > _ASIDE
    turn = _posed(clip, track, _HEAD_RADIUS, to_draw or bool(aside))
    if is_cut_off(track):
        _log.info("%s: the frame cuts off the head; filmed from further back it is surer", clip)
    return turn


def read_object(clip: Path, *, to_draw: bool = False) -> Posed:
    """The subject is whatever moves."""
    return _posed(clip, *track_object(clip), to_draw)


def track_head(detector: Detector, model: HeadModel, clip: Path) -> Track:
    return track_subject(clip, detector, functools.partial(settle, model))


def is_cut_off(track: Track) -> bool:
    return bool(np.median([share_shown(seen, _HEAD_SPAN) for seen in track.values()]) < _WHOLE)


def share_shown(sighting: Sighting, span: float) -> float:
    """How much of a square about the face, `span` face heights wide, lies within the frame."""
    (x, y, side, _), (height, width) = sighting.crop, sighting.frame
    half = side * span / 2
    across, down = (min(c + half, end) - max(c - half, 0) for c, end in ((x, width), (y, height)))
    return max(across, 0) * max(down, 0) / (2 * half) ** 2


def spaced_frames(track: Track) -> list[int]:
    """The clearest frame in every few degrees, so that a pause counts once."""
    by_clarity = sorted(track, key=lambda i: track[i].confidence ** 4 * track[i].crop.side)
    chosen = {round(track[index].yaw / SPACING): index for index in by_clarity}
    return [chosen[step] for step in sorted(chosen) if abs(step) * SPACING <= _MOST_DEGREES]


def _posed(clip: Path, track: Track, radius: float, lenient: bool) -> Posed:
    _check_turn(clip, track, _LEAST_OF_ALL if lenient else _LEAST_TO_MATCH)
    kept = [track[index] for index in spaced_frames(track)]
    faces, angles = np.array([seen.face for seen in kept]), np.array([seen.yaw for seen in kept])
    return Posed(faces, angles, clip, track, radius)


def _check_turn(clip: Path, track: Track, least: float) -> None:
    angles = [sighting.yaw for sighting in track.values()]
    # In a long clip, a few stray readings are no turn.
    low, high = np.quantile(angles, (0.01, 0.99), method="nearest")
    if high - low < least:
        raise FileError(clip, "no turn; film the subject turning from one side to the other")
    if high - low < _SLIGHT_TURN:
        message = "%s: little or no turn (%.0f degrees); a wider one is more reliable"
        _log.info(message, clip, high - low)


def _cut_views(clip: Path, track: Track) -> UInt8[np.ndarray, "t size size 3"]:
    crops = steady_crops(track)
    frames = zip(range(max(crops) + 1), working_frames(clip), strict=False)
    return np.stack([cut(pixels, crops[i], _FILMED_SIZE) for i, pixels in frames if i in crops])
