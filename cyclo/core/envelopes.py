"""Sketches of a sequence, whose distance is never above that of the sequences themselves.

Neighbouring values of a strip are summed, which by the triangle inequality cannot raise a cost.
Then each run of strips is replaced by the least and the greatest of those sums, so the gap between
two runs is at most the cost of any pair of their strips. A path needs `run` steps to cross a line
of such runs, and so costs at least `run` times the cheapest path between the sketches.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from cyclo.core.costs import Items


class Grain(NamedTuple):
    run: int  # strips that share an envelope; the last one also takes those left over
    pool: int  # values that are summed


def excess(x: Array, y: Array) -> Array:
    """The gap between a probe's sketch, once mirrored, and an item's."""
    return jnp.maximum(y - x, 0)


def sketch(b: Items, m: Int[Array, " items"], grain: Grain) -> Float[Array, "items runs sums"]:
    """Each run's least sums, then its greatest, negated. An item has max(m // run, 1) runs."""
    (items, width, values), (run, pool) = b.shape, grain
    whole = jnp.pad(b, ((0, 0), (0, -width % run), (0, -values % pool))).astype(jnp.float32)
    sums = sum(whole[..., offset::pool] for offset in range(pool))
    real = jnp.arange(whole.shape[1]) < m[:, None]
    signed = jnp.where(real[..., None], jnp.concatenate([sums, -sums], axis=2), jnp.finfo("f4").max)
    least = signed.reshape(items, -1, run, signed.shape[2]).min(axis=2)
    is_last = jnp.arange(least.shape[1]) == m[:, None] // run - 1
    following = jnp.concatenate([least[:, 1:], least[:, -1:]], axis=1)
    return jnp.where(is_last[..., None], jnp.minimum(least, following), least)
