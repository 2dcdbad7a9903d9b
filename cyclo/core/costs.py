"""The cost of matching two strips: a norm of their difference (the paper's equation 1).

Costs come from the differences themselves, never from a matrix product. Equal strips therefore
cost exactly 0, and an accelerator's reduced precision (TF32) has nothing to act on.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import ArrayLike, Shaped

from jaxtoon.errors import InputError

Cost = Callable[[Array, Array], Array]  # from two strips, each (values,), to a number


@dataclass(frozen=True)
class Norm:
    """The cost `sum(|x - y| ** power) ** (1 / power)`. Its gradient at `x == y` is 0."""

    power: float = 1
    root: bool = True  # without it, power 2 is the squared Euclidean distance
    one_sided: bool = False  # count only the values in which y is the greater

    def __call__(self, x: Array, y: Array) -> Array:
        gaps = jnp.where(x == y, 0, self.gaps(x, y))
        if self.power in (1, 2):
            return self.from_sum((gaps ** int(self.power)).sum(axis=-1))
        largest = gaps.max(axis=-1)
        if self.power == math.inf:
            return largest
        scale = lax.stop_gradient(jnp.where(largest > 0, largest, 1))  # high powers would overflow
        return scale * self.from_sum(_power(gaps / scale[..., None], self.power).sum(axis=-1))

    def gaps(self, x: Array, y: Array) -> Array:
        return jnp.maximum(y - x, 0) if self.one_sided else jnp.abs(x - y)

    def from_sum(self, powers: Array) -> Array:
        return _power(powers, 1 / self.power) if self.root and self.power != 1 else powers


L1, SQUARED = Norm(1), Norm(2, root=False)


def strip_costs(a: ArrayLike, b: ArrayLike, *, cost: Cost = L1) -> Shaped[Array, "n m"]:
    """Equation 1: the cost of each strip of `a`, (n, values), against each of `b`, in floats."""
    x, y = (each[:, None] if each.ndim == 1 else each for each in map(as_floats, (a, b)))
    if x.ndim != 2 or x.shape[1:] != y.shape[1:]:
        raise InputError(f"a and b: shapes {x.shape} and {y.shape} are not rows of like strips")
    return each_with_each(cost, x, y)


def each_with_each(cost: Cost, a: Array, b: Array) -> Array:
    return jax.vmap(jax.vmap(cost, (None, 0)), (0, None))(a, b)


def as_floats(values: ArrayLike) -> Array:
    array = jnp.asarray(values)
    return array if jnp.issubdtype(array.dtype, jnp.floating) else array.astype(float)


def _power(x: Array, exponent: float) -> Array:
    """With a gradient of 0 at 0, where a root's is infinite."""
    safe = jnp.where(x == 0, 1, x)
    return jnp.where(x == 0, 0, jnp.sqrt(safe) if exponent == 0.5 else safe**exponent)
