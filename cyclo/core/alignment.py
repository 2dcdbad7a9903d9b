"""The cheapest monotone path between a probe and each of several items, all padded.

The table is filled in stripes of a few rows, and only a stripe's last row is kept. Memory thus
grows with the items' length alone, and under a band a stripe covers only the columns near it.

For a partial match the table gains a border of one cell on every side. Along that border a path
passes the two ends of the longer sequence at no cost.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Int, Int8, Shaped

from cyclo.core.costs import (
    NARROW,
    Gap,
    Items,
    Probe,
    difference,
    narrow_costs,
    plain_table,
    tiled_table,
)
from cyclo.core.diagonals import MOVES, Costs, Span, run, skew, sweep, unreachable


class Metric(NamedTuple):
    """Which distance is meant. `cyclo.distance` describes the options."""

    norm: float = 1
    band: int | None = None
    partial: bool = False
    mean: bool = False
    gap: Gap = difference


class Stripes(NamedTuple):
    """How the table is filled: each stripe's size and the type that sums are held in.

    `plain` costs take any norm and have cheap gradients; the others are faster.
    """

    rows: int
    columns: int
    dtype: np.dtype[np.generic]
    plain: bool


class Trail(NamedTuple):
    """What a traceback needs: each stripe's moves, and its first column."""

    moves: Int8[Array, "stripes diagonals rows*items"]
    starts: Int[Array, " stripes"]


def accumulate(
    a: Probe,
    n: Int[Array, ""],
    b: Items,
    m: Int[Array, " items"],
    gamma: ArrayLike | None,
    *,
    metric: Metric,
    stripes: Stripes,
) -> tuple[Shaped[Array, " items"], Trail]:
    """Distances from the first `n` strips of `a` to the first `m` strips of each item.

    `a` fills a whole number of stripes, and for a partial match it has two strips to spare.
    """
    border, rows = int(metric.partial), stripes.rows
    columns = stripes.columns + 2 * border
    empty = jnp.full((b.shape[1] + 2 * border + 1, len(b)), unreachable(stripes.dtype))
    narrow = a.shape[1] <= NARROW and not stripes.plain
    costs_of = (_narrow_costs if narrow else _table_costs)(b, metric, stripes)
    lowest, highest = _band(n, m, metric.band, len(a) + len(empty))

    def fill(above: Array, strips: Array, top: Array, start: Array) -> tuple[Array, Array]:
        i = top + jnp.arange(rows)[:, None]

        def span(first: ArrayLike, final: ArrayLike) -> Span:
            ends = (jnp.broadcast_to(i - top + j - start, (rows, len(b))) for j in (first, final))
            return Span(*(end.ravel() for end in ends))

        first, final = _open_columns(i, n, m) if metric.partial else (0, m - 1)
        first = jnp.maximum(first, jnp.maximum(start, i + lowest))
        allowed = span(first, jnp.minimum(final, i + highest))
        paid = span(1, jnp.where((i >= 1) & (i <= n), m, 0)) if metric.partial else None
        last = jnp.minimum(n + 2 * border - top, rows) - 1
        seen = run(above, start, columns + 1)
        row, moves = sweep(costs_of(strips, start), seen, last, allowed, paid, gamma)
        return lax.dynamic_update_slice_in_dim(empty, row, start + 1, axis=0), moves

    def skip(above: Array, *_: Array) -> tuple[Array, Array]:
        return above, jnp.zeros((rows + columns - 1, rows * len(b)), jnp.int8)

    def step(above: Array, stripe: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        row, moves = lax.cond(stripe[1] < n + 2 * border, fill, skip, above, *stripe)
        return row, moves

    blocks = jnp.roll(a, border, axis=0).reshape(-1, rows, a.shape[1])
    tops = jnp.arange(len(blocks)) * rows
    starts = jnp.clip(tops - border + lowest.min(), 0, b.shape[1] - stripes.columns)
    row, moves = lax.scan(step, empty.at[0].set(0), (blocks, tops, starts))
    totals = jnp.take_along_axis(row, m[None] + 2 * border, axis=0)[0]
    if metric.mean:
        totals = totals / (jnp.minimum if metric.partial else jnp.maximum)(n, m)
    return totals, Trail(moves, starts)


def trace_back(trail: Trail, n: int, m: int, *, partial: bool) -> Int[np.ndarray, "steps 2"]:
    """The cells of the cheapest path, in order, by the trail of a single item."""
    moves, starts, border = np.asarray(trail.moves), trail.starts.tolist(), int(partial)
    cells = [(n + 2 * border - 1, m + 2 * border - 1)]
    while cells[-1] != (0, 0):
        i, j = cells[-1]
        stripe, row = divmod(i, moves.shape[2])
        down, right = MOVES[moves[stripe, row + j - starts[stripe], row]]
        cells.append((i - down, j - right))
    path = np.array(cells[::-1]) - border
    return np.asarray(path[((path >= 0) & (path < (n, m))).all(axis=1)])


def _band(n: Array, m: Array, band: int | None, widest: int) -> tuple[Array, Array]:
    """The range of j - i: the diagonals through the two corners, those between, and `band` more."""
    radius = widest if band is None else min(band, widest)
    return jnp.minimum(m - n, 0) - radius, jnp.maximum(m - n, 0) + radius


def _open_columns(i: Array, n: Array, m: Array) -> tuple[Array, Array]:
    """The first and final column that a partial match may use in row `i` of the bordered table."""
    inner = (i >= 1) & (i <= n)
    first = jnp.where(n <= m, inner, jnp.where(i > n, m + 1, 0))
    return first, jnp.where(n <= m, m + 1 - inner, jnp.where(i == 0, 0, m + 1))


def _table_costs(b: Items, metric: Metric, stripes: Stripes) -> Callable[[Probe, Array], Costs]:
    """A stripe's costs, from its strips and first column, through a table."""
    border = int(metric.partial)

    def costs_of(strips: Probe, start: Array) -> Costs:
        seen = lax.dynamic_slice_in_dim(b, start, stripes.columns, 1, allow_negative_indices=False)
        tabulate = plain_table if stripes.plain else tiled_table
        table = tabulate(strips.astype(stripes.dtype), seen, metric.norm, metric.gap)
        return skew(jnp.pad(table, ((0, 0), (border, border), (0, 0))))

    return costs_of


def _narrow_costs(b: Items, metric: Metric, stripes: Stripes) -> Callable[[Probe, Array], Costs]:
    """The same without a table: down a diagonal, the probe runs forward and the items backward."""
    border, rows, items = int(metric.partial), stripes.rows, len(b)
    padded = jnp.pad(b.T[:, ::-1].astype(stripes.dtype), ((0, 0), (rows, rows), (0, 0)))
    backward = list(padded.reshape(len(padded), -1))
    steps = jnp.arange(rows + stripes.columns + 2 * border - 1)

    def costs_of(strips: Probe, start: Array) -> Costs:
        forward = list(jnp.repeat(strips.T.astype(stripes.dtype), items, axis=1))

        def read(offset: Array) -> Array:
            facing = [run(values, offset, rows * items) for values in backward]
            return narrow_costs(forward, facing, metric.norm, metric.gap)

        return Costs(read, (rows + b.shape[1] - 1 + border - start - steps) * items)

    return costs_of
