"""The cost of matching two strips: a norm of their difference (the paper's equation 1).

Costs come from the differences themselves, never from a matrix product. Equal strips therefore
cost exactly 0, and an accelerator's reduced precision (TF32) has nothing to act on.
"""

import operator
from collections.abc import Callable, Sequence
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Shaped

NARROW = 16  # strips of up to this many values are compared without a table
TILE = 4  # strips of each side that share one pass over their values

Gap = Callable[[Array, Array], Array]
Probe = Shaped[Array, "n values"]
Items = Shaped[Array, "items m values"]
Table = Shaped[Array, "n m items"]


def difference(x: Array, y: Array) -> Array:
    return jnp.abs(x - y)


def plain_table(a: Probe, b: Items, norm: float, gap: Gap) -> Table:
    """Each strip of `a` against each strip of each item, for any norm and for gradients."""
    table: Table = lax.map(jax.checkpoint(lambda strip: _norm(gap(strip, b), norm).T), a)
    return table


def tiled_table(a: Probe, b: Items, norm: float, gap: Gap) -> Table:
    """The same for norms 1 and 2, faster. Both lengths are multiples of `TILE`.

    XLA writes a plain sum's terms to memory, but compiles several sums at once to one loop. That
    loop keeps the sums in registers, and uses the processor's instruction for byte distances.
    """
    xs = a.reshape(TILE, -1, 1, a.shape[1])
    ys = b.swapaxes(0, 1).reshape(TILE, -1, 1, len(b), b.shape[2]).astype(a.dtype)
    terms = [gap(x, y) ** int(norm) for x, y in product(xs, ys)]
    zeros = [np.zeros((), a.dtype)] * len(terms)
    sums = lax.reduce(terms, zeros, lambda p, q: list(map(operator.add, p, q)), [3])
    tiles = jnp.stack(sums).reshape(TILE, TILE, *sums[0].shape)
    return _root(tiles.transpose(0, 3, 1, 2, 4).reshape(len(a), -1, len(b)), norm)


def narrow_costs(xs: Sequence[Array], ys: Sequence[Array], norm: float, gap: Gap) -> Array:
    """Norm 1 or 2 for many pairs of strips, given one array for each of a strip's few values."""
    terms = [gap(x, y) ** int(norm) for x, y in zip(xs, ys, strict=True)]
    return _root(sum(terms[1:], terms[0]), norm)


def _norm(gaps: Array, norm: float) -> Array:
    if norm in (1, 2):
        return _root((gaps ** int(norm)).sum(axis=-1), norm)
    largest = gaps.max(axis=-1)
    if norm == float("inf"):
        return largest
    scale = lax.stop_gradient(jnp.where(largest > 0, largest, 1))  # high powers would overflow
    return scale * _root(_root(gaps / scale[..., None], 1 / norm).sum(axis=-1), norm)


def _root(x: Array, degree: float) -> Array:
    """With a gradient of 0 at 0, where a root's is infinite."""
    if degree == 1:
        return x
    safe = jnp.where(x == 0, 1, x)
    return jnp.where(x == 0, 0, jnp.sqrt(safe) if degree == 2 else safe ** (1 / degree))
