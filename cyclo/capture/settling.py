"""Settling a rough crop on a head, with a head model's locator."""

import math
from collections.abc import Sequence

import numpy as np

from cyclo.capture.tracking import Sighting
from cyclo.heads.locators import CONTEXT, FACE, WINDOW
from cyclo.io.heads import HeadModel
from jaxtoon.faces import Crop, cut
from jaxtoon.media.pixels import Pixels, resize

_MOST_STEPS = 5
_LOOK = (12, 12)
_SETTLED = 0.03  # a step this small, as a share of the face's height, is the last


def settle(model: HeadModel, pixels: Pixels, crop: Crop) -> Sighting:
    """Move a rough crop onto the head in it, and turn it so that the head looks level."""
    for _ in range(_MOST_STEPS):
        seen = cut(pixels, widened(crop), WINDOW)
        *step, yaw, confidence = np.asarray(model.locate(seen)).tolist()
        crop = nudge(crop, step)
        if max(map(abs, step)) < _SETTLED:
            break
    look = resize(seen, _LOOK).astype(np.float32)
    look -= look.mean(axis=(0, 1))
    look /= np.linalg.norm(look) + 1
    face = cut_face(pixels, crop)
    return Sighting(crop, confidence, yaw, look=look, face=face, frame=pixels.shape[:2])


def cut_face(pixels: Pixels, crop: Crop) -> Pixels:
    """What strips are made from: the middle of the window, sampled as stored galleries' were."""
    rim = round(FACE * (CONTEXT - 1) / 2)
    return cut(pixels, widened(crop), FACE + 2 * rim)[rim:-rim, rim:-rim].copy()


def widened(crop: Crop) -> Crop:
    """The crop with the rest of its head."""
    return crop._replace(side=crop.side * CONTEXT)


def nudge(crop: Crop, step: Sequence[float]) -> Crop:
    """Apply an offset along the crop's own axes, a log scale and a roll."""
    right, down, growth, roll = step
    cos, sin = crop.side * math.cos(crop.roll), crop.side * math.sin(crop.roll)
    x, y = crop.x + right * cos - down * sin, crop.y + right * sin + down * cos
    return Crop(x, y, crop.side * math.exp(growth), crop.roll + roll)
