"""The cost of matching two strips: a norm of their difference (the paper's equation 1).

Costs come from the differences themselves, never from a matrix product. Equal strips therefore
cost exactly 0, and an accelerator's reduced precision (TF32) has nothing to act on.
"""

import operator
from collections.abc import Callable
from functools import reduce

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Shaped

_NARROW = 32  # up to this many features, vector lanes run over items instead of over features
_TILE = 4  # strips of an item that share one pass over a strip of the probe

Gap = Callable[[Array, Array], Array]
Term = Callable[[Array, Array], Array]
Probe = Shaped[Array, "n features"]
Items = Shaped[Array, "items m features"]
Table = Shaped[Array, "n m items"]


def difference(x: Array, y: Array) -> Array:
    return jnp.abs(x - y)


def arrange(items: Items) -> Array:
    """The layout that `cost_table` reads fastest. Strips stay on axis 1."""
    return items.T if items.shape[2] <= _NARROW else items


def cost_table(a: Probe, b: Items, *, norm: float, dtype: jnp.dtype, gap: Gap = difference) -> Table:
    """The norm of the gaps between each strip of `a` and each strip of each item of `b`."""
    working = jnp.int32 if jnp.issubdtype(dtype, jnp.integer) else dtype

    def gaps(x: Array, y: Array) -> Array:
        return gap(x.astype(working), y.astype(working))

    summed = _narrow_sums if a.shape[1] <= _NARROW else _wide_sums
    if norm == 1:
        return summed(gaps, a, b).astype(dtype)
    if norm == 2:
        return _power(summed(lambda x, y: gaps(x, y) ** 2, a, b), 0.5)
    return lax.map(jax.checkpoint(lambda strip: _any_norm(gaps(strip, b), norm).T), a)


def _narrow_sums(term: Term, a: Probe, b: Items) -> Table:
    terms = (term(x[:, None, None], y) for x, y in zip(a.T, b, strict=True))
    return reduce(operator.add, terms)


def _wide_sums(term: Term, a: Probe, b: Items) -> Table:
    """XLA writes a plain sum's terms to memory, but compiles several sums at once to one loop.

    That loop keeps the sums in registers, and for bytes it uses the processor's SAD instruction.
    """

    def pair(item: Array) -> Array:
        tile = _TILE if len(item) % _TILE == 0 else 1
        tiles = item.reshape(-1, tile, 1, item.shape[1])
        terms = [term(a, tiles[:, k]) for k in range(tile)] * (2 if tile == 1 else 1)
        zeros = [jnp.zeros((), terms[0].dtype)] * len(terms)
        sums = lax.reduce(terms, zeros, lambda xs, ys: list(map(operator.add, xs, ys)), [2])
        return jnp.stack(sums[:tile], axis=1).reshape(len(item), len(a)).T

    return jax.vmap(pair, out_axes=-1)(b)


def _any_norm(gaps: Array, norm: float) -> Array:
    """Scaled by the largest gap, so that a high power cannot overflow."""
    largest = gaps.max(axis=-1)
    if norm == float("inf"):
        return largest
    scale = lax.stop_gradient(jnp.where(largest > 0, largest, 1))
    return scale * _power(_power(gaps / scale[..., None], norm).sum(axis=-1), 1 / norm)


def _power(x: Array, exponent: float) -> Array:
    """With a gradient of 0 at 0, where a root's is infinite."""
    safe = jnp.where(x == 0, 1, x)
    return jnp.where(x == 0, 0, jnp.sqrt(safe) if exponent == 0.5 else safe**exponent)
