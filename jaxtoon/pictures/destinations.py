"""Deciding which files are read and where their results go."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxtoon.errors import InputError
from jaxtoon.media.outputs import (
    FIELD,
    PHOTO,
    TIFF_SIGNATURE,
    VIDEO,
    Kind,
    check_typed,
    free_name,
    is_free,
)
from jaxtoon.media.photos import FORMATS, is_photo
from jaxtoon.media.recording import VIDEO_FORMATS
from jaxtoon.media.videos import STREAM, VIDEO_SUFFIXES, list_folder

_TIFF = Kind("TIFF", TIFF_SIGNATURE)
_MEDIA_SUFFIXES = FORMATS.keys() | VIDEO_SUFFIXES
# In a folder, a still is not written as GIF, which is for loops, nor as HEIC, which few can open.
_STILL_SUFFIXES = {suffix: suffix for suffix in FORMATS}
_STILL_SUFFIXES |= {".gif": ".png", ".heic": ".jpg", ".heif": ".jpg"}

Claim = Callable[[Path, Callable[[Path], list[Path]]], Path]
"""Takes a wanted path and the files that go with a path; gives one whose files are all free."""


class Job(NamedTuple):
    source: Path
    output: Path
    is_video: bool


def plan(inputs: Sequence[Path], output: Path) -> tuple[list[Job], Claim]:
    """A job for each file, and the way to name further outputs.

    A name that we choose gets a number where it would replace an input, another output or a file
    that we did not write.
    """
    if not inputs:
        raise InputError("no input: name a photo, a video or a folder")
    if STREAM in (*inputs, output):
        return [_stream_job(inputs, output)], _claims([])
    sources = [file for path in inputs for file in _files_of(path)]
    if output.exists() and any(p.exists() and p.samefile(output) for p in (*inputs, *sources)):
        raise InputError(f"{output}: is an input, which is never overwritten")
    if len(inputs) == 1 and not inputs[0].is_dir() and output.suffix and not output.is_dir():
        picture = VIDEO if output.suffix.lower() in VIDEO_FORMATS else PHOTO
        check_typed(output, FIELD if is_field(output) else picture)
        return [Job(sources[0], output, is_video_file(sources[0]))], _claims([*sources, output])
    if not output.is_dir() and (
        output.exists() or output.suffix.lower() in _MEDIA_SUFFIXES or is_field(output)
    ):
        raise InputError(f"{output}: must be a folder, to hold a result for each input")
    jobs, claim = [job_in(output, source) for source in sources], _claims(sources)
    return [job._replace(output=claim(job.output, alone)) for job in jobs], claim


def is_field(output: Path) -> bool:
    return output.suffix.lower() == ".npy"


def alone(path: Path) -> list[Path]:
    return [path]


def _stream_job(inputs: Sequence[Path], output: Path) -> Job:
    source = inputs[0]
    if len(inputs) > 1 or (source != STREAM and (source.is_dir() or is_photo(source))):
        raise InputError(f"{STREAM}: a stream goes with one video, and no other input")
    return Job(source, output, is_video=True)


def _files_of(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    media = [file for file in list_folder(path) if file.is_file() and _is_media(file)]
    if not media:
        raise InputError(f"{path}: the folder holds no photos or videos")
    return media


def _is_media(file: Path) -> bool:
    """By name, or else by content. A camera's raw file is a TIFF too, but of a thumbnail."""
    if file.suffix.lower() in _MEDIA_SUFFIXES:
        return True
    try:
        return is_photo(file) and not (file.suffix and _TIFF.holds(file))
    except (InputError, OSError):
        return False


def is_video_file(path: Path) -> bool:
    """By content. A file that is empty or cannot be opened counts as a photo, to be told why."""
    try:
        return path.stat().st_size > 0 and not is_photo(path)
    except (InputError, OSError):
        return False


def job_in(folder: Path, source: Path) -> Job:
    is_video, suffix = is_video_file(source), source.suffix.lower()
    if is_video:
        written = suffix if suffix in VIDEO_FORMATS else ".mp4"
    else:
        written = _STILL_SUFFIXES.get(suffix, ".png")
    return Job(
        source, folder / (source.name if written == suffix else source.stem + written), is_video
    )


def _claims(reserved: Sequence[Path]) -> Claim:
    taken = set(map(_identity, reserved))

    def is_unclaimed(path: Path) -> bool:
        return _identity(path) not in taken and is_free(path)

    def claim(wanted: Path, files: Callable[[Path], list[Path]]) -> Path:
        path = free_name(wanted, lambda name: all(map(is_unclaimed, files(name))))
        taken.update(map(_identity, files(path)))
        return path

    return claim


def _identity(path: Path) -> str:
    """The same for two names of one file, also on a disk that ignores case."""
    return os.path.realpath(path).casefold()
