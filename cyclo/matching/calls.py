"""The matcher called directly: pairs are shared out among a processor's cores, or among devices.

The work is done in threads of ours, which the caller's trace and mesh do not reach.
"""

import functools
import math
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding

from cyclo.core.alignment import Metric
from cyclo.matching.batches import (
    Pairs,
    averaged,
    default_float,
    match_pairs,
    sum_type,
    totals_only,
)
from cyclo.matching.inputs import padded, partition
from cyclo.matching.plans import Dtype, Plan, Work, plan_for, round_up

Task = TypeVar("Task")
Result = TypeVar("Result")

# JAX 0.7 has it only in `jax.experimental`.
enable_x64 = vars(jax if hasattr(jax, "enable_x64") else jax.experimental)["enable_x64"]

_AXIS = "items"
_CALL_BLOCKS = 64  # that one call has room for
_CALLS_PER_CORE = 2  # evens out calls of unequal lengths
_LEAST_CALL_VALUES = (
    1 << 21
)  # compared in a call, below which another thread costs more than it saves
_KEPT_PROGRAMS = 256
_CORES = os.cpu_count() or 1

# Threads share the cores better than XLA does within a call. Other back ends ignore this.
_ONE_CORE = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
_REORDERED_SUMS = {  # and no other liberty with floats
    "xla_cpu_enable_fast_math": True,
    **{
        f"xla_cpu_fast_math_honor_{kept}": True
        for kept in ("infs", "nans", "division", "functions")
    },
}


class Placed(NamedTuple):
    """Padded sequences where the kernels read them. Each device of `mesh` has an equal run."""

    strips: Any
    mesh: Mesh | None = None


def place(strips: Any, devices: Sequence[jax.Device]) -> Placed:
    if list(devices) == jax.local_devices()[:1]:
        elsewhere = isinstance(strips, Array) and strips.devices() != set(devices)
        host = np.asarray(strips) if elsewhere else strips
        return Placed(
            in_threads(functools.partial(jax.device_put, may_alias=True), [host], strips.dtype)[0]
        )
    mesh, host = Mesh(np.array(devices), (_AXIS,)), np.asarray(strips)
    if len(host) % mesh.size:
        host = padded(host, (round_up(len(host), mesh.size), *host.shape[1:]))

    def share_out(array: np.ndarray) -> Array:
        sharding = NamedSharding(mesh, partition(_AXIS))
        return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

    return Placed(in_threads(share_out, [host], host.dtype)[0], mesh)


def in_threads(
    function: Callable[[Task], Result], tasks: Iterable[Task], dtype: Dtype
) -> list[Result]:
    """The results in order. JAX has float64 there if the caller has, or if `dtype` needs it."""
    x64 = np.float64 in (default_float(), dtype)

    def call(task: Task) -> Result:
        with enable_x64(x64):
            return function(task)

    return list(_threads(os.getpid()).map(call, tasks))


def listed_distances(x: Placed, y: Placed, pairs: Pairs, metric: Metric) -> np.ndarray:
    """The distance of each of `pairs`, whose arrays are NumPy's."""
    (_, n, values), m, soft = x.strips.shape, y.strips.shape[1], pairs.gamma is not None
    longest = int(pairs.n.max()), int(pairs.m.max())
    dtype = sum_type(x.strips.dtype, y.strips.dtype, values * max(longest), metric, soft=soft)
    threaded = y.mesh is None and jax.default_backend() == "cpu"
    calls = len(pairs.i) * math.prod(longest) * values // _LEAST_CALL_VALUES if threaded else 1
    calls = max(1, min(calls, _CALLS_PER_CORE * _CORES))
    workers = min(calls, _CORES) if y.mesh is None else y.mesh.size
    in_bytes = x.strips.dtype == y.strips.dtype == np.uint8
    share = math.ceil(len(pairs.i) / workers)
    plan = plan_for(Work(share, n, m, values, in_bytes, soft, direct=True), metric)
    order = _by_length(pairs, plan)
    # A program of its own, whose compiling only many probes repay.
    plan = plan._replace(uniform=isinstance(order, slice) and len(x.strips) > 1 and y.mesh is None)
    if y.mesh is None:
        found = _on_one_device(x, y, _taken(pairs, order), calls, metric, plan, dtype)
    else:
        found = _on_mesh(x, y, _taken(pairs, order), metric, plan, dtype)
    if not isinstance(order, slice):
        found[order] = found.copy()
    return in_callers_mode(found)


def in_callers_mode(found: np.ndarray) -> np.ndarray:
    return found.astype(jax.dtypes.canonicalize_dtype(found.dtype), copy=False)


def _by_length(pairs: Pairs, plan: Plan) -> np.ndarray | slice:
    """An order that puts like lengths in one block, and the longest first."""
    if np.ptp(pairs.n) == np.ptp(pairs.m) == 0:
        return slice(None)
    return np.lexsort((-pairs.m, (1 - pairs.n) // plan.rows))


def _taken(pairs: Pairs, chosen: np.ndarray | slice) -> Pairs:
    return Pairs(*(None if each is None else each[chosen] for each in pairs))


def _filled(pairs: Pairs, room: int, dtype: Dtype) -> tuple[np.ndarray, np.ndarray | None]:
    """The integers in one array, and gamma, with the last pair repeated to fill `room`."""
    numbers, count = np.ones((4, room), np.int32), len(pairs.i)
    for row, given in zip(numbers, pairs, strict=False):
        row[:count], row[count:] = given, given[-1] if count else 1
    if pairs.gamma is None:
        return numbers, None
    return numbers, np.concatenate([pairs.gamma, np.ones(room - count)], dtype=dtype)


def _on_one_device(
    x: Placed, y: Placed, pairs: Pairs, calls: int, metric: Metric, plan: Plan, dtype: Dtype
) -> np.ndarray:
    """Every call is under way before the first result is fetched."""
    match = _compiled(_distances, metric=metric, plan=plan, dtype=dtype)
    room = _CALL_BLOCKS * plan.lanes
    size = min(room, round_up(math.ceil(len(pairs.i) / calls), plan.lanes))

    def start(first: int) -> tuple[Array, int]:
        some = _taken(pairs, slice(first, first + size))
        arrays = x.strips, y.strips, *_filled(some, room, dtype), np.int32(len(some.i))
        return match(*arrays), len(some.i)

    def run(starts: Sequence[int]) -> list[np.ndarray]:
        return [np.asarray(found)[:count] for found, count in list(map(start, starts))]

    starts = range(0, len(pairs.i), size)
    runs = [starts] if calls == 1 else [[first] for first in starts]
    return np.concatenate([part for parts in in_threads(run, runs, dtype) for part in parts])


def _on_mesh(
    x: Placed, y: Placed, pairs: Pairs, metric: Metric, plan: Plan, dtype: Dtype
) -> np.ndarray:
    """Each device matches the pairs whose items it holds, and every device gets all the results."""
    assert y.mesh is not None
    match = _compiled(_distances_on_mesh, metric=metric, plan=plan, dtype=dtype, mesh=y.mesh)
    owners, slots = np.divmod(np.asarray(pairs.j), len(y.strips) // y.mesh.size)
    shares = [np.flatnonzero(owners == device) for device in range(y.mesh.size)]
    local, room = pairs._replace(j=slots), _CALL_BLOCKS * plan.lanes

    def start(first: int) -> tuple[Array, list[np.ndarray]]:
        chosen = [share[first : first + room] for share in shares]
        lists = [
            (*_filled(_taken(local, some), room, dtype), np.int32(len(some))) for some in chosen
        ]
        arrays = jax.tree.map(lambda *each: np.stack(each), *lists)
        return match(x.strips, y.strips, *arrays), chosen

    def run(starts: range) -> np.ndarray:
        started = list(map(start, starts))
        found = np.empty(len(owners), started[0][0].dtype)
        for totals, chosen in started:
            for row, some in zip(np.asarray(totals), chosen, strict=True):
                found[some] = row[: len(some)]
        return found

    return in_threads(run, [range(0, max(map(len, shares)), room)], dtype)[0]


def _distances(
    xs: Array,
    ys: Array,
    numbers: Array,
    gamma: Array | None,
    count: Array,
    *,
    metric: Metric,
    plan: Plan,
    dtype: Dtype,
) -> Array:
    pairs = Pairs(numbers[0], numbers[1], numbers[2], numbers[3], gamma)
    totals = match_pairs(totals_only, xs, ys, pairs, count, metric=metric, plan=plan, dtype=dtype)[
        0
    ]
    return averaged(totals, pairs.n, pairs.m, metric)


def _distances_on_mesh(
    xs: Array, ys: Array, *lists: Array | None, mesh: Mesh, **options: Any
) -> Array:
    def own_share(xs: Array, ys: Array, lists: Any) -> Array:
        own = jax.tree.map(lambda each: each[lax.axis_index(_AXIS)], lists)
        return _distances(xs, ys, *own, **options)[None]

    specs = partition(), partition(_AXIS), partition()
    found = jax.shard_map(own_share, mesh=mesh, in_specs=specs, out_specs=specs[1])(xs, ys, lists)
    return jnp.asarray(lax.with_sharding_constraint(found, NamedSharding(mesh, partition())))


@functools.cache
def _threads(process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, and so gets a pool of its own."""
    return ThreadPoolExecutor(_CORES, f"cyclo-{process}")


@functools.lru_cache(_KEPT_PROGRAMS)
def _compiled(function: Callable[..., Array], **options: Any) -> Callable[..., Array]:
    liberties = _REORDERED_SUMS if options["plan"].kernel == "along" else {}
    return jax.jit(functools.partial(function, **options), compiler_options=_ONE_CORE | liberties)
