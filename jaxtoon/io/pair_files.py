"""Finding the files of photo and caricature pairs."""

import unicodedata
from collections.abc import Collection
from pathlib import Path

from jaxtoon.errors import InputError
from jaxtoon.media.photos import FORMATS
from jaxtoon.media.videos import list_folder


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
