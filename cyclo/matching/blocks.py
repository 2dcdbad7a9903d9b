"""A block of pairs that are matched side by side, and the loops and slices that kernels share."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Float, Int, Shaped

from cyclo.matching.plans import round_up

State = TypeVar("State")


class Block(NamedTuple):
    """One pair in each lane. What all the pairs share may have a single lane."""

    a: Shaped[Array, "#lanes n values"]
    b: Shaped[Array, "lanes m values"]
    n: Int[Array, " #lanes"]
    m: Int[Array, " #lanes"]
    gamma: Float[Array, " lanes"] | None


def loop(
    start: ArrayLike, stop: Array, body: Callable[[Array, State], State], first: State
) -> State:
    """`lax.fori_loop`, whose state varies over a `shard_map`'s devices as `stop` does."""
    last: State = lax.fori_loop(
        varying_like(stop, jnp.asarray(start, stop.dtype)), stop, body, varying_like(stop, first)
    )
    return last


def varying_like(model: object, arrays: State) -> State:
    """The same arrays, typed as varying over each mesh axis that a leaf of `model` varies over.

    `shard_map` wants a loop's state to keep its type. XLA removes the choice between equals.
    """
    flag = jnp.stack([jnp.ravel(leaf)[0] == 0 for leaf in jax.tree.leaves(model)]).any()
    same: State = jax.tree.map(lambda array: lax.select(flag, array, array), arrays)
    return same


def window(array: Array, start: ArrayLike, size: int, axis: int = 0) -> Array:
    """`size` entries from `start`, moved inside the array if they stick out."""
    return lax.dynamic_slice_in_dim(array, start, size, axis, allow_negative_indices=False)


def entry(array: Array, index: ArrayLike) -> Array:
    return window(array, index, 1)[0]


def written(array: Array, part: Array, start: ArrayLike, axis: int = 0) -> Array:
    return lax.dynamic_update_slice_in_dim(array, part, start, axis, allow_negative_indices=False)


def split(array: Array, axis: int, size: int) -> Array:
    """With `axis` padded by zeros, and made into two: the pieces, and `size` entries in each."""
    length = array.shape[axis]
    widths = [(0, 0)] * array.ndim
    widths[axis] = 0, round_up(length, size) - length
    return jnp.pad(array, widths).reshape(*array.shape[:axis], -1, size, *array.shape[axis + 1 :])


def tree_sum(terms: list[Array]) -> Array:
    """Summed in halves, so that few additions wait for another."""
    half = len(terms) // 2
    return tree_sum(terms[:half]) + tree_sum(terms[half:]) if half else terms[0]
