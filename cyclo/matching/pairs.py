"""Distances and alignments between sequences of strips."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cyclo.core.alignment import Metric, Stripes, accumulate, trace_back


class Alignment(NamedTuple):
    distance: jax.Array
    path: np.ndarray


class Hits(NamedTuple):
    indices: np.ndarray
    distances: np.ndarray


class Gallery(list):
    pass


_accumulate = jax.jit(accumulate, static_argnames=("metric", "stripes"))


def _pad(a):
    a = np.asarray(a, np.float32)
    return np.pad(a, ((0, 2 + -(len(a) + 2) % 16), (0, 0)))


def _run(a, b, metric):
    x, y = _pad(a), _pad(b)
    starts = np.zeros(len(x) // 16, np.int32)
    stripes = Stripes(16, len(y), np.dtype("float32"))
    m = np.array([len(b)])
    totals, moves = _accumulate(x, len(a), y[None], m, starts, None, metric=metric, stripes=stripes)
    return totals[0], moves, starts


def distance(a, b, **options):
    return _run(a, b, Metric(**options))[0]


def align(a, b, **options):
    metric = Metric(**options)
    total, moves, starts = _run(a, b, metric)
    n, m, edge = len(a), len(b), int(metric.partial)
    path = trace_back(np.asarray(moves)[..., 0], starts, n + 2 * edge, m + 2 * edge) - edge
    return Alignment(total, path[((path >= 0) & (path < (n, m))).all(axis=1)])


def make_gallery(items):
    return Gallery(items)


def distances(a, gallery, **options):
    return jnp.stack([distance(a, b, **options) for b in gallery])


def search(a, gallery, *, top=5, labels=None, **options):
    found = np.asarray(distances(a, gallery, **options))
    order = np.argsort(found, kind="stable")
    if labels is not None:
        order = order[np.sort(np.unique(np.asarray(labels)[order], return_index=True)[1])]
    return Hits(order[:top], found[order[:top]])
