"""Recovering artists' fields from files (equation 1)."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxtoon.console import progress
from jaxtoon.errors import InputError
from jaxtoon.faces import load_detector
from jaxtoon.faces.crops import CROP_SIZE
from jaxtoon.io.fields import write_field
from jaxtoon.training.pairs import find_pairs, fit_pairs, image_distances, read_pair


class Fitted(NamedTuple):
    """A pair's files, and the image L1 (0 to 255) of its crops without and with the field."""

    photo: Path
    caricature: Path
    output: Path
    l1_before: float
    l1_after: float


def fit_files(
    photo: Path, caricature: Path, output: Path, *, size: int, detector: str | None
) -> Iterator[Fitted]:
    """Fit one pair to a .npy file, or two folders to a folder. Aligned pairs take no `detector`."""
    if not 8 <= size <= CROP_SIZE:
        raise InputError(f"size: must be from 8 to {CROP_SIZE}, not {size}")
    jobs = _jobs(photo, caricature, output)
    loader = None if detector is None else functools.cache(lambda: load_detector(detector))
    pairs = [read_pair(*job[:2], loader) for job in progress(jobs, "Reading", len(jobs))]
    for job, crops, field in zip(jobs, pairs, fit_pairs(pairs, size=size), strict=True):
        write_field(job[2], field)
        yield Fitted(*job, *image_distances(field, crops))


def _jobs(photo: Path, caricature: Path, output: Path) -> list[tuple[Path, Path, Path]]:
    if photo.is_dir():
        pairs = find_pairs(photo, caricature)
        return [(*pair, output / f"{stem}.npy") for stem, pair in pairs.items()]
    if output.suffix.lower() != ".npy":
        raise InputError(f"{output}: a field's name must end in .npy")
    return [(photo, caricature, output)]
