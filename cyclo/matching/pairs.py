"""Distances and alignments between two sequences of strips."""

from typing import NamedTuple

import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, Int, Shaped

from cyclo.core.alignment import Metric, Stripes, Trail, accumulate, trace_back
from cyclo.matching.plans import Layout, compiled, is_traced, metric_of, plan
from cyclo.matching.shapes import Strips, as_strips, bucket, check_values, padded
from jaxtoon.errors import InputError


class Alignment(NamedTuple):
    """Each row of `path` pairs a strip of `a` with a strip of `b`."""

    distance: Shaped[Array, ""]
    path: Int[np.ndarray, "steps 2"]


def distance(
    a: ArrayLike,
    b: ArrayLike,
    *,
    norm: float = 1,
    band: int | None = None,
    partial: bool = False,
    mean: bool = False,
) -> Shaped[Array, ""]:
    """The least sum of strip costs along a monotone path. Works under `jit`, `vmap` and `grad`.

    Args:
        a: (n, values), a strip in each row.
        b: (m, values).
        norm: A strip's cost is this norm of the difference; `math.inf` is allowed. With norm 1,
            two uint8 sequences give an exact int32, provided that no path could overflow it.
        band: How many strips the path may stray from the diagonals that start at (0, 0) and end
            at (n - 1, m - 1), or from the space between them.
        partial: Match the whole of the shorter sequence to the best stretch of the longer.
        mean: Divide by the longer length, or with `partial` by the shorter.
    """
    return _match(*_checked(a, b), metric_of(norm, band, partial, mean))[0]


def soft_distance(
    a: ArrayLike,
    b: ArrayLike,
    *,
    gamma: ArrayLike = 1.0,
    norm: float = 1,
    band: int | None = None,
    mean: bool = False,
) -> Float[Array, ""]:
    """`distance` with the minimum over paths made smooth: -gamma log sum exp(-cost / gamma).

    It lies below `distance`, may be negative, and approaches it as `gamma` falls to 0.
    """
    if not is_traced(gamma) and not 0 < np.asarray(gamma, float) < np.inf:
        raise InputError(f"gamma {gamma}: must be finite and above 0")
    x, y = _checked(a, b)
    return _match(x.astype(np.float32), y, metric_of(norm, band, False, mean), gamma=gamma)[0]


def align(
    a: ArrayLike,
    b: ArrayLike,
    *,
    norm: float = 1,
    band: int | None = None,
    partial: bool = False,
    mean: bool = False,
) -> Alignment:
    """`distance` and its path. It keeps a byte for each cell, and does not work under `jit`."""
    x, y = _checked(a, b)
    total, trail = _match(x, y, metric_of(norm, band, partial, mean), keep_trail=True)
    assert trail is not None
    return Alignment(total, trace_back(trail, len(x), len(y), partial=partial))


def _checked(a: ArrayLike, b: ArrayLike) -> tuple[Strips, Strips]:
    x, y = as_strips(a, "a"), as_strips(b, "b")
    check_values("b", y.shape[1], x.shape[1])
    return x, y


def _match(
    a: Strips,
    b: Strips,
    metric: Metric,
    *,
    gamma: ArrayLike | None = None,
    keep_trail: bool = False,
) -> tuple[Array, Trail | None]:
    n, m = len(a), len(b)
    smooth = gamma is not None or is_traced(a, b)
    probe, stripes = plan(a, Layout(1, m, m, b.dtype), metric, for_gradients=smooth)
    arrays = probe, padded(b, bucket(m)), np.array([n, m], np.int32), gamma
    total, trail = _compiled_pair(*arrays, metric=metric, stripes=stripes, keep_trail=keep_trail)
    return total, trail


def _pair(
    a: Array,
    b: Array,
    lengths: Array,
    gamma: Array | None,
    *,
    metric: Metric,
    stripes: Stripes,
    keep_trail: bool,
) -> tuple[Array, Trail | None]:
    n, m = lengths[0], lengths[1:]
    totals, trail = accumulate(a, n, b[None], m, gamma, metric=metric, stripes=stripes)
    return totals[0], trail if keep_trail else None


_compiled_pair = compiled(_pair, "metric", "stripes", "keep_trail")
