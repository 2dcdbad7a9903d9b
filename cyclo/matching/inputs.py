"""Checking what callers give: options, and sequences of strips in a type that holds them."""

import math
from collections.abc import Callable
from functools import partial as bind
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec
from numpy.typing import DTypeLike

from cyclo.core.alignment import Metric, Partial
from cyclo.core.costs import SQUARED, Cost, Norm
from cyclo.matching.batches import default_float, fits_float32
from cyclo.matching.plans import Dtype
from jaxtoon.errors import InputError

Strips = Any  # an array, or nested lists of numbers
CostOption = Literal["squared"] | Cost | None

partition: Callable[..., PartitionSpec] = PartitionSpec  # which JAX leaves untyped

_ALIGNMENT = 64  # bytes; JAX uses host memory that is aligned so without copying it
_LARGEST = 1e15  # keeps sums of squares finite in float32
_LARGEST_IN_X64 = 1e150
_ROUNDING = 1e-3  # the most that float32 may move a value,
_ROUNDING_OF_SPREAD = 1e-4  # and the most as a part of the range that the values cover
_WIDEST_BAND = 1 << 29  # wider than any sequence, and safe to add to a length in int32
_HALF_BITS = 16


class Stack(NamedTuple):
    """Sequences padded to one length: (..., strips, values). Without `lengths`, none is padded."""

    strips: Any
    lengths: Any = None


def metric_of(
    norm: float, cost: CostOption, band: int | None, partial: Partial, mean: bool
) -> Metric:
    if band is not None and not (isinstance(band, Integral) and band >= 0):
        raise InputError(f"band {band}: must be a whole number of strips, 0 or more")
    if isinstance(partial, str) and partial != "probe":
        raise InputError(f'partial {partial}: must be True, False or "probe"')
    band = None if band is None else min(int(band), _WIDEST_BAND)
    whole: Partial = "probe" if isinstance(partial, str) else bool(partial)
    return Metric(_cost_of(norm, cost), band, whole, bool(mean))


def _cost_of(norm: float, cost: CostOption) -> Cost:
    if (
        is_traced(norm)
        or np.ndim(norm)
        or not (isinstance(np.asarray(norm).item(), Real) and norm > 0)
    ):
        raise InputError(f"norm {norm}: must be a fixed number above 0")
    if cost is None:
        return Norm(float(norm))
    if norm != 1:
        raise InputError("cost: give it or `norm`, not both")
    if isinstance(cost, str) and cost == "squared":
        return SQUARED
    if not callable(cost):
        raise InputError(f'cost {cost}: must be "squared" or a function of two strips')
    try:
        hash(cost)
    except TypeError:  # compiled code is looked up by the cost
        return bind(cost)
    return cost


def checked_gamma(gamma: Any, metric: Metric) -> Any:
    if gamma is None:
        return None
    if metric.partial:
        raise InputError("gamma: a soft distance cannot be partial")
    if is_traced(gamma):
        return gamma
    given, limits = np.asarray(gamma), np.finfo(default_float())
    if given.dtype.kind not in "iuf" or not ((given >= limits.tiny) & (given <= limits.max)).all():
        raise InputError(f"gamma {gamma}: must be finite and above 0")
    return given.astype(default_float())


def is_traced(*trees: object) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def closes_over_tracers(cost: Cost, strips: Any) -> bool:
    """Whether a cost function holds values that are being traced, such as weights being learnt."""
    if isinstance(cost, Norm):
        return False
    strip = jax.ShapeDtypeStruct(
        strips.shape[-1:], np.float32 if strips.dtype == np.float32 else default_float()
    )
    traced, result = jax.make_jaxpr(lambda x, y: cost(x, y), return_shape=True)(strip, strip)
    if getattr(result, "shape", None) != ():
        raise InputError("cost: must give one number for two strips")
    return is_traced(traced.consts)


def as_array(sequence: Strips, name: str) -> Any:
    """A NumPy array of real numbers, or a JAX array while it is being traced."""
    array: Any
    try:
        array = sequence if isinstance(sequence, jax.core.Tracer) else np.asarray(sequence)
    except jax.errors.TracerArrayConversionError:
        array = jnp.asarray(sequence)
    except ValueError:
        raise InputError(f"{name}: its rows differ in length") from None
    if array.dtype.kind in "cOSUMm":
        raise InputError(f"{name}: strips of {array.dtype} are not real numbers")
    return array


def as_strips(sequence: Strips, name: str) -> Any:
    """(..., strips, values). A flat sequence has one value in each strip."""
    strips = as_array(sequence, name)
    if not strips.ndim or not strips.size:
        raise InputError(f"{name}: shape {strips.shape} is not that of one or more rows of strips")
    return strips[:, None] if strips.ndim == 1 else strips


def as_stack(sequence: Strips, name: str, lengths: Any = None) -> Stack:
    """With whatever is not being traced checked, and in a type that the kernels take."""
    strips = as_strips(sequence, name)
    if lengths is not None:
        lengths = checked_lengths(lengths, strips.shape, name)
    if is_traced(strips):
        return Stack(strips, lengths)
    dtype = stored_type(real_strips(Stack(strips, lengths)), name)
    with np.errstate(over="ignore"):  # padding may hold anything
        return Stack(strips.astype(dtype, copy=False), lengths)


def checked_lengths(lengths: Any, shape: tuple[int, ...], name: str) -> Any:
    given = as_array(lengths, f"lengths of {name}")
    common_shape(f"lengths of {name}", given.shape, shape[:-2])
    if is_traced(given):
        return given
    if not given.size or not ((given >= 1) & (given <= shape[-2]) & (given % 1 == 0)).all():
        raise InputError(f"lengths of {name}: must be whole numbers from 1 to {shape[-2]}")
    return given.astype(np.int32)


def common_shape(name: str, *shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(shape) for shape in shapes if shape)
        raise InputError(f"{name}: leading axes of shapes {listed} do not broadcast") from None


def check_values(name: str, values: int, expected: int) -> None:
    if values != expected:
        raise InputError(f"{name}: strips have {values} values, not {expected} as the others do")


def real_strips(stack: Stack) -> np.ndarray:
    """All that are not padding, or may not be: (strips, values)."""
    strips, lengths = stack
    if lengths is None or strips.dtype == np.uint8:
        real = strips
    elif is_traced(lengths):
        real = strips[np.isfinite(strips).all(axis=-1)]
    else:
        inside = np.arange(strips.shape[-2]) < lengths[..., None]
        shape = np.broadcast_shapes(inside.shape, strips.shape[:-1])
        real = np.broadcast_to(strips, (*shape, strips.shape[-1]))[np.broadcast_to(inside, shape)]
    return np.asarray(real.reshape(-1, strips.shape[-1]))


def stored_type(strips: np.ndarray, name: str) -> Dtype:
    """uint8, float32, or float64 in x64 mode and wherever float32 would blur the values."""
    if strips.dtype == np.uint8:
        return strips.dtype
    narrow = fits_float32(strips.dtype)
    wide = default_float() == np.float64 and not narrow
    limit = _LARGEST_IN_X64 if wide else _LARGEST
    if not max(float(strips.max(initial=0)), -float(strips.min(initial=0))) <= limit:
        raise InputError(f"{name}: a value is NaN, infinite or beyond {limit:g}")
    if not (narrow or wide):
        error, spread = _rounding(strips)
        wide = error > min(_ROUNDING, _ROUNDING_OF_SPREAD * spread)
    return np.dtype(np.float64 if wide else np.float32)


def is_ruined_by_float32(strips: np.ndarray) -> bool:
    """Whether rounding is large beside the differences between the strips."""
    if strips.dtype != np.float64:
        return False
    error, spread = _rounding(strips)
    return error > _ROUNDING_OF_SPREAD * spread > 0


def _rounding(strips: np.ndarray) -> tuple[float, float]:
    """The most that float32 moves a value, and the widest range of any one value of the strips."""
    exact = strips.astype(np.float64, copy=False)
    if not exact.size:
        return 0, 0
    return float(np.abs(exact.astype(np.float32) - exact).max()), float(np.ptp(exact, axis=0).max())


def needs_x64(name: str) -> InputError:
    return InputError(
        f"{name}: JAX's float32 would lose the differences between its values; subtract an offset"
        " from all the sequences, or turn on jax_enable_x64"
    )


def traceable(x: Stack, y: Stack, metric: Metric) -> tuple[Stack, Stack]:
    """With strips of uint8 or of a float that JAX has."""
    for name, stack in (("a", x), ("b", y)):
        rounded = (
            not is_traced(stack.strips) and stack.strips.dtype == np.float64 != default_float()
        )
        if rounded and is_ruined_by_float32(real_strips(stack)):
            raise needs_x64(name)
    a, b = jnp.asarray(x.strips), jnp.asarray(y.strips)
    if isinstance(metric.cost, Norm) and a.dtype == b.dtype and a.dtype in (np.int32, np.uint32):
        a, b = (_difference(each, a[(0,) * (a.ndim - 1)]) for each in (a, b))
    return x._replace(strips=_as_kernel_type(a)), y._replace(strips=_as_kernel_type(b))


def _as_kernel_type(strips: jax.Array) -> jax.Array:
    if strips.dtype == np.uint8:
        return strips
    return strips.astype(np.float32 if fits_float32(strips.dtype) else default_float())


def _difference(x: jax.Array, origin: jax.Array) -> jax.Array:
    """Of 32-bit integers, without overflow, and rounded only after the subtraction."""
    (x_high, x_low), (high, low) = (
        (half.astype(default_float()) for half in jnp.divmod(each, 1 << _HALF_BITS))
        for each in (x, origin)
    )
    return (x_high - high) * (1 << _HALF_BITS) + (x_low - low)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


def padded(strips: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A copy in the first corner of an array of zeros."""
    larger = aligned_zeros(shape, strips.dtype)
    larger[tuple(map(slice, strips.shape))] = strips
    return larger
