"""JPEG straight to and from arrays, which takes 40% less time than through Pillow."""

import re
import struct

import numpy as np
import simplejpeg
from numpy.typing import NDArray

_END = b"\xff\xd9"
_JFIF_BYTES = 20  # the start marker and the JFIF header, which come first
_PROFILE_PART = 65_519  # the bytes of an ICC profile that one segment holds
_BLOCK = 64  # coefficients
_MARKER = re.compile(rb"\xff([^\0\xd0-\xd7\xff])")  # restart markers lie within a scan
_SCAN = b"\xda"
# libjpeg tells its faults apart only by their wording. After the first three it makes pixels up.
_LOST_DATA = ("premature end of data", "bad Huffman code", "instead of RST")
_SPARE_BYTES_AT_END = "extraneous bytes before marker 0xd9"


def decode_jpeg(data: bytes, mode: str) -> NDArray[np.uint8] | None:
    """The pixels in Pillow's `mode`, or None for a file that is irregular but may be whole.

    Lost pixels raise `ValueError`. The end marker may be missing, as where a phone has put a
    video after the photo.
    """
    pixels = _decode(data, mode)
    if pixels is None and (end := _end_of_pixels(data, len(mode))):
        pixels = _decode(data[:end] + _END, mode)
    return ~pixels if pixels is not None and mode == "CMYK" else pixels  # Adobe inverts its inks


def encode_jpeg(pixels: NDArray[np.uint8], quality: int, profile: bytes | None) -> bytes:
    """Grey or RGB pixels, with a profile of any length."""
    space, sampling = ("GRAY", "Gray") if pixels.shape[2] == 1 else ("RGB", "420")
    encoded: bytes = simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality, space, sampling)
    profile = profile or b""
    parts = [profile[at : at + _PROFILE_PART] for at in range(0, len(profile), _PROFILE_PART)]
    bodies = [b"ICC_PROFILE\0%c%c%b" % (n, len(parts), part) for n, part in enumerate(parts, 1)]
    segments = [b"\xff\xe2" + struct.pack(">H", len(body) + 2) + body for body in bodies]
    return b"".join([encoded[:_JFIF_BYTES], *segments, encoded[_JFIF_BYTES:]])


def _decode(data: bytes, mode: str, *, strict: bool = True) -> NDArray[np.uint8] | None:
    try:
        return np.asarray(
            simplejpeg.decode_jpeg(data, "GRAY" if mode == "L" else mode, strict=strict)
        )
    except ValueError as error:
        if any(sign in str(error) for sign in _LOST_DATA):
            raise
        spare = strict and _SPARE_BYTES_AT_END in str(error)
    return _decode(data, mode, strict=False) if spare else None


def _end_of_pixels(data: bytes, channels: int) -> int | None:
    """Where the scan ends that gives the last bit of the last coefficient, if there is one."""
    missing, at = _BLOCK * channels, len(_END)
    while marker := _MARKER.search(data, at):
        if missing <= 0:
            return marker.start()
        at = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        if marker[1] == _SCAN and marker.end() + 3 < at <= len(data):
            count, (first, last, bits) = data[marker.end() + 2], data[at - 3 : at]
            missing -= 0 if bits & 0xF else count * (last - first + 1)
    return len(data) if missing <= 0 else None
