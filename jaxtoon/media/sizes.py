"""The size that a user asks of an output."""

import re

import numpy as np

from jaxtoon.errors import InputError
from jaxtoon.media.pixels import Pixels, resize

MAX_SIDE = 8192

Size = int | tuple[int, int]
"""The longer side in pixels, or the width and the height."""


def parse_size(size: Size | str | None) -> Size | None:
    """Check a size, which may also be written as "512" or "1280x720"."""
    if size is None:
        return None
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    found = re.fullmatch(r"(\d{1,9})(?:x(\d{1,9}))?", text.lower())
    sides = [int(side) for side in found.groups() if side] if found else []
    if not sides or not all(0 < side <= MAX_SIDE for side in sides):
        raise InputError(f"size: must be SIDE or WIDTHxHEIGHT, from 1 to {MAX_SIDE}, not {text}")
    return sides[0] if len(sides) == 1 else (sides[0], sides[1])


def fitting_shape(shape: tuple[int, ...], size: Size) -> tuple[int, int]:
    """The largest height and width within `size` that have the proportions of `shape`."""
    width, height = size if isinstance(size, tuple) else (size, size)
    scale = min(height / shape[0], width / shape[1])
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def square_side(size: Size) -> int:
    """The side of the largest square within `size`."""
    return fitting_shape((1, 1), size)[0]


def at_size(pixels: Pixels, size: Size | None) -> Pixels:
    """The picture at this size, never stretched: bars fill what other proportions leave."""
    if size is None:
        return pixels
    shape = fitting_shape(pixels.shape, size)
    if shape != pixels.shape[:2]:
        pixels = resize(pixels, shape)
    if not isinstance(size, tuple) or shape == size[::-1]:
        return pixels
    rows, columns = size[1] - shape[0], size[0] - shape[1]
    bars = [(spare // 2, spare - spare // 2) for spare in (rows, columns, 0)]
    return np.pad(pixels, bars)
