"""Enrolling people in a gallery, and identifying clips against it."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cyclo.io import store
from cyclo.io.turns import completed
from cyclo.matching.searching import search
from cyclo.workflows.methods import (
    Method,
    Options,
    choose_method,
    matching_of,
    settings_of,
    threshold_of,
    unit_of,
)
from cyclo.workflows.strips import read_turn, strips_of
from jaxtoon.errors import InputError

_AS_THE_GALLERY = Options()
_RECORDED = ("config", "detector", "features")
_UNCALIBRATED = "with these settings the nearest is always named, unless a threshold is given"


class Match(NamedTuple):
    name: str
    distance: float


class Identity(NamedTuple):
    """`name` is None for a stranger. `matches` has each person once, the nearest first."""

    name: str | None
    matches: list[Match]


def enroll(
    gallery: Path | str,
    name: str,
    clips: Sequence[Path | str],
    *,
    options: Options = _AS_THE_GALLERY,
) -> int:
    """Store all of the clips under `name`, or none of them; returns how many were new."""
    gallery = Path(gallery)
    if not clips:
        raise InputError(f"{gallery}: no clips to enrol")
    method = _method_for(gallery, options) if gallery.exists() else choose_method(options)
    strips = [strips_of(completed(read_turn(Path(clip), method)), method) for clip in clips]
    return store.add(gallery, name, strips, settings_of(method))


@contextmanager
def identifier(
    gallery: Path | str,
    *,
    top: int = 5,
    threshold: float | None = None,
    options: Options = _AS_THE_GALLERY,
) -> Iterator[Callable[[Path | str], Identity]]:
    """Open a gallery, as a function from a clip to who is in it.

    From a distance of `threshold` on, nobody is named.
    """
    if top < 1:
        raise InputError(f"top {top}: must be 1 or more")
    method = _method_for(Path(gallery), options)
    with store.reading(Path(gallery)) as stored:
        if not stored.names:
            raise InputError(f"{gallery}: nobody is enrolled")
        people, labels = np.unique(np.array(stored.names, object), return_inverse=True)
        limit = threshold_of(method, len(labels)) if threshold is None else threshold
        if threshold is None and math.isinf(limit):
            logging.getLogger(__name__).info(_UNCALIBRATED)

        def identify(clip: Path | str) -> Identity:
            probe = strips_of(read_turn(Path(clip), method), method)
            hits = search(probe, stored.gallery, top=top, labels=labels, **matching_of(method))
            distances = np.asarray(hits.distances, float) / unit_of(method, probe.shape[1])
            matches = list(map(Match, people[labels[np.asarray(hits.indices)]], distances.tolist()))
            return Identity(matches[0].name if matches[0].distance < limit else None, matches)

        yield identify


def _method_for(gallery: Path, options: Options) -> Method:
    """The gallery's method. A choice that differs from it is refused."""
    stored = store.read_settings(gallery)
    chosen = options._asdict()
    kept = {key: stored.get(key) for key in _RECORDED if chosen[key] in (None, "auto")}
    try:
        method = choose_method(options._replace(**kept))
    except InputError as error:
        if any(
            str(error).startswith((f"{value}:", f"{key} {value}:")) for key, value in kept.items()
        ):
            raise InputError(f"{gallery}: it needs {error}") from None
        raise
    store.check_settings(gallery, settings_of(method))
    return method
