"""Sketches of a sequence, whose distance is never above that of the sequences themselves.

A strip's values are summed in pools, which by the triangle inequality cannot raise a cost. Then
each run of strips is replaced by the least and the greatest of those sums, so the gap between two
runs is at most the cost of any pair of their strips. A path needs `run` steps to cross a line of
such runs, and so costs at least `run` times the cheapest path between the sketches.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import ArrayLike, Float, Int, Shaped


class Grain(NamedTuple):
    run: int  # strips that share an envelope; the last one also takes those left over
    pool: int  # values in a sum, at most


def choose_pools(
    sample: Shaped[np.ndarray, "strips values"], size: int
) -> Float[np.ndarray, "values pools"]:
    """1 where a value is in a pool. Values that rise and fall together cancel least in a sum.

    Counting agreeing signs is exact, so every machine of a cluster chooses the same pools.
    """
    signs = np.sign(sample - np.median(sample, axis=0)).astype(np.float32)
    pools = np.zeros((sample.shape[1], -(-sample.shape[1] // size)), np.float32)
    free = np.arange(len(pools))
    for pool in pools.T:
        alike = np.argsort(-(signs[:, free[0]] @ signs)[free], kind="stable")[:size]
        pool[free[alike]] = 1
        free = np.delete(free, alike)
    return pools


def sketch(
    b: Shaped[ArrayLike, "items m values"],
    m: Int[ArrayLike, " items"],
    pools: Float[ArrayLike, "values pools"],
    run: int,
) -> Float[Array, "items runs sums"]:
    """Each run's least sums, then its greatest, negated; for runs of one strip, just the sums.

    An item has max(m // run, 1) runs. `run` divides the padded length, or exceeds it.
    """
    b, m = jnp.asarray(b, np.float32), jnp.asarray(m, np.int32)
    sums = jnp.matmul(b, pools, precision="highest")
    if run == 1:
        return sums
    real = jnp.arange(b.shape[1], dtype=np.int32) < m[:, None]
    signed = jnp.where(real[..., None], jnp.concatenate([sums, -sums], axis=2), np.finfo("f4").max)
    least = signed.reshape(len(b), -1, min(run, b.shape[1]), signed.shape[2]).min(axis=2)
    is_last = jnp.arange(least.shape[1], dtype=np.int32) == m[:, None] // run - 1
    following = jnp.concatenate([least[:, 1:], least[:, -1:]], axis=1)
    return jnp.where(is_last[..., None], jnp.minimum(least, following), least)
