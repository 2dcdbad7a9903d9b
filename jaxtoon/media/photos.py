"""Reading and writing photo files, and naming what is wrong with one."""

import importlib.util
import logging
import re
import struct
from pathlib import Path
from typing import BinaryIO

import cv2
from PIL import Image, UnidentifiedImageError

from jaxtoon.errors import FileError, InputError
from jaxtoon.media.decoding import PROFILE_SPACE, decode_photo, no_warnings
from jaxtoon.media.encoding import encode_photo
from jaxtoon.media.outputs import PHOTO, TIFF_SIGNATURE, writing
from jaxtoon.media.pixels import Photo, Pixels, as_pixels, as_rgb, on_white, orient

MAX_PIXELS = 150_000_000
FORMATS = {
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".jfif": "JPEG",
    ".png": "PNG",
    ".webp": "WEBP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
    ".ppm": "PPM",
    ".pgm": "PPM",
    ".gif": "GIF",
    ".avif": "AVIF",
    ".heic": "HEIF",
    ".heif": "HEIF",
}
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"mif1")
# What a broken file makes the decoders raise.
_DECODING_ERRORS = (
    OSError,
    SyntaxError,
    ValueError,
    EOFError,
    RuntimeError,
    cv2.error,
    IndexError,
    struct.error,
)
_HEAD_BYTES = 65536  # within which a HEIC or AVIF file describes its pictures


def read_photo(path: Path | str) -> Pixels:
    """Any photo as upright RGB uint8, (height, width, 3)."""
    return as_rgb(read_original(path).pixels)


def read_original(path: Path | str) -> Photo:
    """A photo, upright, keeping its depth, greyness, alpha and colour profile."""
    path = Path(path)
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        try:
            deep = _read_deep_tiff(path) if re.match(TIFF_SIGNATURE, head) else None
            return deep or _read_with_pillow(file, path, head)
        except InputError:
            raise
        except _DECODING_ERRORS as error:
            raise _damaged(path, error) from None


def is_photo(path: Path | str) -> bool:
    """Whether the file's first bytes, whatever its name, are those of a still picture."""
    path = Path(path)
    with path.open("rb") as file:
        if file.read(4) != b"GIF8":
            return PHOTO.holds(path)
        try:
            with _open(file, path) as image:
                return not getattr(image, "is_animated", False)
        except _DECODING_ERRORS as error:
            raise (error if isinstance(error, InputError) else _damaged(path, error)) from None


def check_size(name: Path | str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large(name)


def write_photo(
    path: Path | str, pixels: Pixels, *, profile: bytes | None = None, marked: bool = False
) -> None:
    """Write atomically, in the format that the suffix names. Floats are taken as 0 to 1.

    Only a writable photo is ever replaced. A `marked` one counts as a command's result, which a
    later run into its folder may replace.
    """
    path, pixels = Path(path), as_pixels(pixels)
    kind = output_format(path)
    if profile and profile[PROFILE_SPACE] != (b"RGB " if pixels.shape[2] > 2 else b"GRAY"):
        profile = None
    if kind in ("JPEG", "BMP", "PPM"):
        pixels = on_white(pixels)
    try:
        encoded = encode_photo(pixels, kind, profile)
    except _DECODING_ERRORS as error:
        raise FileError(path, f"cannot be written as {kind} ({error})") from None
    with writing(path, PHOTO, marked=marked) as draft:
        draft.write_bytes(encoded)


def output_format(path: Path | str) -> str:
    """The format that a photo of this name is written in."""
    path = Path(path)
    if path.suffix.lower() not in FORMATS:
        raise FileError(path, f"a photo's name must end in one of {', '.join(FORMATS)}")
    kind = FORMATS[path.suffix.lower()]
    if kind == "HEIF":
        _enable_heic(path)
    return kind


def _open(file: BinaryIO, path: Path) -> Image.Image:
    file.seek(0)
    head = file.read(32)
    if not head:
        raise FileError(path, "the file is empty")
    # Pillow would hand some other formats to outside programs. It loads its plugins only once JPEG
    # and PNG, which come first, have failed.
    formats = [kind for kind in dict.fromkeys(FORMATS.values()) if kind != "HEIF"]
    if head[4:8] == b"ftyp" and head[8:12] in _HEIC_BRANDS and b"avif" not in head:
        _enable_heic(path)
        formats = ["HEIF"]
    try:
        with no_warnings():
            return Image.open(file, formats=formats)
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except UnidentifiedImageError as error:
        cause = "the photo is truncated or damaged" if PHOTO.holds(path) else "not a photo"
        raise FileError(path, cause) from error


def _too_large(name: Path | str) -> InputError:
    return FileError(name, f"larger than the limit of {MAX_PIXELS // 10**6} megapixels")


def _enable_heic(path: Path) -> None:
    if importlib.util.find_spec("pillow_heif") is None:
        raise FileError(path, 'HEIC needs an extra: pip install "jaxtoon[heic]"')
    import pillow_heif

    pillow_heif.register_heif_opener()


def _damaged(path: Path, error: Exception) -> FileError:
    return FileError(path, f"the photo is truncated or damaged ({error})")


def _read_deep_tiff(path: Path) -> Photo | None:
    """None for a TIFF that Pillow reads rightly."""
    from jaxtoon.media import tiff

    with tiff.open_tiff(path) as file:
        page = file.pages.first
        if not tiff.is_deep(page):
            return None
        check_size(path, page.imagewidth * page.imagedepth, page.imagelength)
        pixels = orient(tiff.deep_pixels(page, path), page.tags.valueof("Orientation", 1))
        if file.pages.is_multipage:
            _announce_first_frame(path)
        return Photo(pixels, page.iccprofile)


def _read_with_pillow(file: BinaryIO, path: Path, head: bytes) -> Photo:
    # Given a name, Pillow maps an uncompressed TIFF into memory, and scrambles it if it is turned.
    with _open(file, path) as image:
        check_size(path, *image.size)
        photo = decode_photo(image, path, head)
        if image.format not in ("MPO", "HEIF") and getattr(image, "is_animated", False):
            _announce_first_frame(path)
        return photo


def _announce_first_frame(path: Path) -> None:
    logging.getLogger(__name__).warning("%s: only its first frame is read", path)
