"""Choosing how a table of costs is filled, and compiling for it."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

import jax
import numpy as np

from cyclo.core.alignment import Metric, Stripes
from cyclo.core.costs import NARROW
from cyclo.matching.shapes import LANES, Strips, bucket, padded, power_of_two
from jaxtoon.errors import InputError

# Other back ends ignore these. Inputs are finite, so nothing rests on how NaN is passed along.
_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_enable_fast_math": True,  # sums of floats may be reordered, and so vectorised
    "xla_cpu_enable_fast_min_max": True,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",  # whole blocks share the cores better
}
_INTEGER, _FLOAT = np.dtype(np.int32), np.dtype(np.float32)


class Budget(NamedTuple):
    """How much work a device takes at once."""

    block_bytes: int  # of gallery items in one call
    step_cells: int  # on one diagonal
    table_cells: int  # in one stripe


class Layout(NamedTuple):
    """What a plan needs to know of the items that one device matches at once."""

    size: int
    shortest: int
    longest: int
    dtype: np.dtype[np.generic]


def budget() -> Budget:
    """A processor's cache is small, and an accelerator's cost per step is high."""
    if jax.default_backend() == "cpu":
        return Budget(3 << 20, 1 << 8, 1 << 22)
    return Budget(1 << 27, 1 << 18, 1 << 26)


def metric_of(norm: float, band: int | None, partial: bool, mean: bool) -> Metric:
    if not norm > 0:
        raise InputError(f"norm {norm}: must be above 0")
    if band is not None and not (isinstance(band, Integral) and band >= 0):
        raise InputError(f"band {band}: must be a whole number of strips, 0 or more")
    return Metric(float(norm), None if band is None else int(band), bool(partial), bool(mean))


def plan(
    a: Strips, items: Layout, metric: Metric, *, for_gradients: bool
) -> tuple[Strips, Stripes]:
    """The padded probe, and the stripes in which to match it."""
    (n, values), width = a.shape, bucket(items.longest)
    exact = metric.norm == 1 and a.dtype == items.dtype == np.uint8
    exact = exact and 255 * values * max(n, items.longest) < np.iinfo(_INTEGER).max
    plain = metric.norm not in (1, 2) or (for_gradients and not exact)
    height = power_of_two(bucket(n + 2 * metric.partial))
    rows = min(height, _stripe_rows(items, metric, narrow=values <= NARROW and not plain))
    if metric.band is not None:
        spread = max(items.longest, n) - min(items.shortest, n)
        width = min(width, bucket(rows + spread + 2 * metric.band))
    return padded(a, height), Stripes(rows, width, _INTEGER if exact else _FLOAT, plain)


def compiled(function: Callable[..., Any], *static: str) -> Callable[..., Any]:
    """`function` under `jit`: with our compiler options, or as a part of the caller's trace."""
    nested = jax.jit(function, static_argnames=static)
    tuned = jax.jit(function, static_argnames=static, compiler_options=_CPU_OPTIONS)

    def call(*arrays: Any, **options: Any) -> Any:
        if is_traced(*arrays):
            return nested(*arrays, **options)
        with jax.core.eval_context():  # the caller may be tracing something else
            return tuned(*arrays, **options)

    return call


def is_traced(*arrays: object) -> bool:
    return any(isinstance(array, jax.core.Tracer) for array in arrays)


def _stripe_rows(items: Layout, metric: Metric, *, narrow: bool) -> int:
    """Enough to keep a step busy. More would waste work in the corners, and outside a band."""
    room = budget()
    if narrow:  # cells are cheap, and there is no table
        rows = room.step_cells * (8 if metric.band is None and items.size == 1 else 1)
    else:
        rows = room.step_cells // (1 if metric.band is None else 8)
        rows = min(rows, room.table_cells // power_of_two(items.longest))
    return max(LANES, power_of_two(math.ceil(rows / items.size)))
