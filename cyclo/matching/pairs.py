"""Distances and alignments between two sequences of strips, or between two stacks of them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, Int, Shaped

from cyclo.core.alignment import Metric, Partial
from cyclo.matching.batches import Pairs, default_float, sum_type
from cyclo.matching.calls import Placed, in_callers_mode, in_threads, listed_distances
from cyclo.matching.inputs import (
    CostOption,
    Stack,
    Strips,
    as_stack,
    check_values,
    checked_gamma,
    closes_over_tracers,
    common_shape,
    is_traced,
    metric_of,
    padded,
)
from cyclo.matching.plans import bucket
from cyclo.matching.tracing import (
    Setup,
    compiled_alignments,
    compiled_distances,
    traced_distances,
    traced_paths,
)
from jaxtoon.errors import InputError

Lengths = tuple[Any, Any] | list[Any] | Array | np.ndarray | None


class Alignment(NamedTuple):
    """Each row of `path` pairs a strip of `a` with a strip of `b`.

    For several pairs, or under `jit`, a path has n + m - 1 rows, and those after its end are -1.
    """

    distance: Shaped[Array, " *pairs"]
    path: Int[np.ndarray | Array, "*pairs steps 2"]

    @property
    def steps(self) -> Any:
        """How many rows of `path` are not padding."""
        return (self.path[..., 0] >= 0).sum(axis=-1)

    @property
    def start(self) -> Any:
        """The first strip of `b` that is matched."""
        return self.path[..., 0, 1][()]

    @property
    def stop(self) -> Any:
        """One past the last: a partial match of all of `a` lies at `b[start:stop]`."""
        return self.path[..., 1].max(axis=-1) + 1


def distance(
    a: Strips,
    b: Strips,
    *,
    lengths: Lengths = None,
    norm: float = 1,
    cost: CostOption = None,
    band: int | None = None,
    partial: Partial = False,
    mean: bool = False,
) -> Shaped[Array, " *pairs"]:
    """The least sum of strip costs along a monotone path. Works under `jit`, `vmap` and `grad`.

    Args:
        a: (..., n, values), a strip in each row. A flat sequence has one value in each strip.
        b: (..., m, values). The leading axes of `a`, `b` and `lengths` broadcast.
        lengths: `(n, m)`: how many strips of each are not padding. They may be traced.
        norm: A strip's cost is this norm of the difference; `math.inf` is allowed. With norm 1,
            two uint8 sequences give an exact int32, provided that no path could overflow it.
        cost: In place of a norm: "squared" for the sum of squared differences, or a JAX function
            from two strips to a number.
        band: How many strips the path may stray from the diagonals that start at (0, 0) and end
            at (n - 1, m - 1), or from the space between them.
        partial: Match the whole of the shorter sequence to the best stretch of the longer. With
            "probe", match the whole of `a` to the best stretch of `b`, whichever is shorter.
        mean: Divide by the longer length, or with `partial` by that of the sequence taken whole.
    """
    return _distance(*_checked(a, b, lengths), None, metric_of(norm, cost, band, partial, mean))


def soft_distance(
    a: Strips,
    b: Strips,
    *,
    gamma: ArrayLike = 1.0,
    lengths: Lengths = None,
    norm: float = 1,
    cost: CostOption = None,
    band: int | None = None,
    mean: bool = False,
) -> Float[Array, " *pairs"]:
    """`distance` with the minimum over paths made smooth: -gamma log sum exp(-cost / gamma).

    It lies below `distance`, may be negative, and approaches it as `gamma` falls to 0.
    """
    if gamma is None:
        raise InputError("gamma None: must be finite and above 0")
    metric = metric_of(norm, cost, band, False, mean)
    return _distance(*_checked(a, b, lengths), checked_gamma(gamma, metric), metric)


def align(
    a: Strips,
    b: Strips,
    *,
    lengths: Lengths = None,
    norm: float = 1,
    cost: CostOption = None,
    band: int | None = None,
    partial: Partial = False,
    mean: bool = False,
) -> Alignment:
    """`distance` and its path. It keeps a byte for each cell of the tables being filled."""
    (x, y), metric = _checked(a, b, lengths), metric_of(norm, cost, band, partial, mean)
    _pairs_shape(x, y, None)
    if is_traced(x, y) or closes_over_tracers(metric.cost, x.strips):
        return Alignment(traced_distances(x, y, None, metric), traced_paths(x, y, metric)[1])
    totals, paths = _in_buckets(compiled_alignments, x, y, metric, soft=False)
    steps = x.strips.shape[-2] + y.strips.shape[-2] - 1
    path = paths[paths[:, 0] >= 0] if paths.ndim == 2 else paths[..., :steps, :]
    return Alignment(jnp.asarray(totals), path.astype(np.int64))


def _checked(a: Strips, b: Strips, lengths: Lengths) -> tuple[Stack, Stack]:
    try:
        n, m = (None, None) if lengths is None else lengths
    except (TypeError, ValueError):
        raise InputError("lengths: must be two, those of a and those of b") from None
    x, y = as_stack(a, "a", n), as_stack(b, "b", m)
    check_values("b", y.strips.shape[-1], x.strips.shape[-1])
    return x, y


def _pairs_shape(x: Stack, y: Stack, gamma: Any) -> tuple[int, ...]:
    shapes = map(np.shape, (x.lengths, y.lengths, gamma))
    return common_shape("a and b", x.strips.shape[:-2], y.strips.shape[:-2], *shapes)


def _distance(x: Stack, y: Stack, gamma: Any, metric: Metric) -> Array:
    shape = _pairs_shape(x, y, gamma)
    if is_traced(x, y, gamma) or closes_over_tracers(metric.cost, x.strips):
        return traced_distances(x, y, gamma, metric)
    if not shape:
        return jnp.asarray(
            _in_buckets(compiled_distances, x, y, metric, gamma, soft=gamma is not None)
        )
    (xs, i), (ys, j) = _listed(x), _listed(y)
    each = i, j, _lengths(x), _lengths(y), gamma
    pairs = Pairs(*jax.tree.map(lambda array: np.broadcast_to(array, shape).ravel(), each))
    return jnp.asarray(listed_distances(xs, ys, pairs, metric).reshape(shape))


def _lengths(stack: Stack) -> np.ndarray:
    return np.asarray(stack.strips.shape[-2] if stack.lengths is None else stack.lengths, np.int32)


def _bucketed(strips: np.ndarray) -> np.ndarray:
    *leading, length, values = strips.shape
    return padded(strips, (*leading, bucket(length), values))


def _listed(stack: Stack) -> tuple[Placed, np.ndarray]:
    """The sequences along one axis, and where each is on it."""
    *leading, length, values = stack.strips.shape
    strips = _bucketed(stack.strips.reshape(-1, length, values))
    return Placed(strips), np.arange(math.prod(leading)).reshape(leading)


def _in_buckets(
    compiled: Callable[..., Any], x: Stack, y: Stack, metric: Metric, *more: Any, soft: bool
) -> Any:
    """One call, whose compiled code serves other lengths too. The results are NumPy's."""
    x, y = (Stack(_bucketed(stack.strips), _lengths(stack)) for stack in (x, y))
    values = x.strips.shape[-1] * int(max(x.lengths.max(), y.lengths.max()))
    dtype = sum_type(x.strips.dtype, y.strips.dtype, values, metric, soft=soft)
    setup = Setup(metric, dtype, mixed=True, platform=jax.default_backend())

    def call(_: object = None) -> Any:
        return jax.device_get(compiled(x, y, *more, setup=setup))

    if dtype == np.float64 != default_float() or not jax.sharding.get_abstract_mesh().empty:
        return jax.tree.map(in_callers_mode, in_threads(call, [None], dtype)[0])
    with jax.core.eval_context():  # the caller may be tracing something else
        return call()
