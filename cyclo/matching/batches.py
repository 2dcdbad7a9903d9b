"""Any number of pairs, matched a block at a time in one program on the device."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Shaped

from cyclo.core.alignment import Metric
from cyclo.core.costs import L1, SQUARED, Norm
from cyclo.matching.blocks import Block, loop, varying_like, window, written
from cyclo.matching.plans import Dtype, Plan, round_up
from cyclo.matching.stripes import fill

# From a block to its distances before any `mean`, and whatever else is wanted of each lane.
Kernel = Callable[[Block, Metric, Plan, Dtype], tuple[Array, Any]]


class Pairs(NamedTuple):
    """The first `n` strips of probe `i` against the first `m` of item `j`.

    Each is an array, NumPy's or JAX's, with an entry for each pair. `gamma` may be None.
    """

    i: Any
    j: Any
    n: Any
    m: Any
    gamma: Any


def totals_only(block: Block, metric: Metric, plan: Plan, dtype: Dtype) -> tuple[Array, None]:
    return fill(block, metric, plan, dtype).totals, None


def sum_type(x: Dtype, y: Dtype, values_on_path: int, metric: Metric, *, soft: bool) -> Dtype:
    """int32 where bytes cannot overflow it, and otherwise a float that holds the strips."""
    if not x == y == np.uint8:
        return np.dtype(np.float32 if fits_float32(x) and fits_float32(y) else np.float64)
    if not soft and isinstance(metric.cost, Norm) and metric.cost in (L1, SQUARED):
        largest = np.iinfo(np.uint8).max ** metric.cost.power * values_on_path
        if largest < np.iinfo(np.int32).max:
            return np.dtype(np.int32)
    return default_float()


def fits_float32(dtype: Dtype) -> bool:
    return dtype.itemsize <= 2 or dtype == np.float32


def default_float() -> Dtype:
    """float64 in JAX's x64 mode."""
    return np.dtype(jax.dtypes.canonicalize_dtype(np.float64))


def match_pairs(
    kernel: Kernel,
    xs: Shaped[Array, "probes n values"],
    ys: Shaped[Array, "items m values"],
    pairs: Pairs,
    count: Array | int,
    *,
    metric: Metric,
    plan: Plan,
    dtype: Dtype,
) -> tuple[Shaped[Array, " pairs"], Any]:
    """What `kernel` finds for the first `count` pairs. Pairs of like lengths should be together."""
    size, room = len(pairs.i), round_up(len(pairs.i), plan.lanes)
    pairs = jax.tree.map(lambda each: jnp.pad(each, (0, room - size), mode="edge"), pairs)
    inputs = xs, ys, pairs, count
    xs, ys, pairs, count = varying_like(inputs, (xs, ys, pairs, jnp.asarray(count, np.int32)))

    @jax.jit
    def match_block(xs: Array, ys: Array, some: Pairs) -> tuple[Array, Any]:
        a = xs if len(xs) == 1 else xs.at[some.i].get(mode="clip")
        n, m = (some.n[:1], some.m[:1]) if plan.uniform else (some.n, some.m)
        block = Block(a, ys.at[some.j].get(mode="clip"), n, m, some.gamma)
        return kernel(block, metric, plan, dtype)

    def pairs_from(start: Array | int) -> Pairs:
        some: Pairs = jax.tree.map(lambda each: window(each, start, plan.lanes), pairs)
        return some

    def add_block(number: Array, found: tuple[Array, Any]) -> Any:
        new = match_block(xs, ys, pairs_from(number * plan.lanes))
        return jax.tree.map(lambda old, part: written(old, part, number * plan.lanes), found, new)

    shapes = match_block.eval_shape(xs, ys, pairs_from(0))
    zeros = jax.tree.map(lambda each: jnp.zeros((room, *each.shape[1:]), each.dtype), shapes)
    found = loop(0, (count - 1) // plan.lanes + 1, add_block, zeros)
    totals, more = jax.tree.map(lambda each: each[:size], found)
    return totals, more


def averaged(totals: Array, n: Array, m: Array, metric: Metric) -> Array:
    """With `mean` applied, if the metric asks for it."""
    if not metric.mean:
        return totals
    dtype = default_float() if totals.dtype.kind == "i" else totals.dtype
    return totals.astype(dtype) / metric.divisor(n, m).astype(dtype)
