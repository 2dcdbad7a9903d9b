"""Picking one level sweep out of a track in which the head may also nod, pause and come back."""

import itertools
import math
from typing import NamedTuple

import cv2
import numpy as np

from cyclo.capture.tracking import Sighting, Track
from cyclo.capture.turns import share_shown, spaced_frames
from cyclo.core.poses import POSE_STEP
from cyclo.heads.locators import FACE
from jaxtoon.faces import Crop
from jaxtoon.faces.mesh import SURE, read_mesh

_MOST_LOOKS = 300  # frames, beside those that strips are made from
_MESH_VIEW = Crop((FACE - 1) / 2, 0.56 * FACE, 1.05 * FACE)  # within a sighting's face
_MESH_YAWS = (30, 50)  # degrees between which the mesh's yaw gives way to the locator's
_ROLL_PER_PITCH = 0.6  # seen from the side, a nod is a roll
# Each of these costs a view 1: degrees off level and off its pose, and its log size and sharpness.
_PITCH, _OFF_POSE, _SMALLER, _BLURRIER = 6.0, 6.0, 0.15, 0.3
_CUT_OFF, _DRAWN = 0.1, 0.9  # so does this share beyond the frame, of a square of so many faces
_JUMP = 0.5  # the cost of going from one view to the next, for each e-fold of the frames between
_MOST_RESIZED = 1.2
_STRAY = 12  # degrees further off level than the rest, at which a view is left out


class View(NamedTuple):
    """A frame's head. In degrees, `yaw` looks to the picture's right, and `pitch` down."""

    frame: int
    crop: Crop
    yaw: float
    pitch: float


def level_sweep(track: Track) -> list[View]:
    """A view for each pose that the head passes, in order of yaw: level, sharp and near in time."""
    views = _posed_views(track)
    tilts = _tilts(views)
    yaws = np.array([view.yaw for view in views])
    poses = np.rint(yaws / POSE_STEP)
    costs = (tilts / _PITCH) ** 2 + ((yaws - poses * POSE_STEP) / _OFF_POSE) ** 2
    costs += [_flaws(track[view.frame]) for view in views]
    choices = [np.flatnonzero(poses == pose) for pose in np.unique(poses)]
    chosen = _cheapest_way(choices, costs, np.array([view.frame for view in views]))
    usual = np.median(tilts[chosen])
    return [views[i] for i in chosen if tilts[i] < usual + _STRAY or poses[i] == 0]


def _posed_views(track: Track) -> list[View]:
    """Where the mesh does not hold, pitch and size come from the nearest frames where it does.

    If it mostly holds, a frame in which it should and does not is left out: a hand is in the way.
    """
    frames = sorted({*list(track)[:: 1 + len(track) // _MOST_LOOKS], *spaced_frames(track)})
    yaws, pitches = np.array([_pose(track[frame]) for frame in frames]).T
    sides, held = np.array([track[frame].crop.side for frame in frames]), np.isfinite(pitches)
    if held.any():
        known = np.compress(held, frames)
        pitches, near = (np.interp(frames, known, values[held]) for values in (pitches, sides))
        sides = near.clip(sides / _MOST_RESIZED, sides * _MOST_RESIZED)
    poses = zip(frames, sides.tolist(), yaws.tolist(), np.nan_to_num(pitches).tolist(), strict=True)
    views = [View(i, track[i].crop._replace(side=side), *pose) for i, side, *pose in poses]
    hidden = ~held & (np.abs(yaws) < _MESH_YAWS[1])
    return views if hidden.sum() >= held.sum() else list(itertools.compress(views, ~hidden))


def _pose(sighting: Sighting) -> tuple[float, float]:
    """Yaw, and the pitch or NaN."""
    assert sighting.face is not None
    trust = float(np.interp(abs(sighting.yaw), _MESH_YAWS, (1, 0)))
    if not trust or (mesh := read_mesh(sighting.face, _MESH_VIEW)).score < SURE:
        return sighting.yaw, math.nan
    return sighting.yaw + trust * (math.degrees(mesh.yaw) - sighting.yaw), math.degrees(mesh.pitch)


def _tilts(views: list[View]) -> np.ndarray:
    """Degrees off the head's usual level. Toward a profile it is read from the roll."""
    yaws, pitches, rolls = np.array([(v.yaw, v.pitch, math.degrees(v.crop.roll)) for v in views]).T
    aside = np.interp(np.abs(yaws), _MESH_YAWS, (0, 1))
    parts = np.sign(yaws) * (aside > 0.5)  # the front, and each side
    rolled = np.abs(rolls - [np.median(rolls[parts == part]) for part in parts]) / _ROLL_PER_PITCH
    nodded = np.abs(pitches - np.clip(np.median(pitches), -_STRAY, _STRAY))
    return np.asarray(aside * rolled + (1 - aside / 2) * nodded)


def _flaws(sighting: Sighting) -> float:
    assert sighting.face is not None
    grey = cv2.cvtColor(sighting.face, cv2.COLOR_RGB2GRAY).astype(np.float32)
    sharpness = (cv2.Laplacian(grey, -1).std() + 1) / (grey.std() + 1)
    small = -math.log(sighting.crop.side) / _SMALLER
    missing = (1 - share_shown(sighting, _DRAWN)) / _CUT_OFF
    return small + missing - math.log(sharpness) / _BLURRIER - 4 * math.log(sighting.confidence)


def _cheapest_way(choices: list[np.ndarray], costs: np.ndarray, frames: np.ndarray) -> list[int]:
    """One index from each of `choices`, by dynamic programming."""
    ways, totals = [[index] for index in choices[0].tolist()], costs[choices[0]]
    for choice in choices[1:]:
        apart = np.abs(frames[choice, None] - frames[[way[-1] for way in ways]])
        steps = totals + _JUMP * np.log1p(apart)
        ways = [[*ways[k], i] for i, k in zip(choice.tolist(), steps.argmin(axis=1), strict=True)]
        totals = steps.min(axis=1) + costs[choice]
    return ways[int(totals.argmin())]
