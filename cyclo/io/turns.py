"""From a clip to its spatiotemporal volume, in order of time or in order of angle."""

import functools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from cyclo.core.heads import CONTEXT, Layers
from cyclo.io.heads import settle
from cyclo.io.tracking import Track, detect_near, steady_crops, track_subject, working_frames
from cyclo.io.turntable import track_object
from jaxtoon.errors import InputError
from jaxtoon.faces import Crop, Detector, cut

_FILMED_SIZE, _MATCHED_SIZE, _DRAWN_SIZE = 128, 96, 256  # pixels, of a view
_LEAST_TO_MATCH, _LEAST_TO_DRAW, _SLIGHT_TURN = 12, 4, 25  # degrees
_SPACING = 3  # degrees between the views that a posed turn keeps
_MOST_DEGREES = 720
_HEAD_RADIUS = 0.4  # face heights
_EYES = 0.4  # their usual level in a detector's box


class Filmed(NamedTuple):
    """The paper's volume: the face's box in every frame. `eyes` is their level, from 0 to 1."""

    volume: UInt8[np.ndarray, "t size size 3"]
    eyes: float
    clip: Path


class Posed(NamedTuple):
    """Views in order of rising angle, whatever order and pace they were filmed in.

    The face, or the object, fills the middle two thirds of each. `radius` is the subject's, as a
    share of a view.
    """

    volume: UInt8[np.ndarray, "t size size 3"]
    angles: Float[np.ndarray, " t"]
    radius: float
    is_head: bool


def read_filmed(clip: Path, detector: Detector | None) -> Filmed:
    """Without a detector, the subject is whatever moves, and its busiest row serves as eyes."""
    if detector is None:
        volume = _cut_views(clip, steady_crops(track_object(clip)[0]), _FILMED_SIZE)
        busiest = np.ptp(volume, axis=0).sum(axis=(1, 2)).argmax()
        return Filmed(volume, float(busiest + 0.5) / _FILMED_SIZE, clip)
    track = track_subject(clip, detector, functools.partial(detect_near, detector))
    eyes = [sighting.eyes for sighting in track.values() if sighting.eyes is not None]
    volume = _cut_views(clip, steady_crops(track), _FILMED_SIZE)
    return Filmed(volume, float(np.median(eyes or _EYES)), clip)


def read_posed(
    clip: Path, detector: Detector | None, layers: Layers, *, to_draw: bool = False
) -> Posed:
    """Without a detector, the subject is whatever moves. A picture makes do with less of a turn."""
    if detector is None:
        track, radius = track_object(clip)
    else:
        track = track_subject(clip, detector, functools.partial(settle, layers))
        radius = _HEAD_RADIUS
    _check_turn(clip, track, _LEAST_TO_DRAW if to_draw else _LEAST_TO_MATCH)
    kept = {index: track[index] for index in _spaced_frames(track)}
    wide = {index: crop._replace(side=crop.side * CONTEXT) for index, (crop, *_) in kept.items()}
    angles = np.array([sighting.yaw for sighting in kept.values()])
    volume = _cut_views(clip, wide, _DRAWN_SIZE if to_draw else _MATCHED_SIZE)
    return Posed(volume, angles, radius / CONTEXT, detector is not None)


def completed(turn: Posed | Filmed) -> Posed | Filmed:
    """A turn to enrol, extended so that any other turn of its subject lies within it.

    A head's unseen side is the mirror image of the seen one. An object's turn is repeated, since
    another may start anywhere. The paper enrols a turn as it was filmed.
    """
    if isinstance(turn, Filmed):
        return turn
    first, last = turn.angles[[0, -1]]
    if turn.is_head:
        unseen = (-turn.angles < first - _SPACING) | (-turn.angles > last + _SPACING)
        views, angles = turn.volume[unseen, :, ::-1], -turn.angles[unseen]
    else:
        views, angles = turn.volume, turn.angles + last - first + _SPACING
    angles = np.concatenate([turn.angles, angles])
    order = np.argsort(angles)
    return turn._replace(volume=np.concatenate([turn.volume, views])[order], angles=angles[order])


def _check_turn(clip: Path, track: Track, least: float) -> None:
    angles = [sighting.yaw for sighting in track.values()]
    # In a long clip, a few stray readings are no turn.
    low, high = np.quantile(angles, (0.01, 0.99), method="nearest")
    if high - low < least:
        raise InputError(f"{clip}: no turn; film the subject turning from one side to the other")
    if high - low < _SLIGHT_TURN:
        message = "%s: little or no turn (%.0f degrees); a wider one is more reliable"
        logging.getLogger(__name__).info(message, clip, high - low)


def _spaced_frames(track: Track) -> list[int]:
    """The clearest frame in every few degrees, so that a pause counts once."""
    by_clarity = sorted(track, key=lambda i: track[i].confidence ** 4 * track[i].crop.side)
    chosen = {round(track[index].yaw / _SPACING): index for index in by_clarity}
    return [chosen[step] for step in sorted(chosen) if abs(step) * _SPACING <= _MOST_DEGREES]


def _cut_views(clip: Path, crops: Mapping[int, Crop], size: int) -> UInt8[np.ndarray, "t s s 3"]:
    """The crops of the numbered frames, in the mapping's order."""
    frames = zip(range(max(crops) + 1), working_frames(clip), strict=False)
    views = {index: cut(pixels, crops[index], size) for index, pixels in frames if index in crops}
    return np.stack([views[index] for index in crops])
