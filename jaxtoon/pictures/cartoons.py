"""The style `cartoon`."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from jaxtoon.media.pixels import Pixels
from jaxtoon.pictures import drawing
from jaxtoon.pictures.drawing import Guide, Plane, as_layer, blur, mean_over, mix, ramp
from jaxtoon.pictures.outlines import Outline

_LINE_WIDTH, _FACE_LINE_WIDTH = 1.1, 0.3  # in pixels of the drawing, and in a face's units
_THINNEST = 0.75  # pixels
_PASSES = 3  # of smoothing; a quick drawing is smaller, and has less texture to lose
_FULL_LINE = 0.065  # the depth of a valley that fills the last layer
_USUAL_LINES = 0.3  # every face is drawn toward this mean, so soft and harsh ones get like ink
_TONES, _TONE_PULL, _LIFT, _SATURATION = 7, 0.7, 0.82, 1.2
# Skin is painted in tones relative to its own mean: where each begins, and what it adds.
_SKIN_BASE, _SKIN_STEPS, _STEP_WIDTH = 0.58, ((0.62, 0.24), (0.88, 0.22), (1.22, 0.17)), 0.014
_OWN_LIGHT, _OWN_HUE = 0.18, 0.35  # the shares of the photo that stay in painted skin
_LEVELS = np.arange(256, dtype=np.float32)
_INK = as_layer(1 - 0.84 * ramp(_LEVELS / 255, 0.17, 0.5))


def cartoon(image: Pixels, *, faces: Sequence[Outline] = (), quick: bool = False) -> Pixels:
    """Flat, bright colours in a few tones, with ink outlines."""
    artist = drawing.Artist(partial(_scene, passes=_PASSES - 1 if quick else _PASSES), _face, _INK)
    return drawing.draw(artist, image, faces, quick=quick)


def _scene(image: Pixels, boldness: float, passes: int) -> Pixels:
    colours = cv2.resize(_painted(_flat(image, passes), _TONE_PULL), image.shape[1::-1])
    width = max(_THINNEST, boldness * _LINE_WIDTH)
    return _layers(colours, _lines(image, width) * (_LINE_WIDTH / width) ** 0.8)  # thin is faint


def _face(image: Pixels, guide: Guide) -> Pixels:
    """Skin is evened out, while eyes, brows and mouth keep their own detail."""
    size, small = image.shape[1::-1], _flat(image)
    flat, around = (cv2.resize(each, size) for each in (small, _painted(small, _TONE_PULL)))
    usual = cv2.mean(flat, (guide.plain > 0.5).view(np.uint8))[:3]
    skin = _skin(flat, usual, guide)
    features = np.maximum(np.maximum(guide.eyes, guide.lips), 0.6 * (guide.brows + guide.nose))
    own = mix(_even_skin(flat, usual, skin, guide.unit), _crisp(image, guide.unit), features)
    colours = mix(around, _painted(own, 0.0), np.minimum(skin + features, 1))
    teeth = guide.mouth * cv2.LUT(flat[..., 0], ramp(_LEVELS / (usual[0] + 1), 0.55, 0.85))
    lines = _lines(image, max(_THINNEST, _FACE_LINE_WIDTH * guide.unit))
    return _layers(colours, lines * _inkiness(np.abs(lines), guide) * (1 - teeth))


def _inkiness(depths: Plane, guide: Guide) -> Plane:
    """Plain skin takes only deep lines, and eyes too little ink to close them.

    A nose has its own contrast: it must neither vanish in flat light nor grow a moustache in hard.
    """
    face, nose = (
        _USUAL_LINES / (mean_over(depths, part) + 0.03) for part in (guide.skin, guide.nose)
    )
    less = 0.58 * guide.plain + 0.55 * guide.eyes + 0.4 * guide.brows + 0.15 * guide.lips
    gain = 0.85 * face**0.7 * (1 + 0.3 * guide.edge - np.minimum(less, 0.7))
    return np.asarray(gain + guide.nose * (0.9 * nose - gain), np.float32)


def _flat(image: Pixels, passes: int = _PASSES) -> Pixels:
    """YCrCb at half the size, without texture."""
    small = cv2.cvtColor(cv2.pyrDown(image), cv2.COLOR_RGB2YCrCb)
    for _ in range(passes):
        small = cv2.bilateralFilter(small, 5, 26, 5)
    return small


def _skin(flat: Pixels, usual: Sequence[float], guide: Guide) -> Plane:
    """Where the face has its `usual` colour, and so is no hair or spectacle frame."""
    light, red, blue = cv2.split(flat)
    off_hue = cv2.add(
        cv2.convertScaleAbs(red, beta=-usual[1]), cv2.convertScaleAbs(blue, beta=-usual[2])
    )
    bright = cv2.LUT(light, ramp(_LEVELS / (usual[0] + 1), 0.4, 0.65))
    return np.asarray(guide.skin * bright * cv2.LUT(off_hue, ramp(_LEVELS, 34, 18)), np.float32)


def _even_skin(flat: Pixels, usual: Sequence[float], skin: Plane, unit: float) -> Pixels:
    """YCrCb in about one hue and a few tones, whose borders are smooth."""
    tone, weights = usual[0] + 1, skin + np.float32(0.02)
    smooth = blur(flat[..., 0] * weights, 1.1 * unit) / blur(weights, 1.1 * unit)
    relative = _LEVELS / 128
    steps = (rise * ramp(relative - at, -_STEP_WIDTH, _STEP_WIDTH) for at, rise in _SKIN_STEPS)
    tones = as_layer(tone / 255 * (_SKIN_BASE + np.sum([*steps], axis=0)))
    stepped = cv2.LUT(cv2.convertScaleAbs(smooth, alpha=128 / tone), tones)
    light, *hues = cv2.split(flat)
    light = cv2.addWeighted(light, _OWN_LIGHT, stepped, 1 - _OWN_LIGHT, 0)
    evened = [
        cv2.convertScaleAbs(hue, alpha=_OWN_HUE, beta=(1 - _OWN_HUE) * mean)
        for hue, mean in zip(hues, usual[1:], strict=True)
    ]
    return cv2.merge([light, *evened])


def _crisp(image: Pixels, unit: float) -> Pixels:
    """YCrCb with more local contrast."""
    colours = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
    light = cv2.extractChannel(colours, 0)
    bolder = cv2.addWeighted(light, 1.45, blur(light, 1.5 * unit), -0.45, 4, dtype=cv2.CV_8U)
    return cv2.insertChannel(bolder, colours, 0)


def _painted(colours: Pixels, pull: float) -> Pixels:
    """YCrCb to RGB: lighter, more saturated, and drawn toward a few tones by the share `pull`."""
    lifted = _TONES * (_LEVELS / 255) ** _LIFT
    stepped = lifted // 1 + ramp(lifted % 1, 0.3, 0.7)
    light = 255 / _TONES * (pull * stepped + (1 - pull) * lifted)
    chroma = 128 + _SATURATION * (_LEVELS - 128)
    table = np.dstack([light, chroma, chroma]).clip(0, 255).round().astype(np.uint8)
    return cv2.cvtColor(cv2.LUT(colours, table), cv2.COLOR_YCrCb2RGB)


def _lines(image: Pixels, width: float) -> Plane:
    grey = cv2.bilateralFilter(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 3, 25, 3)
    lines = drawing.along_edges(drawing.valleys(grey, width), grey, 2.2 * width)
    return lines / np.float32(_FULL_LINE)


def _layers(colours: Pixels, lines: Plane) -> Pixels:
    return cv2.insertChannel(as_layer(lines), cv2.cvtColor(colours, cv2.COLOR_RGB2RGBA), 3)
