"""The nearest items of a gallery, exactly, without matching those that a bound rules out."""

from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple

import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Int, Shaped
from numpy.typing import ArrayLike as Labels

from cyclo.core.alignment import Metric
from cyclo.matching.bounds import grains_for, lower_bounds
from cyclo.matching.galleries import Gallery, parts
from cyclo.matching.plans import metric_of
from cyclo.matching.scoring import joined, score_some
from cyclo.matching.shapes import as_strips, check_values
from jaxtoon.errors import InputError

_BATCH = 32  # the most promising items, matched at once to learn how near the nearest are


class Hits(NamedTuple):
    """The nearest first; of equally near items, the earlier."""

    indices: Int[np.ndarray, " top"]
    distances: Shaped[np.ndarray, " top"]


class _Query(NamedTuple):
    probe: np.ndarray
    metric: Metric
    top: int
    labels: np.ndarray | None


def search(
    a: ArrayLike,
    gallery: Gallery | Iterable[ArrayLike],
    *,
    top: int = 5,
    labels: Labels | None = None,
    norm: float = 1,
    band: int | None = None,
    partial: bool = False,
    mean: bool = False,
) -> Hits:
    """The `top` nearest items, as sorting `distances` would give them. Not for use under `jit`.

    With `labels`, one for each item, only the nearest item of each label counts.
    """
    if not (isinstance(top, Integral) and top >= 1):
        raise InputError(f"top {top}: must be a whole number, 1 or more")
    names = None if labels is None else np.asarray(labels)
    probe = np.asarray(as_strips(a, "probe"))
    query = _Query(probe, metric_of(norm, band, partial, mean), top, names)
    best, seen = Hits(np.empty(0, np.int64), np.empty(0, np.int32)), 0
    for part in parts(gallery):
        check_values("probe", probe.shape[1], part[0].shape[1])
        if names is not None and (names.ndim != 1 or len(names) < seen + len(part)):
            raise InputError(f"labels: shape {names.shape} is not one for each item")
        best = _improve(best, query, part, seen)
        seen += len(part)
    if names is not None and len(names) > seen:
        raise InputError(f"labels: {len(names)} of them for {seen} items")
    return best


def _improve(best: Hits, query: _Query, part: Gallery, offset: int) -> Hits:
    """The best of `best` and of a part of the gallery that begins at item `offset`."""

    def matched(best: Hits, chosen: np.ndarray) -> Hits:
        found = score_some(query.probe, part, chosen, query.metric)
        both = Hits(np.append(best.indices, chosen + offset), joined([best.distances, found]))
        return _nearest(both, query.top, query.labels)

    left, batch = np.arange(len(part)), max(_BATCH, query.top)
    for grain in grains_for(query.probe, part, query.metric):
        if len(left) <= 4 * batch:
            break
        bounds = lower_bounds(query.probe, part, left, query.metric, grain)
        likely = _nearest(Hits(left + offset, bounds), batch, query.labels).indices - offset
        best = matched(best, likely)
        limit = best.distances[-1] if len(best.indices) == query.top else np.inf
        left = np.setdiff1d(left[bounds <= limit], likely)
    return matched(best, left) if len(left) else best


def _nearest(hits: Hits, top: int, labels: np.ndarray | None) -> Hits:
    order = np.lexsort((hits.indices, hits.distances))
    if labels is not None:
        order = order[np.sort(np.unique(labels[hits.indices[order]], return_index=True)[1])]
    return Hits(hits.indices[order[:top]], hits.distances[order[:top]])
