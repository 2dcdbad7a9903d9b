"""From pixels to the bytes of a photo's file."""

import io
from typing import Any

import numpy as np
from PIL import Image

from jaxtoon.media.jpeg import encode_jpeg
from jaxtoon.media.pixels import Pixels, eight_bit
from jaxtoon.media.png import encode_png

QUALITY = 95
_PNG_LEVEL = 3  # of zlib's 9; higher ones take much longer and save little


def encode_photo(pixels: Pixels, kind: str, profile: bytes | None) -> bytes:
    """`kind` is the format, as Pillow names it."""
    if kind == "JPEG":
        return encode_jpeg(pixels, QUALITY, profile)
    if pixels.dtype == np.uint16 and kind == "TIFF":
        from jaxtoon.media.tiff import encode_tiff

        return encode_tiff(pixels, profile)
    if pixels.dtype == np.uint16 and kind == "PNG":
        return encode_png(pixels, profile, _PNG_LEVEL)
    return _encode_with_pillow(pixels, kind, profile)


def _encode_with_pillow(pixels: Pixels, kind: str, profile: bytes | None) -> bytes:
    options: dict[str, Any] = {
        "PNG": {"compress_level": _PNG_LEVEL},
        "TIFF": {"compression": "tiff_lzw"},
    }
    pixels = eight_bit(pixels)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    encoded = io.BytesIO()
    image.save(encoded, kind, icc_profile=profile, **options.get(kind, {"quality": QUALITY}))
    return encoded.getvalue()
