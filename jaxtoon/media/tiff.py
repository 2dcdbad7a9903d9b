"""TIFF of more than 8 bits, which Pillow cuts short, misreads or cannot open."""

import io
import logging
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from jaxtoon.errors import FileError

_WHITE = 65535
_COLOUR_CHANNELS = {PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3}
_FLOAT_RANGE, _STRAY_SHARE = (-0.05, 1.05), 0.05  # of samples, which may lie outside it

# Our own message names a damaged file, so tifffile's need not reach a terminal as well.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@contextmanager
def open_tiff(path: Path) -> Iterator[tifffile.TiffFile]:
    """A damaged file raises `ValueError`, as tifffile's own error has not always been one."""
    try:
        with tifffile.TiffFile(path, is_ome=False) as file:  # OME can name other files to read
            yield file
    except tifffile.TiffFileError as error:
        raise ValueError(error) from None


def is_deep(page: Any) -> bool:
    """Whether this is a grey or RGB picture of more than 8 bits."""
    bits = page.bitspersample
    return isinstance(bits, int) and bits > 8 and page.photometric in _COLOUR_CHANNELS


def deep_pixels(page: Any, path: Path) -> NDArray[np.uint16]:
    """(height, width, channels), with black at 0 and with straight alpha, if there is any."""
    ends = map(operator.add, page.dataoffsets, page.databytecounts)
    if max(ends, default=0) > page.parent.filehandle.size:  # tifffile would pad it with black
        raise ValueError("the file is truncated")
    planes = page.asarray(squeeze=False)[:, 0]  # planes, height, width, samples: one count is 1
    samples = np.moveaxis(planes, 0, -1).reshape(*planes.shape[1:3], -1)
    colours = _COLOUR_CHANNELS[page.photometric]
    extra = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNASSALPHA
    kept = colours + (extra != EXTRASAMPLE.UNSPECIFIED)
    pixels = np.ascontiguousarray(_sixteen_bits(samples[..., :kept], page.bitspersample, path))
    if extra == EXTRASAMPLE.ASSOCALPHA:
        opacity = np.maximum(pixels[..., -1:], 1) / np.float32(_WHITE)
        pixels[..., :-1] = np.minimum(np.rint(pixels[..., :-1] / opacity), _WHITE)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels[..., 0] = _WHITE - pixels[..., 0]
    return pixels


def encode_tiff(pixels: NDArray[np.uint16], profile: bytes | None) -> bytes:
    encoded, channels = io.BytesIO(), pixels.shape[2]
    tifffile.imwrite(
        encoded,
        pixels[..., 0] if channels == 1 else pixels,
        photometric="rgb" if channels > 2 else "minisblack",
        extrasamples=None if channels % 2 else [EXTRASAMPLE.UNASSALPHA],
        iccprofile=profile,
        compression="lzw",
        predictor=True,
        metadata=None,
    )
    return encoded.getvalue()


def _sixteen_bits(samples: NDArray[Any], bits: int, path: Path) -> NDArray[np.uint16]:
    if samples.dtype.kind == "f":
        low, high = _FLOAT_RANGE
        if np.mean((low <= samples) & (samples <= high)) < 1 - _STRAY_SHARE:
            raise FileError(path, "its float samples do not lie between 0 and 1")
        samples = np.rint(np.nan_to_num(samples).clip(0, 1).astype(np.float32) * _WHITE)
    elif bits < 16:
        samples = np.rint(samples * np.float32(_WHITE / (2**bits - 1)))
    elif samples.dtype == np.uint32 and samples.max() > _WHITE:
        samples = samples >> 16
    elif samples.dtype != np.uint16:
        samples = samples.astype(np.int64).clip(0, _WHITE)
    return samples.astype(np.uint16, copy=False)
