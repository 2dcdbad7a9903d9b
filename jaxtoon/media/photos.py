"""Reading and writing photos. Pixels are upright, in RGB order, with alpha last."""

import importlib.util
import io
import logging
import struct
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from jaxtoon.errors import FileError, InputError
from jaxtoon.media.outputs import PHOTO, writing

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
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"mif1")
# What a broken file makes Pillow's decoders raise.
_DECODING_ERRORS = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, cv2.error)
_LOST_JPEG_DATA = ("premature end of data", "bad Huffman code", "instead of RST")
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
    # Given a name, Pillow maps an uncompressed TIFF into memory, and scrambles it if it is turned.
    with path.open("rb") as file, _open(file, path) as image:
        check_size(path, *image.size)
        try:
            photo = _decode(image, path)
            photo = photo._replace(pixels=orient(photo.pixels, _orientation(image)))
            if image.format not in ("MPO", "HEIF") and getattr(image, "is_animated", False):
                logging.getLogger(__name__).warning("%s: only its first frame is read", path)
        except _DECODING_ERRORS as error:
            raise FileError(path, f"the photo is truncated or damaged ({error})") from None
    return photo


def is_photo(path: Path) -> bool:
    """Whether the file's content, whatever its name, is a still picture."""
    try:
        with path.open("rb") as file, _open(file, path) as image:
            return not (image.format == "GIF" and getattr(image, "is_animated", False))
    except InputError as error:
        if isinstance(error.__cause__, UnidentifiedImageError):
            return False
        raise


def check_size(name: object, width: int, height: int) -> None:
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


def displace(
    image: NDArray[Any], offsets: NDArray[Any], method: int = cv2.INTER_LINEAR
) -> NDArray[Any]:
    """A pixel for each float32 offset, x then y, read from its own place plus that offset."""
    flags, no_map = method | cv2.WARP_RELATIVE_MAP, np.empty(0, np.float32)
    moved = cv2.remap(image, offsets, no_map, flags, None, cv2.BORDER_REFLECT)
    return moved.reshape(*offsets.shape[:2], *image.shape[2:])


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
    if profile and profile[16:20] != (b"RGB " if pixels.shape[2] > 2 else b"GRAY"):
        profile = None
    if kind in ("JPEG", "BMP", "PPM"):
        pixels = on_white(pixels)
    deep = pixels.dtype == np.uint16 and kind in ("PNG", "TIFF")
    encode = _encode_with_opencv if kind == "JPEG" or deep else _encode_with_pillow
    try:
        encoded = encode(pixels, kind, profile)
    except _DECODING_ERRORS as error:
        raise FileError(path, f"cannot be written as {kind} ({error})") from None
    with writing(path, PHOTO, marked=marked) as draft:
        draft.write_bytes(encoded)


def output_format(path: Path) -> str:
    """The format that a photo of this name is written in."""
    if path.suffix.lower() not in FORMATS:
        raise FileError(path, f"a photo's name must end in one of {', '.join(FORMATS)}")
    kind = FORMATS[path.suffix.lower()]
    if kind == "HEIF":
        _enable_heic(path)
    return kind


def _open(file: BinaryIO, path: Path) -> Image.Image:
    head = file.read(32)
    if not head:
        raise FileError(path, "the file is empty")
    # Pillow would hand some other formats to outside programs.
    formats = sorted(set(FORMATS.values()) - {"HEIF"})
    if head[4:8] == b"ftyp" and head[8:12] in _HEIC_BRANDS and b"avif" not in head:
        _enable_heic(path)
        formats = ["HEIF"]
    try:
        with _quiet, warnings.catch_warnings(action="ignore"):
            return Image.open(file, formats=formats)
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except UnidentifiedImageError as error:
        raise FileError(path, "not a photo, or a damaged one") from error
    except _DECODING_ERRORS as error:
        raise FileError(path, f"the photo is truncated or damaged ({error})") from None


def _too_large(name: object) -> InputError:
    return FileError(name, f"larger than the limit of {MAX_PIXELS // 10**6} megapixels")


def _enable_heic(path: Path) -> None:
    if importlib.util.find_spec("pillow_heif") is None:
        raise FileError(path, 'HEIC needs an extra: pip install "jaxtoon[heic]"')
    import pillow_heif

    pillow_heif.register_heif_opener()


def _decode(image: Image.Image, path: Path) -> Photo:
    profile = image.info.get("icc_profile") or None
    if image.mode == "CMYK":
        return Photo(np.array(_cmyk_to_srgb(image, profile)))
    if image.format in ("JPEG", "MPO"):
        # Decoding straight into an array saves 40% of the time. Irregular files go on to Pillow,
        # except those that have lost pixels, which it would fill in silently.
        try:
            layout = "GRAY" if image.mode == "L" else "RGB"
            return Photo(simplejpeg.decode_jpeg(path.read_bytes(), layout), profile)
        except ValueError as error:
            if any(sign in str(error) for sign in _LOST_JPEG_DATA):
                raise
    if _has_deep_colour(image):
        image.load()
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if pixels is None:
            raise EOFError("its pixels end early")
        return Photo(_swap_red_and_blue(pixels), profile)
    if image.mode == "F" or image.mode.startswith("I"):
        levels = np.rint(np.asarray(image) * (65535.0 if image.mode == "F" else 1))
        return Photo(np.atleast_3d(levels.clip(0, 65535).astype(np.uint16)), profile)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    alpha = "A" if image.has_transparency_data else ""
    return Photo(np.atleast_3d(np.array(image.convert(mode + alpha))), profile)


def _orientation(image: Image.Image) -> Any:
    """Broken EXIF data is no reason to refuse whole pixels."""
    with suppress(SyntaxError, struct.error), _quiet, warnings.catch_warnings(action="ignore"):
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    return 1


def _has_deep_colour(image: Any) -> bool:
    """Whether these are 16-bit colour samples, which Pillow would cut to 8."""
    stored = str(image.tile[0].args) if image.format in ("PNG", "TIFF") else ""
    return image.mode in ("RGB", "RGBA") and ";16" in stored


def _cmyk_to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image | None:
    from PIL import ImageCms

    if profile is None or profile[16:20] != b"CMYK":
        return image.convert("RGB")
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    return ImageCms.profileToProfile(
        image, source, ImageCms.createProfile("sRGB"), outputMode="RGB"
    )


def _swap_red_and_blue(pixels: Pixels) -> Pixels:
    """To or from OpenCV's layout, which has no grey with alpha."""
    if pixels.shape[2] == 2:
        return pixels[..., [0, 0, 0, 1]]
    code = {3: cv2.COLOR_RGB2BGR, 4: cv2.COLOR_RGBA2BGRA}.get(pixels.shape[2])
    return pixels if code is None else cv2.cvtColor(pixels, code)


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


def _encode_with_opencv(pixels: Pixels, kind: str, profile: bytes | None) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, QUALITY] if kind == "JPEG" else []
    metadata = {cv2.IMAGE_METADATA_ICCP: np.frombuffer(profile, np.uint8)} if profile else {}
    done, encoded = cv2.imencodeWithMetadata(
        f".{kind}", _swap_red_and_blue(pixels), list(metadata), list(metadata.values()), options
    )
    if not done:
        raise ValueError("too wide or too tall")
    return encoded.tobytes()


def _encode_with_pillow(pixels: Pixels, kind: str, profile: bytes | None) -> bytes:
    options: dict[str, Any] = {"PNG": {"compress_level": 3}, "TIFF": {"compression": "tiff_lzw"}}
    pixels = _eight_bit(pixels)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    encoded = io.BytesIO()
    image.save(encoded, kind, icc_profile=profile, **options.get(kind, {"quality": QUALITY}))
    return encoded.getvalue()
