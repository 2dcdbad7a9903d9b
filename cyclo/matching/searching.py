"""The nearest items of a gallery, exactly, without matching those that a bound rules out."""

import itertools
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Int, Shaped

from cyclo.core.alignment import Metric, Partial
from cyclo.matching.bounds import grains_for, lower_bounds
from cyclo.matching.galleries import Gallery, pack, parts
from cyclo.matching.inputs import CostOption, Strips, check_values, metric_of
from cyclo.matching.scoring import as_probes, joined, must_trace, some_distances, table
from jaxtoon.errors import InputError

_BATCH = 32  # the most promising items, matched at once to learn how near the nearest are
_LEAST_BATCHES = 4  # of items left, for bounds to be worth their work
_TABLE_CELLS = 1 << 22  # distances in memory at once
_WIDENING = 8  # by which the nearest items that are looked at grow, until there are enough labels


class Hits(NamedTuple):
    """The nearest first; of equally near items, the earlier."""

    indices: Int[np.ndarray | Array, "*probes top"]
    distances: Shaped[np.ndarray | Array, "*probes top"]


class _Query(NamedTuple):
    metric: Metric
    top: int
    labels: np.ndarray | None


def search(
    a: Strips,
    gallery: Gallery | Iterable[Strips],
    *,
    top: int = 5,
    labels: Any = None,
    norm: float = 1,
    cost: CostOption = None,
    band: int | None = None,
    partial: Partial = False,
    mean: bool = False,
) -> Hits:
    """The `top` nearest items, as sorting `distances` would give them.

    `a` is one probe or several, as for `distances`. With `labels`, one for each item, only the
    nearest item of each label counts. Under `jit` every item is matched.
    """
    if not (isinstance(top, Integral) and top >= 1):
        raise InputError(f"top {top}: must be a whole number, 1 or more")
    names = None if labels is None else np.asarray(labels)
    query = _Query(metric_of(norm, cost, band, partial, mean), int(top), names)
    (probes, shape), pieces = as_probes(a), _numbered(parts(gallery), names)
    first = next(pieces)
    traced = must_trace(probes, first[0], None, query.metric)
    pieces = itertools.chain(iter([first]), pieces)
    del first  # or a streamed gallery's first part would stay in memory
    hits = (_traced_search if traced else _direct_search)(probes, pieces, query)
    return hits if shape is None else Hits(*(each.reshape(*shape, -1) for each in hits))


def _numbered(
    pieces: Iterable[Gallery], labels: np.ndarray | None
) -> Iterator[tuple[Gallery, int]]:
    """Each part of a gallery, and the index of its first item."""
    seen = 0
    for part in pieces:
        if labels is not None and (labels.ndim != 1 or len(labels) < seen + len(part)):
            raise InputError(f"labels: shape {labels.shape} is not one for each item")
        yield part, seen
        seen += len(part)
    if labels is not None and len(labels) > seen:
        raise InputError(f"labels: {len(labels)} of them for {seen} items")


def _traced_search(probes: Gallery, pieces: Iterable[tuple[Gallery, int]], query: _Query) -> Hits:
    found = joined([table(probes, part, None, query.metric) for part, _ in pieces])

    def nearest(row: Array) -> Array:
        order = jnp.argsort(row, stable=True)
        if query.labels is None:
            return order[: query.top]
        names, kinds = np.unique(query.labels, return_inverse=True)
        firsts = jax.ops.segment_min(jnp.arange(len(row)), jnp.asarray(kinds)[order], len(names))
        return order[jnp.sort(firsts)[: query.top]]

    indices = jnp.vectorize(nearest, signature="(items)->(top)")(found)
    return Hits(indices, jnp.take_along_axis(found, indices, axis=-1))


def _direct_search(probes: Gallery, pieces: Iterable[tuple[Gallery, int]], query: _Query) -> Hits:
    best = [Hits(np.empty(0, np.int64), np.empty(0, np.int32))] * len(probes)
    for part, offset in pieces:
        check_values("probe", probes.values, part.values)
        if _is_many(len(part), query) and grains_for(probes, part, query.metric):
            singly = zip(best, _in_runs(probes, 1), strict=True)
            best = [_pruned(hits, probe, part, offset, query) for hits, probe in singly]
        else:
            runs = _in_runs(probes, max(1, _TABLE_CELLS // len(part)))
            rows = (row for some in runs for row in table(some, part, None, query.metric))
            indices = offset + np.arange(len(part))
            best = [
                _merged(hits, indices, row, query) for hits, row in zip(best, rows, strict=True)
            ]
    found = joined([hits.distances[None] for hits in best], axis=0)
    return Hits(np.stack([hits.indices for hits in best]), found)


def _in_runs(probes: Gallery, size: int) -> Iterable[Gallery]:
    if len(probes) <= size:
        return [probes]
    return (pack(probes[first : first + size], "probe") for first in range(0, len(probes), size))


def _is_many(count: int, query: _Query) -> bool:
    return count > _LEAST_BATCHES * max(_BATCH, query.top)


def _pruned(best: Hits, probe: Gallery, part: Gallery, offset: int, query: _Query) -> Hits:
    """The best of `best` and of a part of the gallery that begins at item `offset`."""

    def matched(best: Hits, chosen: np.ndarray) -> Hits:
        return _merged(
            best, chosen + offset, some_distances(probe, part, chosen, query.metric), query
        )

    left = np.arange(len(part))
    for grain in grains_for(probe, part, query.metric):
        if not _is_many(len(left), query):
            break
        bounds = lower_bounds(probe, part, left, query.metric, grain)
        likely = _nearest(Hits(left + offset, bounds), max(_BATCH, query.top), query.labels)
        best = matched(best, np.asarray(likely.indices) - offset)
        limit = best.distances[-1] if len(best.indices) == query.top else np.inf
        left = np.setdiff1d(left[bounds <= limit], likely.indices - offset)
    return matched(best, left) if len(left) else best


def _merged(best: Hits, indices: np.ndarray, found: np.ndarray, query: _Query) -> Hits:
    both = Hits(np.append(best.indices, indices), joined([best.distances, found]))
    return _nearest(both, query.top, query.labels)


def _nearest(hits: Hits, top: int, labels: np.ndarray | None) -> Hits:
    """Sorts only the few that can be among them."""
    indices, found = np.asarray(hits.indices), np.asarray(hits.distances)
    count = top
    while True:
        count = min(count, len(found))
        near = np.flatnonzero(~(found > np.partition(found, count - 1)[count - 1]))
        near = near[np.lexsort((indices[near], found[near]))]
        if labels is not None:
            near = near[np.sort(np.unique(labels[indices[near]], return_index=True)[1])]
        if len(near) >= top or count == len(found):
            return Hits(indices[near[:top]], found[near[:top]])
        count *= _WIDENING
