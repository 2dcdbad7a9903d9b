"""The paper's equation 2, one anti-diagonal at a time.

    C[i, j] = cost[i, j] + min(C[i - 1, j - 1], C[i - 1, j], C[i, j - 1])

The cells of an anti-diagonal depend only on the two before it, so each step of the scan updates
a whole diagonal of every item at once. Items lie on the last axis, where they fill vector lanes.
"""

from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Int8, Shaped

MOVES = ((1, 1), (1, 0), (0, 1))  # the ways into a cell; of equally cheap ones the first is taken

Pair = tuple[Array, Array]


def unreachable(dtype: jnp.dtype) -> np.generic:
    """Stands for infinity. Two can be added, and it leaves gradients finite."""
    largest = jnp.iinfo(dtype).max // 2 if jnp.issubdtype(dtype, jnp.integer) else 1e37
    return np.array(largest, dtype)[()]


def sweep(
    costs: Shaped[Array, "rows columns items"],
    above: Shaped[Array, "columns+1 items"],
    last: Array,
    gamma: ArrayLike | None = None,
) -> tuple[Shaped[Array, "columns items"], Int8[Array, "rows+columns-1 rows items"]]:
    """Row `last` of C for a block of costs, and the move into cell (i, j) at [i + j, i].

    `above` is the row of C over the block, from the column before its first. With `gamma`, the
    minimum is a soft one of that temperature.
    """
    rows, columns, items = costs.shape
    far, i = unreachable(costs.dtype), jnp.arange(rows)

    # A diagonal has one cell more than the block has rows: the first lies in the row above.
    def step(before: Pair, k: Array) -> tuple[Pair, Pair]:
        older, old = before
        corner, up, left = older[:-1], old[:-1], old[1:]
        # Cells left of the block stay unreachable at any cost, and those right of it lead nowhere.
        cost = costs.at[i, k - 2 - i].get(mode="clip", wrap_negative_indices=False)
        cells = jnp.minimum(cost + _least((corner, up, left), gamma), far)
        cells = jnp.where((k - 2 - i < 0)[:, None], far, cells)
        new = jnp.concatenate([lax.dynamic_slice_in_dim(above, k, 1), cells])
        move = jnp.where(corner <= jnp.minimum(up, left), 0, jnp.where(up <= left, 1, 2))
        return (old, new), (old[last + 1], move.astype(jnp.int8))

    empty = jnp.full((rows + 1, items), far)
    _, (row, moves) = lax.scan(step, (empty, empty), jnp.arange(rows + columns + 2))
    return lax.dynamic_slice_in_dim(row, last + 3, columns), moves[2:-1]


def _least(options: tuple[Array, ...], gamma: ArrayLike | None) -> Array:
    least = reduce(jnp.minimum, options)
    if gamma is None:
        return least
    least = lax.stop_gradient(least)
    return least - gamma * jnp.log(sum(jnp.exp((least - each) / gamma) for each in options))
