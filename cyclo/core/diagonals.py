"""The paper's equation 2, one anti-diagonal at a time.

    C[i, j] = cost[i, j] + min(C[i - 1, j - 1], C[i - 1, j], C[i, j - 1])

The cells of an anti-diagonal k = i + j depend only on the two before it, so each step of the scan
updates a whole diagonal of every item at once. A diagonal is flat, row after row with the items
side by side: XLA vectorises one long loop, and not a short loop inside another.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Bool, Int, Int8, Shaped

MOVES = ((1, 1), (1, 0), (0, 1))  # the ways into a cell; of equally cheap ones the first is taken

Diagonal = Shaped[Array, " rows*items"]
Pair = tuple[Array, Array]

# Without this, XLA computes a diagonal again for each later one that reads it.
_kept: Callable[[Array], Array] = lax.optimization_barrier


class Span(NamedTuple):
    """A run of cells in each row of each item, as its first and final diagonal."""

    first: Int[Array, " rows*items"]
    final: Int[Array, " rows*items"]

    def holds(self, k: Array) -> Bool[Array, " rows*items"]:
        return (self.first <= k) & (k <= self.final)


class Costs(NamedTuple):
    """The costs on diagonal k are `read(inputs[k])`."""

    read: Callable[[Array], Diagonal]
    inputs: Shaped[Array, "rows+columns-1 ..."]


def unreachable(dtype: jnp.dtype) -> np.ndarray:
    """Stands for infinity, and leaves gradients finite."""
    return np.array(np.iinfo(dtype).max if jnp.issubdtype(dtype, jnp.integer) else 1e30, dtype)


def skew(table: Shaped[Array, "rows columns items"]) -> Costs:
    """A table by diagonals: rows read back one cell shorter than they were written shift by one."""
    rows, columns, items = table.shape
    padded = jnp.pad(table, ((0, 0), (0, rows), (0, 0))).reshape(-1, items)
    shifted = padded[:-rows].reshape(rows, rows + columns - 1, items)
    return Costs(lambda diagonal: diagonal, shifted.swapaxes(0, 1).reshape(-1, rows * items))


def sweep(
    costs: Costs,
    above: Shaped[Array, "columns+1 items"],
    last: Array,
    allowed: Span,
    paid: Span | None,
    gamma: ArrayLike | None,
) -> tuple[Shaped[Array, "columns items"], Int8[Array, "rows+columns-1 rows*items"]]:
    """Row `last` of C for a block of cells, and the move into each cell, by diagonal.

    `above` is the row of C over the block, from the column before its first. Paths keep to
    `allowed` cells, and those outside `paid` are free. With `gamma`, the minimum is a soft one of
    that temperature.
    """
    columns, items = len(above) - 1, above.shape[1]
    far = unreachable(above.dtype)

    # A diagonal has one row more than the block: its first lies in the row above.
    def step(before: Pair, each: Pair) -> tuple[Pair, Pair]:
        (older, old), (k, given) = before, each
        corner, up, left = older[:-items], old[:-items], old[items:]
        cost = costs.read(given)
        if paid is not None:
            cost = jnp.where(paid.holds(k), cost, 0)
        cells = jnp.where(allowed.holds(k), cost + _least(corner, up, left, gamma), far)
        new = jnp.concatenate([run(above.ravel(), (k + 2) * items, items), cells])
        new = _kept(new)
        move = jnp.where(corner <= jnp.minimum(up, left), 0, jnp.where(up <= left, 1, 2))
        return (old, new), (run(new, (last + 1) * items, items), move.astype(jnp.int8))

    empty = jnp.full(allowed.first.shape, far)
    first = jnp.concatenate([above[0], empty]), jnp.concatenate([above[1], empty])
    steps = jnp.arange(len(costs.inputs)), costs.inputs
    # Three steps bring the diagonals round to their own buffers, so none is copied.
    scanned: tuple[Pair, Pair] = lax.scan(step, first, steps, unroll=3 if gamma is None else 1)
    row, moves = scanned[1]
    return run(row, last, columns), moves


def run(array: Array, start: Array, size: int) -> Array:
    """`array[start : start + size]`, moved inside the array if it sticks out."""
    return lax.dynamic_slice_in_dim(array, start, size, allow_negative_indices=False)


def _least(corner: Array, up: Array, left: Array, gamma: ArrayLike | None) -> Array:
    least = jnp.minimum(corner, jnp.minimum(up, left))
    if gamma is None:
        return least
    least = lax.stop_gradient(least)
    gaps = (jnp.maximum(least - each, -100 * gamma) for each in (corner, up, left))
    return least - gamma * jnp.log(sum(jnp.exp(gap / gamma) for gap in gaps))
