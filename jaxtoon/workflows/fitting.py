"""Recovering artists' fields from files (equation 1)."""

import functools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxtoon.console import progress
from jaxtoon.core.fields import check_field_size
from jaxtoon.errors import InputError
from jaxtoon.faces import load_detector
from jaxtoon.io.fields import write_field
from jaxtoon.io.pair_files import find_pairs
from jaxtoon.media.outputs import FIELD, check_typed, check_untyped
from jaxtoon.training.cropping import read_pair
from jaxtoon.training.differences import differ, fit_pairs, image_distances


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
    check_field_size(size, "size")
    jobs = _jobs(photo, caricature, output)
    loader = None if detector is None else functools.cache(lambda: load_detector(detector))
    pairs = [read_pair(*job[:2], loader) for job in progress(jobs, "Reading", len(jobs))]
    for job, crops, field in zip(jobs, pairs, fit_pairs(pairs, size=size), strict=True):
        if not differ(*crops):
            logging.getLogger(__name__).warning(
                "%s: does not differ from its photo, so its field does nothing", job[1]
            )
        write_field(job[2], field)
        yield Fitted(*job, *image_distances(field, crops))


def _jobs(photo: Path, caricature: Path, output: Path) -> list[tuple[Path, Path, Path]]:
    if photo.is_dir():
        pairs = find_pairs(photo, caricature)
        jobs = [(*pair, output / f"{stem}.npy") for stem, pair in pairs.items()]
        for *_, field in jobs:
            check_untyped(field)
        return jobs
    if output.suffix.lower() != ".npy":
        raise InputError(f"{output}: a field's name must end in .npy")
    check_typed(output, FIELD, [photo, caricature])
    return [(photo, caricature, output)]
