"""Colour tags, as ITU-T H.273 numbers them, and what is done where they cannot be kept."""

import functools
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

BT709, BT601, YCGCO = 1, 6, 8  # matrices; the first also names sRGB's primaries
LIMITED_RANGE = 1
SRGB_CURVE, PQ, HLG = 13, 16, 18
HDR_CURVES = (PQ, HLG)
# The x and y of red, green and blue: BT.709, BT.2020 and Display P3. All have D65 for white.
PRIMARIES = {
    BT709: ((0.64, 0.33), (0.3, 0.6), (0.15, 0.06)),
    9: ((0.708, 0.292), (0.17, 0.797), (0.131, 0.046)),
    12: ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06)),
}
_D65 = (0.3127, 0.329)
_PQ_WHITE, _HLG_WHITE = 100, 203  # nits that become 1: a standard screen's, and BT.2408's for HLG
_KNEE = 0.5  # light above this is compressed, so that no highlight is cut off
_LEVELS = 65536


class Colours(NamedTuple):
    """FFmpeg's colour tags. The default is for sRGB pixels."""

    colorspace: int = BT709
    color_range: int = LIMITED_RANGE
    color_primaries: int = BT709
    color_trc: int = SRGB_CURVE


def tone_map(pixels: NDArray[Any], primaries: int, curve: int) -> NDArray[np.uint8]:
    """16-bit RGB with one of the `HDR_CURVES`, as 8-bit sRGB. Highlights keep their hue."""
    to_srgb = np.linalg.solve(_to_xyz(BT709), _to_xyz(primaries if primaries in PRIMARIES else 9))
    light = np.maximum(cv2.transform(_light_of_levels(curve)[pixels], to_srgb), 0)
    peak = np.maximum(functools.reduce(np.maximum, cv2.split(light)), _KNEE)
    light *= ((1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)) / peak)[..., None]
    return np.asarray(_srgb_of_light()[(light * (_LEVELS - 1)).astype(np.uint16)])


def icc_profile(primaries: int) -> bytes:
    """A profile with one of the `PRIMARIES` and sRGB's curve, as Display P3 has."""
    import imagecodecs

    signal = np.linspace(0, 1, 1024)
    light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return imagecodecs.cms_profile(
        "rgb",
        whitepoint=(*_D65, 1),
        primaries=[value for xy in PRIMARIES[primaries] for value in (*xy, 1)],
        transferfunction=np.rint(light * (_LEVELS - 1)).astype(np.uint16),
    )


def _to_xyz(primaries: int) -> NDArray[np.float64]:
    *colours, white = ([x / y, 1, (1 - x - y) / y] for x, y in (*PRIMARIES[primaries], _D65))
    return np.asarray(np.transpose(colours) * np.linalg.solve(np.transpose(colours), white))


@functools.cache
def _light_of_levels(curve: int) -> NDArray[np.float32]:
    """The curves of BT.2100, with its constants; HLG as on a screen of 1,000 nits."""
    signal = np.linspace(0, 1, _LEVELS)
    if curve == PQ:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        return np.asarray(10_000 * ratio ** (1 / 0.1593017578125) / _PQ_WHITE, np.float32)
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return np.asarray(1000 * scene**1.2 / _HLG_WHITE, np.float32)


@functools.cache
def _srgb_of_light() -> NDArray[np.uint8]:
    light = np.linspace(0, 1, _LEVELS)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray(np.rint(255 * signal), np.uint8)
