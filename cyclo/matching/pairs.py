"""Distances and alignments between sequences of strips."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np


class Alignment(NamedTuple):
    distance: jax.Array
    path: np.ndarray


class Hits(NamedTuple):
    indices: np.ndarray
    distances: np.ndarray


class Gallery(list):
    pass


def _pad(a):
    a = np.asarray(a, np.float32)
    return np.pad(a, ((0, -len(a) % 32), (0, 0)))


@partial(jax.jit, static_argnames="norm")
def _table(a, b, n, m, norm, skip):
    cost = jnp.linalg.norm(a[:, None] - b[None], ord=norm, axis=-1)
    i = jnp.arange(len(a))

    def step(carry, k):
        two, one = carry
        j = k - i
        shift = lambda d: jnp.concatenate([jnp.full(1, jnp.inf), d[:-1]])
        start = jnp.where(k == 0, 0, jnp.where((i == 0) | (j == 0), k * skip, jnp.inf))
        best = jnp.minimum(jnp.minimum(shift(two), shift(one)), jnp.minimum(one, start))
        new = jnp.where((j >= 0) & (j < m) & (i < n), best + cost[i, j], jnp.inf)
        left = n + m - 2 - k
        end = jnp.where(left == 0, 0, jnp.where(((i == n - 1) | (j == m - 1)) & (left > 0), left * skip, jnp.inf))
        return (one, new), (new, jnp.min(new + end))

    empty = jnp.full(len(a), jnp.inf)
    table, ends = jax.lax.scan(step, (empty, empty), jnp.arange(len(a) + len(b)))[1]
    return ends.min(), table


def distance(a, b, *, norm=1, band=None, skip=None, mean=False):
    total = _table(_pad(a), _pad(b), len(a), len(b), norm, np.inf if skip is None else skip)[0]
    return total / max(len(a), len(b)) if mean else total


def align(a, b, *, norm=1, band=None, skip=None, mean=False):
    table = np.asarray(_table(_pad(a), _pad(b), len(a), len(b), norm, np.inf)[1])
    path = [(len(a) - 1, len(b) - 1)]
    while path[-1] != (0, 0):
        i, j = path[-1]
        steps = [c for c in ((i - 1, j - 1), (i - 1, j), (i, j - 1)) if min(c) >= 0]
        path.append(min(steps, key=lambda c: table[sum(c), c[0]]))
    return Alignment(distance(a, b, norm=norm, skip=skip, mean=mean), np.array(path[::-1]))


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
