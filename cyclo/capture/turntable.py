"""Following an object that turns in place before a still camera."""

from pathlib import Path

import cv2
import numpy as np

from cyclo.capture.frames import working_frames
from cyclo.capture.settling import cut_face
from cyclo.capture.tracking import Sighting, Track
from jaxtoon.errors import FileError
from jaxtoon.faces import Crop, cut

_CHANGED = 20  # levels by which a pixel differs from the first frame's when something has moved
_STIRRED = 2  # and, on average over its neighbours, from the frame before
_VIEW = 128  # pixels
_EDGE = 0.15  # of the most flow in any column; the object ends where there is less
_NEAREST = 0.85  # the quantile of the flow that is taken for the near side's


def track_object(clip: Path) -> tuple[Track, float]:
    """The track, and the object's radius as a share of its crop.

    One square holds all that changes, which may be far more than the object: its stand, a shadow,
    a hand. So its width and its angles come from the optical flow.
    """
    x, y, width, height = _moving_box(clip)
    crop = Crop(x + (width - 1) / 2, y + (height - 1) / 2, max(width, height))
    faces, shifts, swept = [], [0.0], np.zeros(_VIEW)
    before, flow = None, cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    for pixels in working_frames(clip):
        faces.append(cut_face(pixels, crop))
        view = cv2.cvtColor(cut(pixels, crop, _VIEW), cv2.COLOR_RGB2GRAY)
        if before is not None:
            changed = cv2.blur(cv2.absdiff(before, view), (5, 5)) > _STIRRED
            sideways = np.where(changed, flow.calc(before, view, np.empty(0))[..., 0], 0)
            shifts.append(_near_side_shift(sideways[changed]))
            swept += np.abs(sideways.sum(axis=0))
        before = view
    radius = max(int(np.sum(swept > _EDGE * swept.max())), _VIEW // 8) / 2
    angles = np.degrees(np.cumsum(shifts) / radius).tolist()
    track = {i: Sighting(crop, 1.0, angle, face=faces[i]) for i, angle in enumerate(angles)}
    return track, float(radius / _VIEW)


def _near_side_shift(sideways: np.ndarray) -> float:
    """What is nearest the camera slides fastest: by the radius times the angle."""
    if len(sideways) < _VIEW:
        return 0.0
    way = np.sign(np.median(sideways))
    return float(way * np.quantile(way * sideways, _NEAREST))


def _moving_box(clip: Path) -> cv2.typing.Rect:
    frames = (cv2.blur(pixels, (3, 3)) for pixels in working_frames(clip))
    first = next(frames)
    change = np.zeros_like(first)
    for pixels in frames:
        if pixels.shape != first.shape:
            raise FileError(clip, "the frames of a turntable clip must be of one size")
        change = cv2.max(change, cv2.absdiff(pixels, first))
    moved = (change.max(axis=2) > _CHANGED).astype(np.uint8)
    moved = cv2.morphologyEx(moved, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    if not moved.any():
        raise FileError(clip, "no turn; nothing in it moves")
    return cv2.boundingRect(moved)
