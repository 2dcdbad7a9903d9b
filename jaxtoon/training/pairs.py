"""Photo and caricature pairs: finding their files, cutting out the face, fitting the field."""

import logging
import math
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from jaxtoon.console import progress
from jaxtoon.core.warping import warp_image
from jaxtoon.errors import InputError
from jaxtoon.faces import Crop, Detector, crop_of, cut
from jaxtoon.faces.crops import CROP_SIZE
from jaxtoon.media.photos import FORMATS, Pixels, read_photo
from jaxtoon.media.videos import list_folder
from jaxtoon.model.fitting import fit_field

Crops = UInt8[np.ndarray, "2 256 256 3"]  # the photo's, then the caricature's

_USUAL_SHARES = (700 / 1024, 1)  # of a picture's side: the authors' crop, and a ready one
_BATCH = 5


def files_by_stem(folder: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """The folder's files of these kinds, in natural order. Anything else in it is passed over."""
    files: dict[str, Path] = {}
    for path in list_folder(folder):
        if path.suffix.lower() in suffixes and not path.is_dir():
            stem = unicodedata.normalize("NFC", path.stem)
            if files.setdefault(stem, path) != path:
                raise InputError(f"{path}: shares its name with {files[stem].name}")
    return files


def find_pairs(photos: Path, caricatures: Path) -> dict[str, tuple[Path, Path]]:
    """The pictures of two folders, paired by stem."""
    first, second = files_by_stem(photos, FORMATS), files_by_stem(caricatures, FORMATS)
    lone = [f"{first[stem]}: no caricature of this name" for stem in first if stem not in second]
    lone += [f"{second[stem]}: no photo of this name" for stem in second if stem not in first]
    if lone:
        more = f"; and {len(lone) - 5} more" if len(lone) > 5 else ""
        raise InputError("; ".join(lone[:5]) + more)
    if not first:
        raise InputError(f"{photos}: holds no photos")
    return {stem: (first[stem], second[stem]) for stem in first}


def read_pair(
    photo: Path,
    caricature: Path,
    detector: Callable[[], Detector] | None,
    *,
    field: Float[np.ndarray, "h w 2"] | None = None,
) -> Crops:
    """The same square of both pictures, as the network sees faces.

    It is the authors' central crop, or the whole picture, if a given field turns one picture into
    the other there, or if a face lies about where it would in that crop. Otherwise it is cut
    around the photo's largest face. `detector` loads on demand; without it, or at 256x256, the
    pictures are ready crops.
    """
    pictures = _same_size(photo, caricature)
    for share in _USUAL_SHARES:
        if field is not None and _explains(field, crops := _central(pictures, share)):
            return crops
    if detector is None or pictures[0].shape[:2] == (CROP_SIZE, CROP_SIZE):
        return np.stack([_resized(picture, CROP_SIZE, CROP_SIZE) for picture in pictures])
    faces = detector()(pictures[0], smallest=max(24, min(pictures[0].shape[:2]) / 16))
    if not faces:
        logging.getLogger(__name__).warning("%s: no face found, so the centre is used", photo)
        return _central(pictures, _USUAL_SHARES[0])
    found = [crop_of(face) for face in faces]
    for share in _USUAL_SHARES:
        if any(_is_central(crop, pictures[0], share) for crop in found):
            return _central(pictures, share)
    largest = max(found, key=lambda crop: crop.side)
    return np.stack([cut(picture, largest) for picture in pictures])


def fit_pairs(pairs: Sequence[Crops], *, size: int) -> Iterator[Float[np.ndarray, "size size 2"]]:
    """Each pair's field, fitted in batches of one shape so that the descent compiles once."""
    starts = range(0, len(pairs), _BATCH)
    for start in progress(starts, "Fitting fields", len(starts)):
        batch = [pairs[(start + i) % len(pairs)] for i in range(min(_BATCH, len(pairs)))]
        photos, caricatures = np.stack(batch, axis=1) / np.float32(255)
        yield from np.asarray(fit_field(photos, caricatures, size=size))[: len(pairs) - start]


def image_distances(field: Float[np.ndarray, "h w 2"], crops: Crops) -> tuple[float, float]:
    """Mean L1 distance (0 to 255) from the photo to the caricature, before and after warping."""
    photo, caricature = crops.astype(np.float32)
    warped = np.asarray(warp_image(photo, field))
    return float(np.abs(photo - caricature).mean()), float(np.abs(warped - caricature).mean())


def _explains(field: Float[np.ndarray, "h w 2"], crops: Crops) -> bool:
    before, after = image_distances(field, crops)
    return after < before / 2


def _same_size(photo: Path, caricature: Path) -> tuple[Pixels, Pixels]:
    first, second = read_photo(photo), read_photo(caricature)
    (height, width), (its_height, its_width) = first.shape[:2], second.shape[:2]
    if not math.isclose(width / height, its_width / its_height, rel_tol=0.01):
        raise InputError(
            f"{caricature}: is {its_width}x{its_height} but its photo is {width}x{height}; "
            "a caricature must show the same frame as its photo"
        )
    return first, _resized(second, width, height)


def _central(pictures: Sequence[Pixels], share: float) -> Crops:
    height, width = pictures[0].shape[:2]
    side = round(min(height, width) * share)
    top, left = (height - side) // 2, (width - side) // 2
    squares = (picture[top : top + side, left : left + side] for picture in pictures)
    return np.stack([_resized(square, CROP_SIZE, CROP_SIZE) for square in squares])


def _resized(picture: Pixels, width: int, height: int) -> Pixels:
    return np.asarray(Image.fromarray(picture).resize((width, height), Image.Resampling.BILINEAR))


def _is_central(crop: Crop, picture: Pixels, share: float) -> bool:
    height, width = picture.shape[:2]
    side = width * share
    off_centre = math.hypot(crop.x - width / 2, crop.y - height / 2) / side
    return bool(height == width and off_centre < 0.08 and 0.8 < crop.side / side < 1.25)
