"""The style `sketch`."""

import functools
import math
from collections.abc import Sequence

import cv2
import numpy as np

from jaxtoon.media.pixels import Pixels
from jaxtoon.pictures import drawing
from jaxtoon.pictures.drawing import Guide, Plane, as_layer, blur, mean_over, ramp
from jaxtoon.pictures.outlines import Outline

_LINE_WIDTH, _FACE_LINE_WIDTH = 0.8, 0.2  # in pixels of the drawing, and in a face's units
_THINNEST = 0.65  # pixels
_FAINTEST = 0.03  # the depth of valleys below which a picture's contrast is raised no further
_PRESSURE, _BLACKEST = 2.5, 0.12
_STROKE, _GRAIN_SIZE = 15, 400  # pixels


def sketch(image: Pixels, *, faces: Sequence[Outline] = (), quick: bool = False) -> Pixels:
    """Pencil lines on white, with hatched shadows."""
    pressed = np.maximum(np.linspace(0, 1, 256) - 0.05, 0)
    ink = _BLACKEST + (1 - _BLACKEST) * np.exp(-_PRESSURE * pressed)
    return drawing.draw(drawing.Artist(_scene, _face, as_layer(ink)), image, faces, quick=quick)


def _scene(image: Pixels, boldness: float) -> Pixels:
    grey = _grey(image)
    height, width = grey.shape
    tiles = (math.ceil(height / _GRAIN_SIZE), math.ceil(width / _GRAIN_SIZE))
    grain = np.tile(_grain(), tiles)[:height, :width]
    return _layers(_shadow(grey), grain, 0.85 * _lines(image, grey, boldness * _LINE_WIDTH))


def _face(image: Pixels, guide: Guide) -> Pixels:
    """Features are shaded by how much darker they are than the skin, whatever its tone."""
    grey = _grey(image)
    plain = guide.plain * (1 - guide.nose)
    relative = grey / np.float32(mean_over(grey, plain) + 1)
    features = np.maximum(guide.eyes, 0.7 * np.maximum(guide.brows, guide.lips))
    face = np.minimum(guide.skin + guide.eyes + guide.brows + guide.lips, 1)
    shadow = _shadow(grey) + 0.08 * face * ramp(relative, 1.05, 0.55)
    shadow += 0.45 * features * ramp(relative, 1.0, 0.15)
    teeth = guide.mouth * ramp(blur(relative, guide.unit / 2), 0.6, 0.95)
    lines = _lines(image, grey, _FACE_LINE_WIDTH * guide.unit)
    lines *= (1 - 0.4 * plain) * (1 + 0.4 * guide.edge) * (1 - 0.8 * teeth)
    grain = cv2.resize(_grain(), grey.shape) * (1 - features) * (1 - 0.4 * face)
    return _layers(np.asarray(shadow * (1 - teeth), np.float32), grain, lines)


def _grey(image: Pixels) -> Pixels:
    return cv2.bilateralFilter(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 5, 12, 2)


def _shadow(grey: Pixels) -> Plane:
    return np.asarray(0.42 * (1 - blur(grey, 1.2) / 255) ** 1.7, np.float32)


def _lines(image: Pixels, grey: Pixels, width: float) -> Plane:
    """Valleys, relative to those nearby, so that soft faces and white hair get lines too.

    Blue counts most among the wide ones: in it, pale skin differs from a pale wall.
    """
    width = max(width, _THINNEST)
    depth = drawing.valleys(grey, width) + 0.2 * drawing.valleys(image[..., 2], 2.4 * width)
    depth = drawing.along_edges(depth, grey, 2.4 * width)
    usual = blur(np.abs(depth), 14 * width)
    return np.asarray(depth / (3 * usual + _FAINTEST), np.float32)


@functools.cache
def _grain() -> Plane:
    """Diagonal strokes of unit variance, which tile."""
    noise = np.random.default_rng(0).standard_normal((_GRAIN_SIZE,) * 2, np.float32)
    strokes = np.sum([np.roll(noise, (-step, step), (0, 1)) for step in range(_STROKE)], axis=0)
    return np.asarray(strokes / math.sqrt(_STROKE), np.float32)


def _layers(shadow: Plane, grain: Plane, lines: Plane) -> Pixels:
    paper = as_layer(1 - shadow * (1 + 0.26 * grain))
    return cv2.merge([paper, paper, paper, as_layer(lines)])
