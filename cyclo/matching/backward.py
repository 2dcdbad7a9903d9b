"""Going back through a block's filled tables: the cheapest paths, and gradients."""

from functools import partial
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int, Shaped

from cyclo.core.alignment import Metric, log_share
from cyclo.core.costs import Norm, each_with_each
from cyclo.matching.blocks import Block, entry, loop, split, tree_sum, varying_like, written
from cyclo.matching.plans import Dtype, Plan
from cyclo.matching.stripes import LEAD, MOVES, UNROLL, Filled, count_stripes, fill, spans_of
from cyclo.matching.tiles import block_costs

_TERMS = 16  # strips whose pulls on another strip are added in one pass


class Gradients(NamedTuple):
    """Of each pair's distance."""

    a: Float[Array, "*pairs n values"]
    b: Float[Array, "*pairs m values"]
    gamma: Float[Array, " *pairs"]


def with_paths(
    block: Block, metric: Metric, plan: Plan, dtype: Dtype
) -> tuple[Shaped[Array, " lanes"], Int[Array, "lanes steps 2"]]:
    """Each lane's distance, and the cells of its cheapest path, followed by rows of -1."""
    filled = fill(block, metric, plan, dtype, keep="moves")
    return filled.totals, _trace_back(block, filled, plan)


def with_gradients(
    block: Block, metric: Metric, plan: Plan, dtype: Dtype
) -> tuple[Float[Array, " lanes"], Gradients]:
    """Padding is replaced by the last real strip, at which any cost has a sound gradient."""
    a = jnp.broadcast_to(block.a, (plan.lanes, *block.a.shape[1:]))
    shared = len(block.a) == 1 and plan.lanes > 1
    a, b = _edge_padded(a, block.n).astype(dtype), _edge_padded(block.b, block.m).astype(dtype)
    forward = block._replace(a=block.a if shared else a, b=b)
    if block.gamma is not None:
        filled = fill(forward, metric, plan, dtype, keep="sums")
        return filled.totals, _soft_gradients(forward, a, cast(Array, filled.trail), metric, plan)
    totals, paths = with_paths(forward, metric, plan, dtype)

    def path_cost(a: Array, b: Array, path: Array) -> Array:
        real = path[:, 0] >= 0
        i, j = jnp.where(real[:, None], path, path[0]).T
        return jnp.where(real, jax.vmap(metric.cost)(a[i], b[j]), 0).sum().astype(dtype)

    of_a, of_b = jax.vmap(jax.grad(path_cost, (0, 1)))(a, b, paths)
    return totals, Gradients(of_a, of_b, jnp.zeros_like(totals))


def _edge_padded(strips: Array, lengths: Array) -> Array:
    last = jnp.take_along_axis(strips, lengths[:, None, None] - 1, axis=1, mode="clip")
    real = jnp.arange(strips.shape[1], dtype=np.int32) < lengths[:, None]
    return jnp.where(real[..., None], strips, last)


def _trace_back(block: Block, filled: Filled, plan: Plan) -> Array:
    moves, lanes = cast(Array, filled.trail), jnp.arange(plan.lanes, dtype=np.int32)
    longest = block.a.shape[1] + block.b.shape[1] - 1

    def step(number: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        cell, visited = state
        i, j = cell.T
        stripe, row = jnp.divmod(i, plan.rows)
        move = moves.at[stripe, LEAD + row + j, row, lanes].get(mode="clip")
        real = (i >= 0) & (j >= 0) & (j < block.m)
        visited = written(visited, jnp.where(real[:, None], cell, -1)[None], number)
        return cell - jnp.array(MOVES, np.int32)[move], visited

    last = jnp.stack([block.n - 1, filled.ends], axis=1)
    nowhere = jnp.full((longest + 1, plan.lanes, 2), -1, np.int32)
    visited = loop(0, (block.n + block.m).max(), step, (last, nowhere))[1].swapaxes(0, 1)
    real, steps = visited[..., 0] >= 0, jnp.arange(longest + 1, dtype=np.int32)
    backward = jnp.where(real, steps, 0).max(axis=1, keepdims=True) - steps[:-1]
    paths = jnp.take_along_axis(visited, backward[..., None].clip(0), axis=1)
    return jnp.where(backward[..., None] >= 0, paths, -1)


def _soft_gradients(block: Block, a: Array, trail: Array, metric: Metric, plan: Plan) -> Gradients:
    """A cell's share of all paths flows back from the last cell, and weighs its cost's gradient."""
    dtype, rows, m, stripes = trail.dtype, plan.rows, block.b.shape[1], count_stripes(block, plan)
    xs, ys = split(a.transpose(1, 2, 0), 0, rows), block.b.transpose(1, 2, 0)
    columns, r = jnp.arange(m, dtype=np.int32), jnp.arange(rows, dtype=np.int32)[:, None]
    tuned = plan.kernel != "plain"
    costs = block_costs(block, metric.cost, plan, dtype) if tuned and _has_root(metric) else None

    def add_stripe(
        number: Array, state: tuple[Array, Array, Gradients]
    ) -> tuple[Array, Array, Gradients]:
        below, sums, found = state
        stripe = stripes - 1 - number
        spans = spans_of(block, stripe, metric, rows)
        last_cell = ((block.n - 1) // rows == stripe) & (columns[:, None] == block.m - 1)
        ways, of_gamma = _ways_in(sums, spans.final >= 0, cast(Array, block.gamma))
        shares, above = _flow_back(ways, jnp.where(last_cell, 1, below))
        shares = jnp.where(spans.final >= 0, shares, 0)
        of_gamma = found.gamma + jnp.where(shares > 0, shares * of_gamma[:-1], 0).sum(axis=(0, 1))
        if costs is not None:  # the gradient of a root is that of its square over twice the root
            limits = spans.first_column, spans.final_column
            diagonals = costs.of_stripe(stripe, *limits, costs.table)[0]
            roots = lax.map(diagonals, jnp.arange(len(shares), dtype=np.int32))
            shares = jnp.where((shares > 0) & (roots > 0), shares / (2 * roots), 0)
        weights = shares[r + columns, r]
        of_x, of_y = (_tuned_pulls if tuned else _plain_pulls)(
            weights, entry(xs, stripe), ys, metric
        )
        next_sums = entry(trail, stripe - 1)  # XLA does not vectorise what slices them itself
        return (
            above,
            next_sums,
            Gradients(written(found.a, of_x[None], stripe), found.b + of_y, of_gamma),
        )

    zeros = Gradients(jnp.zeros_like(xs), jnp.zeros_like(ys), jnp.zeros(plan.lanes, dtype))
    found = loop(
        0,
        stripes,
        add_stripe,
        (jnp.zeros((m, plan.lanes), dtype), entry(trail, stripes - 1), zeros),
    )[2]
    of_a = found.a.reshape(-1, *xs.shape[2:])[: a.shape[1]]
    return Gradients(of_a.transpose(2, 0, 1), found.b.transpose(2, 0, 1), found.gamma)


def _has_root(metric: Metric) -> bool:
    return metric.cost == Norm(2)


def _ways_in(sums: Array, real: Array, gamma: Array) -> tuple[list[Array], Array]:
    """For a stripe's cells by diagonal: each of `MOVES`' weight, then one over the weights' sum.

    Also the slope of the cell's soft minimum in gamma.
    """
    before = sums[:-2, :-1], sums[1:-1, :-1], sums[1:-1, 1:]
    lowest = jnp.minimum(before[0], jnp.minimum(before[1], before[2]))
    copied = -np.inf, 0, -np.inf  # in a row past the probe's end
    logs = [
        jnp.where(real, log_share(way, lowest, gamma), otherwise)
        for way, otherwise in zip(before, copied, strict=True)
    ]
    weights = [jnp.exp(log) for log in logs]
    scale = 1 / jnp.maximum(tree_sum(weights), 1)
    weighted = [jnp.where(w > 0, w * log, 0) for w, log in zip(weights, logs, strict=True)]
    return [*weights, scale], tree_sum(weighted) * scale + jnp.log(scale)


def _flow_back(ways: list[Array], below: Array) -> tuple[Array, Array]:
    """The share of each cell of a stripe, by diagonal, and what flows on into the row above.

    `below` is what flows into the stripe's last row.
    """
    (diagonals, rows, lanes), m = ways[0].shape, len(below)
    inflow = jnp.pad(below, ((rows, diagonals - m - rows), (0, 0)))[:, None]

    # As in the forward scan, a diagonal's first entry lies in the row above.
    def step(after: tuple[Array, Array], k: Array) -> tuple[tuple[Array, Array], Array]:
        cells, later = (each[1:] * entry(ways[3], k + ahead) for ahead, each in enumerate(after))
        corner, up, left = entry(ways[0], k + 1), entry(ways[1], k), entry(ways[2], k)
        upward = jnp.concatenate([cells * up + later * corner, entry(inflow, k)])
        earlier = lax.optimization_barrier(upward + jnp.pad(cells * left, ((1, 0), (0, 0))))
        return (earlier, after[0]), earlier

    empty = varying_like(below, jnp.zeros((rows + 1, lanes), below.dtype))
    numbers = jnp.arange(diagonals, dtype=np.int32)
    earlier: Array = lax.scan(step, (empty, empty), numbers, reverse=True, unroll=UNROLL)[1]
    return earlier[1:, 1:], earlier[:m, 0]  # entry k is diagonal k - 1


def _tuned_pulls(weights: Array, xs: Array, ys: Array, metric: Metric) -> tuple[Array, Array]:
    """The gradients of the weighted sum of absolute or squared differences. Lanes come last."""
    squared = cast(Norm, metric.cost).power == 2

    def slope(weight: Array, x: Array, y: Array) -> Array:
        if squared:
            return 2 * weight * (x - y)
        return jnp.where(x > y, weight, jnp.where(x < y, -weight, 0))

    def pull_on(these: Array, others: Array, weights: Array) -> Array:
        def add_some(total: Array, some: tuple[Array, Array]) -> tuple[Array, None]:
            terms = [slope(weight[:, None], these, y) for y, weight in zip(*some, strict=True)]
            return total + tree_sum(terms), None

        size = min(_TERMS, len(others))
        pieces = split(others, 0, size), split(weights, 0, size)
        total: Array = lax.scan(add_some, varying_like(weights, jnp.zeros_like(these)), pieces)[0]
        return total

    return pull_on(xs, ys, weights.swapaxes(0, 1)), pull_on(ys, xs, weights)


def _plain_pulls(weights: Array, xs: Array, ys: Array, metric: Metric) -> tuple[Array, Array]:
    """The same for any cost. Rows past the probe's end weigh nothing, and take its first strip."""
    xs = jnp.where((weights > 0).any(axis=1)[:, None], xs, xs[0])
    tables = jax.vmap(partial(each_with_each, metric.cost), 2, 2)
    of_x, of_y = jax.vjp(lambda x, y: tables(x, y).astype(weights.dtype), xs, ys)[1](weights)
    return of_x, of_y
