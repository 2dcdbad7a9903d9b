"""Reading and writing photos. Pixels are upright, in RGB order, with alpha last."""

import importlib.util
import io
import logging
import re
import struct
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from jaxtoon.errors import FileError, InputError
from jaxtoon.media.colour import BT709, HDR_CURVES, PRIMARIES, SRGB_CURVE, icc_profile, tone_map
from jaxtoon.media.jpeg import decode_jpeg, encode_jpeg
from jaxtoon.media.outputs import PHOTO, TIFF_SIGNATURE, writing
from jaxtoon.media.png import decode_png, encode_png

Pixels = NDArray[Any]
"""(height, width, channels), uint8 or uint16: grey, grey and alpha, RGB, or RGBA."""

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
QUALITY = 95
_PNG_LEVEL = 3  # of zlib's 9; higher ones take much longer and save little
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
_PROFILE_SPACE = slice(16, 20)  # where an ICC profile names its colour space
_quiet = threading.Lock()  # warning filters are shared by all threads


class Photo(NamedTuple):
    """A photo at its own depth, with its ICC profile and no other metadata."""

    pixels: Pixels
    profile: bytes | None = None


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
    return np.ascontiguousarray(_eight_bit(colours))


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


def write_photo(
    path: Path | str, pixels: Pixels, *, profile: bytes | None = None, marked: bool = False
) -> None:
    """Write atomically, in the format that the suffix names. Floats are taken as 0 to 1.

    Only a writable photo is ever replaced. A `marked` one counts as a command's result, which a
    later run into its folder may replace.
    """
    path, pixels = Path(path), as_pixels(pixels)
    kind = output_format(path)
    if profile and profile[_PROFILE_SPACE] != (b"RGB " if pixels.shape[2] > 2 else b"GRAY"):
        profile = None
    if kind in ("JPEG", "BMP", "PPM"):
        pixels = on_white(pixels)
    try:
        encoded = _encode(pixels, kind, profile)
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
        with _quiet, warnings.catch_warnings(action="ignore"):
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
        profile = image.info.get("icc_profile") or None
        pixels = _decode(image, path)
        if image.mode == "CMYK":
            pixels, profile = _cmyk_to_srgb(pixels, profile), None
        if image.format not in ("MPO", "HEIF") and getattr(image, "is_animated", False):
            _announce_first_frame(path)
        photo = Photo(orient(pixels, _orientation(image)), profile)
        return _with_colour_tags(photo, head) if image.format in ("HEIF", "AVIF") else photo


def _announce_first_frame(path: Path) -> None:
    logging.getLogger(__name__).warning("%s: only its first frame is read", path)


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
        return Photo(np.dstack([colours, _eight_bit(photo.pixels)[..., 3:]]))
    return photo if primaries == BT709 else photo._replace(profile=icc_profile(primaries))


def _orientation(image: Image.Image) -> Any:
    """Broken EXIF data is no reason to refuse whole pixels."""
    with suppress(SyntaxError, struct.error), _quiet, warnings.catch_warnings(action="ignore"):
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    return 1


def _is_deep_colour_png(image: Any) -> bool:
    """Whether these are 16-bit colour samples, which Pillow would cut to 8."""
    is_colour_png = image.format == "PNG" and image.mode in ("RGB", "RGBA")
    return is_colour_png and ";16" in str(image.tile[0][-1])


def _cmyk_to_srgb(inks: Pixels, profile: bytes | None) -> Pixels:
    from PIL import ImageCms

    image = Image.frombytes("CMYK", (inks.shape[1], inks.shape[0]), inks.tobytes())
    if profile is None or profile[_PROFILE_SPACE] != b"CMYK":
        return np.array(image.convert("RGB"))
    source, target = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
    return np.array(ImageCms.profileToProfile(image, source, target, outputMode="RGB"))


def _eight_bit(pixels: Pixels) -> Pixels:
    if pixels.dtype == np.uint8:
        return pixels
    return np.atleast_3d(cv2.convertScaleAbs(pixels, alpha=1 / 257))


def on_white(pixels: Pixels) -> Pixels:
    """8-bit pixels without alpha: what was transparent is white."""
    pixels = _eight_bit(pixels)
    if pixels.shape[2] % 2:
        return pixels
    ink = (255 - pixels[..., :-1]).astype(np.uint16) * pixels[..., -1:]
    return np.asarray(255 - (ink + 127) // 255, np.uint8)


def _encode(pixels: Pixels, kind: str, profile: bytes | None) -> bytes:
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
    pixels = _eight_bit(pixels)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    encoded = io.BytesIO()
    image.save(encoded, kind, icc_profile=profile, **options.get(kind, {"quality": QUALITY}))
    return encoded.getvalue()
