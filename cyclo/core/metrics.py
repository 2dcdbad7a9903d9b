"""How well distances tell people apart. An infinite distance is a clip that could not be read."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import ArrayLike, Bool, Float


class Nearest(NamedTuple):
    """Each probe's distance to its own person, and to the nearest other."""

    own: Float[np.ndarray, " probes"]
    other: Float[np.ndarray, " probes"]


def precision_recall(
    distances: Float[ArrayLike, "n n"], same: Bool[ArrayLike, "n n"]
) -> tuple[Float[Array, " n-1"], Float[Array, " n-1"]]:
    """Means at top 1 to n - 1, when each clip that has a mate queries all the others."""
    distances, same = jnp.asarray(distances), jnp.asarray(same)
    itself = jnp.eye(len(same), dtype=bool)
    mates = same & ~itself
    # Ties count against the method: a mate comes after a stranger at the same distance.
    order = jnp.lexsort((mates, distances, itself), axis=1)[:, :-1]
    found = jnp.take_along_axis(mates & jnp.isfinite(distances), order, axis=1).cumsum(
        axis=1, dtype=float
    )
    wanted = mates.sum(axis=1, keepdims=True, dtype=float)
    precision, recall = found / jnp.arange(1.0, len(same)), found / jnp.maximum(wanted, 1)
    return precision.mean(axis=0, where=wanted > 0), recall.mean(axis=0, where=wanted > 0)


def nearest(
    distances: Float[np.ndarray, "probes n"], same: Bool[np.ndarray, "probes n"]
) -> Nearest:
    return Nearest(*(distances.min(axis=1, where=mask, initial=jnp.inf) for mask in (same, ~same)))


def named_rates(found: Nearest, thresholds: Float[ArrayLike, " k"]) -> tuple[Array, Array]:
    """At each threshold, the share of probes rightly named, and of strangers given a name.

    A probe plays the stranger when its own person is taken out of the gallery.
    """
    limits = jnp.asarray(thresholds)[:, None]
    right = (found.own < found.other) & (found.own < limits)
    return right.mean(axis=1), (found.other < limits).mean(axis=1)
