"""Enrolling people in a gallery, and identifying clips against it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from cyclo.core.naming import RIVALS, threshold_for
from cyclo.io import store
from cyclo.matching.pairs import align
from cyclo.matching.searching import search
from cyclo.methods.choosing import choose_method, gallery_method
from cyclo.methods.method import Method, Options
from jaxtoon.errors import FileError, InputError
from jaxtoon.media.pixels import Pixels

_AS_THE_GALLERY = Options()
_UNCALIBRATED = "%s: nobody is named, since these settings have no calibrated threshold; set one"


class Match(NamedTuple):
    name: str
    distance: float


class Identity(NamedTuple):
    """`name` is None for a stranger. `matches` has each person once, the nearest first."""

    name: str | None
    matches: list[Match]


class Finding(NamedTuple):
    """An identity, and why.

    Attributes:
        threshold: The distance from which nobody was named; None if there is none to go by.
        picture: The clip's cyclograph.
        costs: The distance from each of its strips to each strip of the nearest enrolled clip.
        path: The cells of `costs` that the alignment passes.
    """

    identity: Identity
    threshold: float | None
    picture: Pixels
    costs: Float[np.ndarray, "n m"]
    path: Int[np.ndarray, "steps 2"]


class _Ranking(NamedTuple):
    identity: Identity
    threshold: float | None
    probe: np.ndarray
    nearest: np.ndarray


def enroll(
    gallery: Path | str,
    name: str,
    clips: Sequence[Path | str],
    *,
    options: Options = _AS_THE_GALLERY,
) -> int:
    """Store all of the clips under `name`, or none of them; returns how many were new."""
    gallery = Path(gallery)
    if not clips or isinstance(clips, str | Path):
        raise FileError(gallery, "no list of clips to enrol")
    method = gallery_method(gallery, options) if gallery.exists() else choose_method(options)
    strips = []
    for clip in clips:
        method.vet(turn := method.read(Path(clip)))
        strips.append(method.enrolled(turn))
    return store.add(gallery, name, strips, method.settings)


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
    with _ranker(Path(gallery), top, threshold, options) as (method, rank):
        yield lambda clip: rank(method.read(Path(clip))).identity


def explain(
    gallery: Path | str,
    clip: Path | str,
    *,
    top: int = 5,
    threshold: float | None = None,
    options: Options = _AS_THE_GALLERY,
) -> Finding:
    """Identify one clip as `identifier` does, with all that went into the answer."""
    with _ranker(Path(gallery), top, threshold, options) as (method, rank):
        identity, limit, probe, nearest = rank(turn := method.read(Path(clip)))
    norm, unit = method.matching["norm"], method.unit(probe.shape[1])
    costs = np.array([np.linalg.norm(nearest - row, norm, axis=1) for row in probe.astype(float)])
    path = np.asarray(align(probe, nearest, **method.matching).path)
    return Finding(identity, limit, method.draw(turn).pixels, costs / unit, path)


@contextmanager
def _ranker(
    gallery: Path, top: int, threshold: float | None, options: Options
) -> Iterator[tuple[Method, Callable[[Any], _Ranking]]]:
    if top < 1:
        raise InputError(f"top {top}: must be 1 or more")
    if threshold is not None and not threshold >= 0:
        raise InputError(f"threshold {threshold}: must be a number, 0 or more")
    method, told = gallery_method(gallery, options), False
    with store.reading(gallery) as stored:
        if not stored.names:
            raise FileError(gallery, "nobody is enrolled")
        numbers: dict[str, int] = {}
        labels = np.array([numbers.setdefault(name, len(numbers)) for name in stored.names])

        def rank(turn: Any) -> _Ranking:
            nonlocal told
            probe, naming, wanted = method.probe(turn), method.naming(turn), max(top, 1 + RIVALS)
            hits = search(probe, stored.gallery, top=wanted, labels=labels, **method.matching)
            found = (np.asarray(hits.distances, float) / method.unit(probe.shape[1])).tolist()
            matches = list(map(Match, (stored.names[index] for index in hits.indices), found))
            nearest, limit = stored.gallery[int(hits.indices[0])], threshold
            if naming and threshold is None:
                limit = threshold_for(naming, found[1:], strips=min(len(probe), len(nearest)))
            if limit is None and not told:
                logging.getLogger(__name__).info(_UNCALIBRATED, gallery)
                told = True
            name = matches[0].name if limit is not None and found[0] < limit else None
            return _Ranking(Identity(name, matches[:top]), limit, probe, nearest)

        yield method, rank
