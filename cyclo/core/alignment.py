"""The cheapest monotone path between a probe and each of several items, all padded.

The table is filled in stripes of a few rows, and only a stripe's last row is kept. Memory thus
grows with the items' length alone, and under a band a stripe covers only the columns near it.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Int, Int8, Shaped

from cyclo.core.costs import Gap, Items, Probe, Table, arrange, cost_table, difference
from cyclo.core.diagonals import MOVES, sweep, unreachable


class Metric(NamedTuple):
    """Which distance is meant. `cyclo.distance` describes the options."""

    norm: float = 1
    band: int | None = None
    partial: bool = False
    mean: bool = False
    gap: Gap = difference


class Stripes(NamedTuple):
    """How the table is filled: each stripe's size, and the type that sums are held in."""

    rows: int
    columns: int
    dtype: np.dtype[np.generic]


def accumulate(
    a: Probe,
    n: Int[Array, ""],
    b: Items,
    m: Int[Array, " items"],
    starts: Int[Array, " stripes"],
    gamma: ArrayLike | None,
    *,
    metric: Metric,
    stripes: Stripes,
) -> tuple[Shaped[Array, " items"], Int8[Array, "stripes diagonals rows items"]]:
    """Distances from the first `n` strips of `a` to the first `m` of each item, and the moves.

    `starts` holds each stripe's first column. With `metric.partial` the table gains a border of
    one cell on every side, for which `a` must have two strips to spare.
    """
    border, far = int(metric.partial), unreachable(stripes.dtype)
    height, width = stripes.rows, stripes.columns + 2 * border
    empty = jnp.full((b.shape[1] + 2 * border + 1, len(b)), far)
    arranged = arrange(b)

    def fill(above: Array, strips: Array, top: Array, start: Array) -> tuple[Array, Array]:
        seen = lax.dynamic_slice_in_dim(arranged, start, stripes.columns, axis=1)
        costs = cost_table(strips, seen, norm=metric.norm, dtype=stripes.dtype, gap=metric.gap)
        i, j = top + jnp.arange(height)[:, None, None], start + jnp.arange(width)[:, None]
        if metric.partial:
            costs = _with_border(costs, i, j, n, m)
        if metric.band is not None:
            costs = jnp.where(_in_band(i, j, n, m, metric.band), costs, far)
        last = jnp.minimum(n + 2 * border - top, height) - 1
        row, moves = sweep(costs, lax.dynamic_slice_in_dim(above, start, width + 1), last, gamma)
        return lax.dynamic_update_slice_in_dim(empty, row, start + 1, axis=0), moves

    def skip(above: Array, *_: Array) -> tuple[Array, Array]:
        return above, jnp.zeros((height + width - 1, height, len(b)), jnp.int8)

    def step(above: Array, stripe: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        return lax.cond(stripe[1] < n + 2 * border, fill, skip, above, *stripe)

    blocks = jnp.roll(a, border, axis=0).reshape(len(starts), height, -1)
    tops = jnp.arange(len(starts)) * height
    row, moves = lax.scan(step, empty.at[0].set(0), (blocks, tops, starts))
    totals = jnp.take_along_axis(row, m[None] + 2 * border, axis=0)[0]
    if metric.mean:
        totals = totals / (jnp.minimum if metric.partial else jnp.maximum)(n, m)
    return totals, moves


def band_columns(
    tops: Int[np.ndarray, " stripes"], rows: int, n: int, shortest: int, longest: int, band: int
) -> tuple[Int[np.ndarray, " stripes"], int]:
    """Each stripe's first column, and a width that covers the band of every item's length."""
    gentlest, steepest = (np.array([shortest, longest]) - 1) / max(n - 1, 1)
    reach = band * max(1, steepest)
    first = np.floor(tops * gentlest - reach).clip(0)
    final = np.ceil((tops + rows - 1) * steepest + reach).clip(max=longest - 1)
    return first.astype(np.int32), int((final - first).max()) + 1


def trace_back(
    moves: Int8[np.ndarray, "stripes diagonals rows"], starts: np.ndarray, n: int, m: int
) -> Int[np.ndarray, "steps 2"]:
    """The cells from (0, 0) to (n - 1, m - 1), by one item's moves from `accumulate`."""
    path = [(n - 1, m - 1)]
    while path[-1] != (0, 0):
        i, j = path[-1]
        stripe, row = divmod(i, moves.shape[2])
        down, right = MOVES[moves[stripe, row + j - starts[stripe], row]]
        path.append((i - down, j - right))
    return np.array(path[::-1])


def _in_band(i: Array, j: Array, n: Array, m: Array, band: int) -> Array:
    """Within `band` strips of the shorter sequence from the line that joins the corners."""
    reach = jnp.minimum(band, jnp.minimum(n, m)) * (jnp.maximum(n, m) - 1)
    return jnp.abs(i * (m - 1) - j * (n - 1)) <= reach


def _with_border(costs: Table, i: Array, j: Array, n: Array, m: Array) -> Table:
    """Frame the table so that a path passes the longer sequence's two ends at no cost."""
    outer_row, outer_column = (i == 0) | (i == n + 1), (j == 0) | (j == m + 1)
    free = jnp.where(n <= m, outer_row, outer_column)
    inner = jnp.pad(costs, ((0, 0), (1, 1), (0, 0)))
    return jnp.where(free, 0, jnp.where(outer_row | outer_column, unreachable(costs.dtype), inner))
