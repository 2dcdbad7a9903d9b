"""The one rule for replacing files.

A name that the user typed is replaced only if the file is of the kind being written, is writable,
and is no input. A name that they did not type never replaces a file that we did not write.

Before the work starts, call one of these for each output:

    check_typed(output, PAGE, inputs)     # `-o report.html`; inputs may be files or folders
    path = free_name(folder / "a.png")    # a name of ours; gives a-2.png if a.png is somebody's
    check_untyped(folder / "model.safetensors")   # a name of ours that cannot change

Then write it, atomically and marked, so that a rerun may replace it:

    with writing(path, FIELD) as draft: ...
    write_text(folder / "table.md", text)

`write_page`, `record`, `write_field` and `save` do that themselves. `write_photo` marks
only with `marked=True`, since a photo that a user's program saves through it is theirs.
"""

import itertools
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from jaxtoon.errors import FileError
from jaxtoon.media.files import atomic
from jaxtoon.media.marks import add_mark, has_mark

TIFF_SIGNATURE = rb"II[*+]\0|MM\0[*+]"
_HEAD_BYTES = 4096
_ANY_WRITE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_STILL_BRANDS = rb"(avi[fs]|hei[cxms]|mif1)"
_SAFETENSORS = rb'.{8}\{"__metadata__":\{[^}]*'


class Kind(NamedTuple):
    """A kind of file: its name in messages, and a pattern that its first bytes match."""

    name: str
    signature: bytes

    def holds(self, path: Path) -> bool:
        with path.open("rb") as file:
            return re.match(self.signature, file.read(_HEAD_BYTES), re.DOTALL) is not None


PHOTO = Kind(
    "photo",
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|BM.{13}\0\0\0|P[1-6]\s+[#\d]"
    rb"|%b|....ftyp%b" % (TIFF_SIGNATURE, _STILL_BRANDS),
)
VIDEO = Kind(
    "video", rb"GIF8[79]a|\x1aE\xdf\xa3|\0...(moov|mdat|wide)|....ftyp(?!%b|M4A)" % _STILL_BRANDS
)
PAGE = Kind("web page", rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)")
FIELD = Kind("field", rb"\x93NUMPY.*?'[<>]f\d'.*?'shape': \((2, \d+, \d+|\d+, \d+, 2)\)")
MODEL = Kind("jaxtoon model", _SAFETENSORS + rb'"jaxtoon":')
MESH = Kind("face mesh", _SAFETENSORS + rb"jaxtoon-mesh")
HEAD_MODEL = Kind("cyclo head model", _SAFETENSORS + rb"cyclo")
TEXT = Kind("text file", rb"[^\0]*\Z")


def check_typed(path: Path | str, kind: Kind, inputs: Iterable[Path | str] = ()) -> None:
    """Refuse a name that the user typed, unless a file of this kind may be written there."""
    path = Path(path)
    if not path.exists():
        _check_folder(path)
    elif any(_is_read(path, Path(source)) for source in inputs):
        raise FileError(path, "is an input, which is never overwritten")
    elif not path.is_file():
        raise FileError(path, f"is {'a folder' if path.is_dir() else 'no ordinary file'}")
    elif not _is_writable(path):
        raise FileError(path, "is read-only, so it is not replaced")
    elif path.stat().st_size and not kind.holds(path):
        raise FileError(path, f"exists and is not a {kind.name}, so it is not replaced")


def check_untyped(path: Path | str) -> None:
    """Refuse a name that we chose, if it holds a file that is not ours to replace."""
    path = Path(path)
    if not is_free(path):
        cause = "is read-only" if is_ours(path) else "was not written by jaxtoon"
        raise FileError(path, f"{cause}, so it is not replaced; choose another folder")
    _check_folder(path)


def free_name(wanted: Path, usable: Callable[[Path], bool] | None = None) -> Path:
    """The first of NAME, NAME-2, NAME-3 and so on that is `usable`; by default, that `is_free`."""
    numbered = (wanted.with_stem(f"{wanted.stem}-{number}") for number in itertools.count(2))
    return next(filter(usable or is_free, itertools.chain([wanted], numbered)))


def is_free(path: Path) -> bool:
    """Whether nothing has this name, or a result of ours that is still writable."""
    return not os.path.lexists(path) or (is_ours(path) and _is_writable(path))


def is_ours(path: Path) -> bool:
    """Whether we wrote this file. Models say so in their header, and all else by a mark."""
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return False
    return has_mark(path) or MODEL.holds(path) or HEAD_MODEL.holds(path)


@contextmanager
def writing(path: Path | str, kind: Kind, *, marked: bool = True) -> Iterator[Path]:
    """Yield a draft to write to. Once whole, it is marked as ours and takes `path`'s place."""
    check_typed(path, kind)
    with atomic(path) as draft:
        yield draft
        if marked:
            add_mark(draft)


def write_text(path: Path | str, text: str, kind: Kind = TEXT) -> None:
    """Write UTF-8. HTML, Markdown, and JSON that ends in a newline can hold a mark."""
    with writing(path, kind) as draft:
        # File names may hold bytes that are not valid in any encoding.
        draft.write_bytes(text.encode(errors="replace"))


def _is_read(path: Path, source: Path) -> bool:
    """Whether `path` is `source`, or a photo or video in that folder."""
    if not source.exists():
        return False
    if source.is_dir() and path.is_file() and path.resolve().is_relative_to(source.resolve()):
        return PHOTO.holds(path) or VIDEO.holds(path)
    return path.samefile(source)


def _is_writable(path: Path) -> bool:
    """The system lets root write anything, so the file's mode is asked as well."""
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & _ANY_WRITE)


def _check_folder(path: Path) -> None:
    """Fail before the work, where writing would fail after it."""
    folder = next((parent for parent in path.parents if parent.exists()), Path())
    if not folder.is_dir():
        raise FileError(path, f"cannot be written, since {folder} is not a folder")
    if not os.access(folder, os.W_OK):
        raise FileError(path, f"cannot be written, since the folder {folder} is read-only")
