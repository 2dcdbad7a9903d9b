"""The matcher as a part of the caller's own program: under `jit`, `vmap`, `grad` and a mesh.

`vmap` does not batch the kernels' loops. It gives them more pairs, for which they plan afresh.
Differentiation does not enter them either: they have their own backward pass.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap
from jaxtyping import Int, Shaped

from cyclo.core.alignment import Metric, plain_distance
from cyclo.matching.backward import Gradients, with_gradients, with_paths
from cyclo.matching.batches import Kernel, Pairs, averaged, match_pairs, sum_type, totals_only
from cyclo.matching.inputs import Stack, closes_over_tracers, partition, traceable
from cyclo.matching.plans import Dtype, Work, plan_for, unreachable

_SORTED_FROM = 1 << 13  # values compared in a pair, from which sorting pairs by length pays


class Operands(NamedTuple):
    """All have the same number of leading axes, which broadcast."""

    a: Shaped[Array, "... n values"]
    b: Shaped[Array, "... m values"]
    n: Int[Array, " ..."]
    m: Int[Array, " ..."]
    gamma: Array | None


class Setup(NamedTuple):
    """What is known while tracing."""

    metric: Metric
    dtype: Dtype
    mixed: bool  # pairs may differ in length
    platform: str | None  # None until the caller's program is lowered


def traced_distances(x: Stack, y: Stack, gamma: Any, metric: Metric) -> Array:
    """For stacks whose leading axes broadcast. Lengths that do not fit give NaN."""
    x, y = traceable(x, y, metric)
    setup = setup_of(x, y, metric, soft=gamma is not None)
    if closes_over_tracers(metric.cost, x.strips):
        return _on_operands(_plain_totals, x, y, gamma, setup)
    total: Array = compiled_distances(x, y, gamma, setup)
    return total


def traced_paths(x: Stack, y: Stack, metric: Metric) -> tuple[Array, Array]:
    """The distances, through which no gradient passes, and the padded paths."""
    x, y = lax.stop_gradient(traceable(x, y, metric))
    setup = setup_of(x, y, metric, soft=False)
    if closes_over_tracers(metric.cost, x.strips):
        fixed = metric._replace(cost=lambda p, q: lax.stop_gradient(metric.cost(p, q)))
        return _alignments(x, y, setup._replace(metric=fixed, platform=jax.default_backend()))
    totals, paths = compiled_alignments(x, y, setup)
    return totals, paths


def setup_of(x: Stack, y: Stack, metric: Metric, *, soft: bool) -> Setup:
    values = x.strips.shape[-1] * max(x.strips.shape[-2], y.strips.shape[-2])
    dtype = sum_type(x.strips.dtype, y.strips.dtype, values, metric, soft=soft)
    return Setup(metric, dtype, x.lengths is not None or y.lengths is not None, None)


@partial(jax.jit, static_argnames="setup")
def compiled_distances(x: Stack, y: Stack, gamma: Any, setup: Setup) -> Array:
    return _on_operands(_totals, x, y, gamma, setup)


def _alignments(x: Stack, y: Stack, setup: Setup) -> tuple[Array, Array]:
    operands, fits = _operands(x, y, None, setup)
    totals, paths = _batchable(with_paths, setup)(operands)
    return _finished(totals, operands, fits, setup), jnp.where(fits[..., None, None], paths, -1)


compiled_alignments = jax.jit(_alignments, static_argnames="setup")


def _on_operands(
    totals_of: Callable[[Setup, Operands], Array], x: Stack, y: Stack, gamma: Any, setup: Setup
) -> Array:
    operands, fits = _operands(x, y, gamma, setup)
    return _finished(totals_of(setup, operands), operands, fits, setup)


def _finished(totals: Array, operands: Operands, fits: Array, setup: Setup) -> Array:
    totals = averaged(totals, operands.n, operands.m, setup.metric)
    return jnp.where(
        fits, totals, unreachable(totals.dtype) if totals.dtype.kind == "i" else np.nan
    )


def _operands(x: Stack, y: Stack, gamma: Any, setup: Setup) -> tuple[Operands, Array]:
    """With lengths that are safe to use, and whether they and `gamma` were valid as given."""
    (n, n_fits), (m, m_fits) = _safe_lengths(x), _safe_lengths(y)
    gamma = None if gamma is None else jnp.asarray(gamma).astype(setup.dtype)
    rank = max(x.strips.ndim - 2, y.strips.ndim - 2, n.ndim, m.ndim, np.ndim(gamma))
    a, b = (lax.broadcast_to_rank(jnp.asarray(each.strips), rank + 2) for each in (x, y))
    n, m, gamma = jax.tree.map(lambda each: lax.broadcast_to_rank(each, rank), (n, m, gamma))
    return Operands(a, b, n, m, gamma), n_fits & m_fits & (True if gamma is None else gamma > 0)


def _safe_lengths(stack: Stack) -> tuple[Array, Array]:
    size = stack.strips.shape[-2]
    given = lax.stop_gradient(jnp.asarray(size if stack.lengths is None else stack.lengths))
    safe = given.astype(np.int32).clip(1, size)
    return safe, safe.astype(given.dtype) == given


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _totals(setup: Setup, operands: Operands) -> Array:
    totals: Array = _batchable(totals_only, setup)(operands)[0]
    return totals


@_totals.defjvp
def _totals_jvp(setup: Setup, primals: tuple[Operands], tangents: tuple[Operands]) -> Any:
    totals, gradients = _totals_and_gradients(setup, *primals)
    change = jnp.zeros_like(totals)
    for name, axes in (("a", (-2, -1)), ("b", (-2, -1)), ("gamma", ())):
        tangent = getattr(tangents[0], name)
        if tangent is not None and tangent.dtype != jax.dtypes.float0:
            change += (getattr(gradients, name) * tangent.astype(totals.dtype)).sum(axes)
    return totals, change


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _totals_and_gradients(setup: Setup, operands: Operands) -> tuple[Array, Gradients]:
    totals, gradients = _batchable(with_gradients, setup)(operands)
    return totals, gradients


@_totals_and_gradients.defjvp
def _second_order(setup: Setup, primals: tuple[Operands], tangents: tuple[Operands]) -> Any:
    """Second derivatives are those of the plain scan."""

    def plain(operands: Operands) -> tuple[Array, Gradients]:
        def total_of(a: Array, b: Array, gamma: Array | None) -> tuple[Array, Array]:
            totals = _plain_totals(setup, operands._replace(a=a, b=b, gamma=gamma))
            return totals.sum(), totals

        a, b, _, _, gamma = _spread(operands, setup.dtype)
        (a, b, gamma), totals = jax.grad(total_of, (0, 1, 2), has_aux=True)(a, b, gamma)
        return totals, Gradients(a, b, jnp.zeros_like(totals) if gamma is None else gamma)

    return jax.jvp(plain, primals, tangents)


def _plain_totals(setup: Setup, operands: Operands) -> Array:
    """By the plain scan, through which JAX can reach whatever a cost function closes over."""
    match: Callable[..., Array] = partial(plain_distance, metric=setup.metric._replace(mean=False))
    for _ in _leading_shape(operands):
        match = jax.vmap(match)
    return match(*_spread(operands, setup.dtype))


def _spread(operands: Operands, dtype: Dtype) -> Operands:
    """With the strips as floats, and every operand as large as the result."""
    shape = _leading_shape(operands)
    floats = operands._replace(a=operands.a.astype(dtype), b=operands.b.astype(dtype))
    whole: Operands = jax.tree.map(
        lambda each: jnp.broadcast_to(each, shape + each.shape[len(shape) :]), floats
    )
    return whole


def _leading_shape(operands: Operands) -> tuple[int, ...]:
    return np.broadcast_shapes(
        *(each.shape[: operands.n.ndim] for each in jax.tree.leaves(operands))
    )


def _batchable(kernel: Kernel, setup: Setup) -> Callable[[Operands], Any]:
    if setup.platform is not None:
        return partial(_broadcast, kernel, setup)
    match = custom_vmap(partial(_over_mesh, kernel, setup))

    @match.def_vmap
    def with_one_more_axis(_: int, batched: list[Operands], operands: Operands) -> Any:
        found = match(jax.tree.map(lambda x, has: x if has else x[None], operands, batched[0]))
        return found, jax.tree.map(lambda _: True, found)

    return match


def _over_mesh(kernel: Kernel, setup: Setup, operands: Operands) -> Any:
    """Where leading axes are sharded over a mesh's explicit axes, each device takes its own."""
    specs = [tuple(jax.typeof(each).sharding.spec) for each in jax.tree.leaves(operands)]
    if not any(map(any, specs)):
        return _broadcast(kernel, setup, operands)
    rank, names = operands.n.ndim, list[Any]()
    for axis in range(rank):
        unused = (spec[axis] for spec in specs if spec[axis] and spec[axis] not in names)
        names.append(next(unused, None))

    def spec_of(array: Array) -> Any:
        return partition(
            *(n if size > 1 else None for n, size in zip(names, array.shape, strict=False))
        )

    wanted = jax.tree.map(spec_of, operands)
    meshes = (jax.typeof(each).sharding.mesh for each in jax.tree.leaves(operands))
    mesh = next(mesh for mesh in meshes if not mesh.empty)
    with jax.sharding.use_abstract_mesh(mesh):
        match = partial(_broadcast, kernel, setup)
        shared_out = jax.shard_map(
            match,
            in_specs=(wanted,),
            out_specs=partition(*names),
            axis_names=set(mesh.explicit_axes),
        )
        return shared_out(jax.sharding.reshard(operands, wanted))


def _broadcast(kernel: Kernel, setup: Setup, operands: Operands) -> Any:
    shape = _leading_shape(operands)
    if 0 in shape:
        return _for_no_pairs(kernel, setup, operands, shape)
    count, (n, values), m = math.prod(shape), operands.a.shape[-2:], operands.b.shape[-2]
    xs, ys = operands.a.reshape(-1, n, values), operands.b.reshape(-1, m, values)
    i = jnp.arange(len(xs), dtype=np.int32).reshape(operands.a.shape[:-2])
    j = jnp.arange(len(ys), dtype=np.int32).reshape(operands.b.shape[:-2])
    pairs = Pairs(i, j, operands.n, operands.m, operands.gamma)
    pairs = jax.tree.map(lambda each: jnp.broadcast_to(each, shape).ravel(), pairs)
    in_bytes = xs.dtype == ys.dtype == np.uint8 and kernel is not with_gradients
    work = Work(count, n, m, values, in_bytes, pairs.gamma is not None, direct=False)

    def match(platform: str, xs: Array, ys: Array, pairs: Pairs) -> Any:
        plan = plan_for(work, setup.metric, platform)
        listed = partial(
            match_pairs, kernel, xs, ys, metric=setup.metric, plan=plan, dtype=setup.dtype
        )
        if not setup.mixed or count <= plan.lanes or n * m * values < _SORTED_FROM:
            return listed(pairs, count)
        order = jnp.lexsort((pairs.m, pairs.n // plan.rows))
        found = listed(jax.tree.map(lambda each: each[order], pairs), count)
        return jax.tree.map(lambda each: jnp.zeros_like(each).at[order].set(each), found)

    if setup.platform is None:
        plans = {"cpu": partial(match, "cpu"), "default": partial(match, "accelerator")}
        found = lax.platform_dependent(xs, ys, pairs, **plans)
    else:
        found = match(setup.platform, xs, ys, pairs)
    return jax.tree.map(lambda each: each.reshape(shape + each.shape[1:]), found)


def _for_no_pairs(kernel: Kernel, setup: Setup, operands: Operands, shape: tuple[int, ...]) -> Any:
    def resized(leading: tuple[int, ...], arrays: Any) -> Any:
        return jax.tree.map(lambda x: jnp.zeros(leading + x.shape[len(shape) :], x.dtype), arrays)

    one_pair = resized((1,) * len(shape), operands)
    return resized(shape, jax.eval_shape(partial(_broadcast, kernel, setup), one_pair))
