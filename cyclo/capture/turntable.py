"""Following an object that turns in place before a still camera."""

import itertools
from pathlib import Path

import cv2
import jax
import numpy as np

from cyclo.capture.frames import working_frames
from cyclo.capture.settling import cut_face
from cyclo.capture.tracking import Sighting, Track
from cyclo.core.volumes import sideways_shift
from jaxtoon.errors import FileError
from jaxtoon.faces import Crop, cut

_CHANGED = 20  # levels by which a pixel differs from the first frame's when something has moved
_VIEW = 96  # pixels
_sideways_shift = jax.jit(sideways_shift)


def track_object(clip: Path) -> tuple[Track, float]:
    """The track, and the object's radius as a share of its crop.

    One square holds all that moves. Angles come from how the middle of it slides.
    """
    x, y, width, height = _moving_box(clip)
    middle = (x + (width - 1) / 2, y + (height - 1) / 2)
    crop = Crop(*middle, max(width, height))
    cuts = ((cut(pixels, crop, _VIEW), cut_face(pixels, crop)) for pixels in working_frames(clip))
    views, faces = zip(*cuts, strict=True)
    shifts = [float(_sideways_shift(*pair)) for pair in itertools.pairwise(views)]
    radius = width / crop.side / 2
    angles = np.degrees(np.cumsum([0, *shifts]) / (radius * _VIEW)).tolist()
    return {i: Sighting(crop, 1.0, angle, face=faces[i]) for i, angle in enumerate(angles)}, radius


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
