"""Pictures as arrays: upright, in RGB order, with alpha last."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from jaxtoon.errors import InputError

Pixels = NDArray[Any]
"""(height, width, channels), uint8 or uint16: grey, grey and alpha, RGB, or RGBA."""


class Photo(NamedTuple):
    """A photo at its own depth, with its ICC profile and no other metadata."""

    pixels: Pixels
    profile: bytes | None = None


def as_pixels(image: Any) -> Pixels:
    """An array, or a Pillow image, as `Pixels`. Floats are taken as 0 to 1 and become uint8."""
    pixels = np.atleast_3d(np.asarray(image))
    if pixels.dtype.kind == "f":
        pixels = np.rint(np.clip(pixels, 0, 1) * 255).astype(np.uint8)
    known = pixels.dtype in (np.uint8, np.uint16) and pixels.ndim == 3 and pixels.shape[2] <= 4
    if not (known and pixels.size):
        found = f"{pixels.dtype} {np.shape(image)}"
        raise InputError(f"image: must be (height, width, 1 to 4) uint8, uint16 or float: {found}")
    return pixels


def as_rgb(pixels: Pixels) -> Pixels:
    """Three 8-bit channels, without alpha. No copy is made if they are that already."""
    colours = pixels[..., :3] if pixels.shape[2] > 2 else np.repeat(pixels[..., :1], 3, axis=2)
    return np.ascontiguousarray(eight_bit(colours))


def eight_bit(pixels: Pixels) -> Pixels:
    if pixels.dtype == np.uint8:
        return pixels
    return np.atleast_3d(cv2.convertScaleAbs(pixels, alpha=1 / 257))


def on_white(pixels: Pixels) -> Pixels:
    """8-bit pixels without alpha: what was transparent is white."""
    pixels = eight_bit(pixels)
    if pixels.shape[2] % 2:
        return pixels
    ink = (255 - pixels[..., :-1]).astype(np.uint16) * pixels[..., -1:]
    return np.asarray(255 - (ink + 127) // 255, np.uint8)


def resize(image: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """A new array of this height and width: averaged if it shrinks, else bicubic."""
    method = cv2.INTER_AREA if shape[0] < image.shape[0] else cv2.INTER_CUBIC
    resized = cv2.resize(image, (shape[1], shape[0]), interpolation=method)
    return resized.reshape(*shape[:2], *image.shape[2:])


def orient(pixels: Pixels, orientation: int) -> Pixels:
    """Apply one of EXIF's eight orientations."""
    turned = pixels
    if orientation in (5, 6, 7, 8):
        turned = cv2.transpose(turned)
    flip = {2: 1, 6: 1, 3: -1, 7: -1, 4: 0, 8: 0}.get(orientation)
    if flip is not None:
        turned = cv2.flip(turned, flip)
    return np.atleast_3d(turned)
