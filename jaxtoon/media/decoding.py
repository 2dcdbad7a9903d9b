"""From an opened photo to its upright pixels and its profile."""

import io
import re
import struct
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from jaxtoon.media.colour import BT709, HDR_CURVES, PRIMARIES, SRGB_CURVE, icc_profile, tone_map
from jaxtoon.media.jpeg import decode_jpeg
from jaxtoon.media.pixels import Photo, Pixels, as_rgb, eight_bit, orient
from jaxtoon.media.png import decode_png

PROFILE_SPACE = slice(16, 20)  # where an ICC profile names its colour space
_quiet = threading.Lock()  # warning filters are shared by all threads


def decode_photo(image: Image.Image, path: Path, head: bytes) -> Photo:
    """`head` is the start of the file."""
    profile = image.info.get("icc_profile") or None
    pixels = _decode(image, path)
    if image.mode == "CMYK":
        pixels, profile = _cmyk_to_srgb(pixels, profile), None
    photo = Photo(orient(pixels, _orientation(image)), profile)
    return _with_colour_tags(photo, head) if image.format in ("HEIF", "AVIF") else photo


@contextmanager
def no_warnings() -> Iterator[None]:
    with _quiet, warnings.catch_warnings(action="ignore"):
        yield


def _decode(image: Image.Image, path: Path) -> Pixels:
    if image.format in ("JPEG", "MPO"):
        pixels = decode_jpeg(path.read_bytes(), image.mode)
        if pixels is not None:
            return pixels
    if _is_deep_colour_png(image):
        image.load()  # it names a damaged file's fault
        return decode_png(path.read_bytes())
    if image.mode == "F" or image.mode.startswith("I"):
        levels = np.rint(np.asarray(image) * (65535.0 if image.mode == "F" else 1))
        return np.atleast_3d(levels.clip(0, 65535).astype(np.uint16))
    if image.mode == "CMYK":
        return np.array(image)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    alpha = "A" if image.has_transparency_data else ""
    return np.atleast_3d(np.array(image.convert(mode + alpha)))


def _with_colour_tags(photo: Photo, head: bytes) -> Photo:
    """HEIC and AVIF may state their colours as video does. Other formats need a profile."""
    tags = [struct.unpack(">HH", box) for box in re.findall(rb"colrnclx(.{4})", head, re.DOTALL)]
    primaries, curve = next((tag for tag in tags if tag[0] in PRIMARIES), (BT709, SRGB_CURVE))
    if photo.profile or photo.pixels.shape[2] < 3:
        return photo
    if curve in HDR_CURVES:
        colours = tone_map(as_rgb(photo.pixels) * np.uint16(257), primaries, curve)
        return Photo(np.dstack([colours, eight_bit(photo.pixels)[..., 3:]]))
    return photo if primaries == BT709 else photo._replace(profile=icc_profile(primaries))


def _orientation(image: Image.Image) -> Any:
    """Broken EXIF data is no reason to refuse whole pixels."""
    with suppress(SyntaxError, struct.error), no_warnings():
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    return 1


def _is_deep_colour_png(image: Any) -> bool:
    """Whether these are 16-bit colour samples, which Pillow would cut to 8."""
    is_colour_png = image.format == "PNG" and image.mode in ("RGB", "RGBA")
    return is_colour_png and ";16" in str(image.tile[0][-1])


def _cmyk_to_srgb(inks: Pixels, profile: bytes | None) -> Pixels:
    from PIL import ImageCms

    image = Image.frombytes("CMYK", (inks.shape[1], inks.shape[0]), inks.tobytes())
    if profile is None or profile[PROFILE_SPACE] != b"CMYK":
        return np.array(image.convert("RGB"))
    source, target = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
    return np.array(ImageCms.profileToProfile(image, source, target, outputMode="RGB"))
