"""PNG of 16 bits, which Pillow cuts to 8 where there is colour or alpha."""

import struct
import zlib

import numpy as np
from numpy.typing import NDArray

_HEADER_BYTES = 33  # the signature and the IHDR chunk, which come first


def decode_png(data: bytes) -> NDArray[np.uint16]:
    import imagecodecs

    return np.atleast_3d(imagecodecs.png_decode(data))


def encode_png(pixels: NDArray[np.uint16], profile: bytes | None, level: int) -> bytes:
    import imagecodecs

    encoded = bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=level))
    colours = png_chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(profile)) if profile else b""
    return encoded[:_HEADER_BYTES] + colours + encoded[_HEADER_BYTES:]


def png_chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
