"""The paper's equation 2, plainly. The tuned kernels in `cyclo.matching` are tested against it."""

from typing import Literal, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import ArrayLike, Float

from cyclo.core.costs import L1, Cost, as_floats, strip_costs
from jaxtoon.errors import InputError

Partial = bool | Literal["probe"]


class Metric(NamedTuple):
    """Which distance is meant. `cyclo.distance` describes the options."""

    cost: Cost = L1
    band: int | None = None
    partial: Partial = False
    mean: bool = False

    def takes_probe_whole(self, n: Array, m: Array) -> Array:
        """Whether a partial match is of all the probe, and not of all the item."""
        return (n <= m) | (self.partial == "probe")

    def band_limits(self, n: Array, m: Array) -> tuple[Array, Array]:
        """The range of j - i: the diagonals through both corners, those between, and the band."""
        radius = n + m if self.band is None else self.band
        return jnp.minimum(m - n, 0) - radius, jnp.maximum(m - n, 0) + radius

    def divisor(self, n: Array, m: Array) -> Array:
        """What `mean` divides by."""
        return jnp.where(self.takes_probe_whole(n, m), n, m) if self.partial else jnp.maximum(n, m)


def cumulative_costs(
    costs: ArrayLike, *, gamma: ArrayLike | None = None, open_start: bool = False
) -> Float[Array, "n m"]:
    """Equation 2: `C[i, j] = costs[i, j] + min(C[i - 1, j - 1], C[i - 1, j], C[i, j - 1])`.

    The cells of an anti-diagonal i + j depend only on the two diagonals before it, so each step of
    the scan fills a whole one. `C[-1, -1]` is the distance.

    Args:
        costs: What each pair of strips costs. No path passes through an infinite cost.
        gamma: Makes the minimum a soft one of this temperature.
        open_start: Paths may begin anywhere in the first row.
    """
    table = as_floats(costs)
    if table.ndim != 2 or not table.size:
        raise InputError(f"costs: shape {table.shape} is not that of a matrix")
    gamma = None if gamma is None else jnp.asarray(gamma, table.dtype)
    n, m = table.shape
    rows = jnp.arange(n)
    columns = jnp.arange(n + m - 1)[:, None] - rows
    inside = (columns >= 0) & (columns < m)
    diagonals = jnp.where(inside, table[rows, columns.clip(0, m - 1)], jnp.inf)
    above = jnp.full(1, 0 if open_start else jnp.inf, table.dtype)  # each diagonal's row -1

    def step(before: tuple[Array, Array], cost: Array) -> tuple[tuple[Array, Array], Array]:
        older, old = before
        cells = cost + least(older[:-1], old[:-1], old[1:], gamma)
        return (old, jnp.concatenate([above, cells])), cells

    empty = jnp.concatenate([above, jnp.full_like(diagonals[0], jnp.inf)])
    filled: Array = lax.scan(step, (empty.at[0].set(0), empty), diagonals)[1]
    return filled[rows[:, None] + jnp.arange(m), rows[:, None]]


def least(corner: Array, up: Array, left: Array, gamma: ArrayLike | None) -> Array:
    """The minimum, or with `gamma` the soft minimum `-gamma * log(sum(exp(-x / gamma)))`."""
    lowest = jnp.minimum(corner, jnp.minimum(up, left))
    if gamma is None:
        return lowest
    lowest = lax.stop_gradient(lowest)
    shares = sum(jnp.exp(log_share(way, lowest, gamma)) for way in (corner, up, left))
    return lowest - gamma * jnp.log(jnp.where(lowest < jnp.inf, shares, 1))


def log_share(way: Array, lowest: Array, gamma: ArrayLike) -> Array:
    """The log of a way's weight in a soft minimum, where the cheapest way's weight is 1."""
    reachable = way < jnp.inf  # an infinity that met gamma would make its gradient NaN
    return jnp.where(reachable, jnp.where(reachable, lowest - way, 0) / gamma, -jnp.inf)


def plain_distance(
    a: Array, b: Array, n: Array, m: Array, gamma: Array | None, metric: Metric
) -> Float[Array, ""]:
    """The distance between the first `n` strips of `a` and the first `m` of `b`."""
    i, j = jnp.arange(len(a)), jnp.arange(len(b))
    costs = strip_costs(a[jnp.minimum(i, n - 1)], b[jnp.minimum(j, m - 1)], cost=metric.cost)
    lowest, highest = metric.band_limits(n, m)
    offsets = j - i[:, None]
    costs = jnp.where((lowest <= offsets) & (offsets <= highest), costs.astype(a.dtype), jnp.inf)
    if metric.partial:
        across = cumulative_costs(costs, open_start=True)[n - 1].min(where=j < m, initial=jnp.inf)
        down = cumulative_costs(costs.T, open_start=True)[m - 1].min(where=i < n, initial=jnp.inf)
        total = jnp.where(metric.takes_probe_whole(n, m), across, down)
    else:
        total = cumulative_costs(costs, gamma=gamma)[n - 1, m - 1]
    return total / metric.divisor(n, m).astype(total.dtype) if metric.mean else total
