"""Checking sequences of strips, and the few padded shapes that compiled code is shared between."""

import itertools
import math
from functools import cache

import jax
import numpy as np
from jax.typing import ArrayLike
from numpy.typing import DTypeLike

from cyclo.core.costs import NARROW, TILE
from jaxtoon.errors import InputError

Strips = np.ndarray | jax.Array  # a JAX array only while it is being traced

LANES = 16  # floats in the widest vector register
_ALIGNMENT = 64  # bytes; JAX uses host memory that is aligned so without copying it
_LARGEST = 1e15  # keeps sums of squares finite in float32


def as_strips(sequence: ArrayLike, name: str) -> Strips:
    """(strips, values) of uint8 or float32. A flat sequence has one value in each strip."""
    strips: Strips = sequence if isinstance(sequence, jax.core.Tracer) else np.asarray(sequence)
    if strips.ndim not in (1, 2) or not strips.size:
        raise InputError(f"{name}: shape {strips.shape} is not that of one or more rows of strips")
    strips = strips[:, None] if strips.ndim == 1 else strips
    if strips.dtype == np.uint8:
        return strips
    if strips.dtype.kind in "cOSUMm":
        raise InputError(f"{name}: strips of {strips.dtype} are not real numbers")
    if isinstance(strips, np.ndarray) and not float(np.abs(strips).max()) <= _LARGEST:
        raise InputError(f"{name}: a value is NaN, infinite or beyond {_LARGEST:g}")
    return strips.astype(np.float32, copy=False)


def check_values(name: str, values: int, expected: int) -> None:
    if values != expected:
        raise InputError(f"{name}: strips have {values} values, not {expected} as the others do")


@cache
def bucket(length: int) -> int:
    """The padded length: multiples of 16 that double in three steps, or one tile for one strip."""
    if length == 1:
        return TILE
    sizes = (LANES * round(2 ** (step / 3)) for step in itertools.count())
    return next(size for size in sizes if size >= length)


def power_of_two(count: int) -> int:
    """The least that is not below `count`."""
    return 1 << (count - 1).bit_length()


def padded_values(values: int) -> int:
    """Whole vector registers of them. The zeros that fill them add nothing to any norm."""
    return values if values <= NARROW else values + -values % LANES


def padded(strips: Strips, length: int) -> Strips:
    shape = length, padded_values(strips.shape[1])
    if not isinstance(strips, np.ndarray):
        return jax.numpy.pad(strips, ((0, length - len(strips)), (0, shape[1] - strips.shape[1])))
    filled = np.zeros(shape, strips.dtype)
    filled[: len(strips), : strips.shape[1]] = strips
    return filled


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)
