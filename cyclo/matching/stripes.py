"""The tuned kernel for equation 2: a block's tables, filled a stripe of a few rows at a time.

Only a stripe's last row is kept, so memory grows with the lengths and not with their product.
Loops end with the block's longest pair, and under a band they cover only the columns near it.

Diagonal k of a stripe holds its cells (r, k - r), under one more that lies in the row above.
Rows past a probe's end copy the row above them. A partial match of all the item enters by a free
column before the first, and leaves by one after the last.
"""

import math
from typing import Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Int, Shaped

from cyclo.core.alignment import Metric
from cyclo.matching.blocks import Block, entry, loop, window, written
from cyclo.matching.plans import Dtype, Plan, unreachable
from cyclo.matching.tiles import Diagonals, block_costs

MOVES = ((1, 1), (1, 0), (0, 1))  # the ways into a cell; of equally cheap ones the first is taken
LEAD = 2  # diagonals that a trail holds before diagonal 0
UNROLL = 3  # steps that bring the three diagonals round to their own buffers, so none is copied

Keep = Literal["moves", "sums"] | None


class Filled(NamedTuple):
    """Each lane's distance before any `mean`, the column in which its path ends, and the trail.

    The trail has the move into each cell, or each diagonal's sums, at [stripe, LEAD + k].
    """

    totals: Shaped[Array, " lanes"]
    ends: Int[Array, " lanes"]
    trail: Shaped[Array, "stripes diagonals rows lanes"] | None


class Spans(NamedTuple):
    """The first and final diagonal on which each row of a stripe has a cell that paths may use."""

    first: Int[Array, "rows lanes"]
    final: Int[Array, "rows lanes"]  # negative in rows past the probe's end
    first_column: Int[Array, ""]  # of any of those cells
    final_column: Int[Array, ""]


def spans_of(block: Block, stripe: Array, metric: Metric, rows: int) -> Spans:
    r = jnp.arange(rows, dtype=np.int32)[:, None]
    i = stripe * rows + r
    lowest, highest = metric.band_limits(block.n, block.m)
    first, final = jnp.maximum(i + lowest, 0), jnp.minimum(i + highest, block.m - 1)
    real_final = jnp.where(i < block.n, final + r, -1)
    return Spans(first + r, real_final, first[0].min(), final[-1].max())


def count_stripes(block: Block, plan: Plan) -> Array:
    return (block.n.max() - 1) // plan.rows + 1


def fill(block: Block, metric: Metric, plan: Plan, dtype: Dtype, keep: Keep = None) -> Filled:
    costs, far = block_costs(block, metric.cost, plan, dtype), unreachable(dtype)
    margin = plan.rows + LEAD + UNROLL  # of a row, on each side of its real columns
    columns = jnp.arange(-margin, block.b.shape[1] + margin, dtype=np.int32)[:, None]
    whole_probe = metric.takes_probe_whole(block.n, block.m) & bool(metric.partial)

    def add_stripe(
        stripe: Array, state: tuple[Array, Array | None, Filled]
    ) -> tuple[Array, Array | None, Filled]:
        row, table, found = state
        spans = spans_of(block, stripe, metric, plan.rows)
        diagonals, table = costs.of_stripe(stripe, spans.first_column, spans.final_column, table)
        trail = None if found.trail is None else entry(found.trail, stripe)
        row, trail = _sweep(block, diagonals, spans, row, trail, metric, margin, keep)
        ends = _cheapest_exit(block, row, columns, whole_probe) if metric.partial else block.m - 1
        totals = jnp.take_along_axis(row, margin + ends[None], axis=0, mode="clip")[0]
        unfinished = stripe * plan.rows < block.n
        return (
            row,
            table,
            Filled(
                jnp.where(unfinished, totals, found.totals),
                jnp.where(unfinished, ends, found.ends),
                None
                if found.trail is None or trail is None
                else written(found.trail, trail[None], stripe),
            ),
        )

    top = jnp.where((columns == -1) | whole_probe, jnp.zeros(plan.lanes, dtype), far)
    nothing = Filled(
        top[0], jnp.zeros(plan.lanes, np.int32), _empty_trail(block, plan, dtype, keep)
    )
    return loop(0, count_stripes(block, plan), add_stripe, (top, costs.table, nothing))[2]


def _cheapest_exit(block: Block, row: Array, columns: Array, whole_probe: Array) -> Array:
    """The column of the last row in which a partial match ends. Of equals, the latest match."""
    exits = jnp.where(whole_probe, columns >= 0, columns >= block.m - 1)
    exits &= columns <= jnp.where(whole_probe, block.m - 1, block.m)
    totals = jnp.where(exits, row, unreachable(row.dtype))
    cheapest = exits & ~(totals > totals.min(axis=0))
    last = jnp.where(cheapest, columns, -1).max(axis=0)
    return jnp.where(whole_probe, last, jnp.where(cheapest, columns, block.m).min(axis=0))


def _empty_trail(block: Block, plan: Plan, dtype: Dtype, keep: Keep) -> Array | None:
    if keep is None:
        return None
    size = math.ceil(block.a.shape[1] / plan.rows), LEAD + block.b.shape[1] + plan.rows + UNROLL
    if keep == "moves":
        return jnp.zeros((*size, plan.rows, plan.lanes), np.int8)
    return jnp.full((*size, plan.rows + 1, plan.lanes), np.inf, dtype)


def _sweep(
    block: Block,
    diagonals: Diagonals,
    spans: Spans,
    row: Array,
    trail: Array | None,
    metric: Metric,
    margin: int,
    keep: Keep,
) -> tuple[Array, Array | None]:
    """Replace `row`, which lies above the stripe, by the stripe's last row."""
    rows, far = len(spans.first), unreachable(row.dtype)
    start, final = spans.first_column - (LEAD if keep == "sums" else 0), spans.final_column
    if metric.partial:
        start, final = jnp.full_like(start, -1), block.m.max()
    r = jnp.arange(rows, dtype=np.int32)[:, None]
    free_sides = ~metric.takes_probe_whole(block.n, block.m)

    def under_row(k: Array, row: Array, cells: Array) -> Array:
        return jnp.concatenate([window(row, margin + k + 1, 1), cells])

    State = tuple[Array, Array, Array, Array | None]

    def step(k: Array, state: State) -> State:
        older, old, row, trail = state
        corner, up, left = older[:-1], old[:-1], old[1:]
        before, real = _least(corner, up, left, block.gamma), spans.final >= 0
        others = jnp.where(real, far, up)
        if metric.partial is True:
            free = free_sides & real & ((k - r == -1) | (k - r == block.m))
            others = jnp.where(free, before, others)
        allowed = (spans.first <= k) & (k <= spans.final)
        new = under_row(k, row, jnp.where(allowed, diagonals(k) + before, others))
        new = lax.optimization_barrier(new)  # or XLA computes it again for each later reader
        if trail is not None:
            move = jnp.where(corner <= jnp.minimum(up, left), 0, jnp.where(up <= left, 1, 2))
            kept = new if keep == "sums" else move.astype(np.int8)
            trail = written(trail, kept[None], LEAD + k)
        return old, new, written(row, new[-1:], margin + k - rows + 1), trail

    def steps(number: Array, state: State) -> State:
        for offset in range(UNROLL):
            state = step(start + number * UNROLL + offset, state)
        return state

    empty = jnp.full((rows, row.shape[1]), far)
    first = under_row(start - 2, row, empty), under_row(start - 1, row, empty), row, trail
    return loop(0, (final + rows - 1 - start) // UNROLL + 1, steps, first)[2:]


def _least(corner: Array, up: Array, left: Array, gamma: Array | None) -> Array:
    """`alignment.least`, without the cheapest way's exponential, which is 1."""
    lower, higher = jnp.minimum(up, left), jnp.maximum(up, left)
    lowest = jnp.minimum(corner, lower)
    if gamma is None:
        return lowest
    others = (jnp.exp((lowest - way) / gamma) for way in (higher, jnp.maximum(corner, lower)))
    return jnp.where(lowest < jnp.inf, lowest - gamma * jnp.log(sum(others, 1.0)), lowest)
