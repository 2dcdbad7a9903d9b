"""The distance from a probe to every item of a gallery."""

import functools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh
from jax.typing import ArrayLike
from jaxtyping import Shaped

from cyclo.core.alignment import Metric, Stripes, accumulate
from cyclo.matching.galleries import ITEMS, WHOLE, Block, Gallery, pack, parts
from cyclo.matching.plans import compiled, is_traced, metric_of, plan
from cyclo.matching.shapes import Strips, as_strips, check_values


def distances(
    a: ArrayLike,
    gallery: Gallery | Iterable[ArrayLike],
    *,
    norm: float = 1,
    band: int | None = None,
    partial: bool = False,
    mean: bool = False,
) -> Shaped[Array, " items"]:
    """`distance` from `a` to each item. `a` may be traced by `jit`, `vmap` or `grad`.

    Items that are not in a `Gallery` are read as they are needed, so they need not fit in memory.
    """
    probe, metric = as_strips(a, "probe"), metric_of(norm, band, partial, mean)
    found = [score(probe, part, metric) for part in parts(gallery)]
    return jnp.concatenate(found) if is_traced(probe) else jax.device_put(joined(found))


def score(a: Strips, gallery: Gallery, metric: Metric) -> Strips:
    """Each item's distance: on the host, unless `a` is traced."""
    check_values("probe", a.shape[1], gallery[0].shape[1])
    traced = is_traced(a)

    def match(block: Block) -> Strips:
        probe, stripes = plan(a, block.layout, metric, for_gradients=traced)
        arrays = probe, np.int32(len(a)), block.strips, block.lengths
        totals = _compiled_block(*arrays, metric=metric, stripes=stripes, mesh=gallery.mesh)
        return (totals if traced else np.asarray(totals))[: len(block.indices)]

    order = np.concatenate([block.indices for block in gallery.blocks]).argsort(kind="stable")
    if traced:
        return jnp.concatenate([match(block) for block in gallery.blocks])[order]
    return joined(each_block(match, gallery))[order]


def score_some(a: np.ndarray, gallery: Gallery, chosen: np.ndarray, metric: Metric) -> np.ndarray:
    """The distances of the chosen items. Copying out nearly all would take longer than it saves."""
    if len(chosen) > 0.7 * len(gallery):
        return np.asarray(score(a, gallery, metric)[chosen])
    some = pack([gallery[index] for index in chosen.tolist()], gallery.mesh, fill=True)
    return np.asarray(score(a, some, metric))


def each_block(function: Callable[[Block], Strips], gallery: Gallery) -> list[Strips]:
    """One processor's cores take a block each. Several devices share each block, in order."""
    threaded = gallery.mesh is None and len(gallery.blocks) > 1
    return list((_threads().map if threaded else map)(function, gallery.blocks))


def joined(found: list[Strips]) -> np.ndarray:
    """Integers only if all of them are."""
    exact = all(each.dtype == np.int32 for each in found)
    return np.concatenate(found, dtype=np.int32 if exact else np.float32)


def gathered(
    function: Callable[..., Array], mesh: Mesh | None, shared: int
) -> Callable[..., Array]:
    """`function` on each device's own items, its last two arguments. Every device gets it all."""
    if mesh is None:
        return function
    return jax.shard_map(
        lambda *arrays: lax.all_gather(function(*arrays), ITEMS[0], tiled=True),
        mesh=mesh,
        in_specs=(*[WHOLE] * shared, ITEMS, ITEMS),
        out_specs=WHOLE,
        check_vma=False,
    )


def _block(*arrays: Array, metric: Metric, stripes: Stripes, mesh: Mesh | None) -> Array:
    def totals(a: Array, n: Array, b: Array, m: Array) -> Array:
        return accumulate(a, n, b, m, None, metric=metric, stripes=stripes)[0]

    return gathered(totals, mesh, shared=2)(*arrays)


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count())


_compiled_block = compiled(_block, "metric", "stripes", "mesh")
