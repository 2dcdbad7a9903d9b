"""Tables of distances: from probes to every item of a gallery, and between all pairs."""

from collections.abc import Iterable, Sequence, Sized
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Shaped

from cyclo.core.alignment import Metric, Partial
from cyclo.core.costs import Norm
from cyclo.matching.batches import Pairs, default_float
from cyclo.matching.calls import Placed, listed_distances
from cyclo.matching.galleries import Gallery, as_gallery, pack, parts
from cyclo.matching.inputs import (
    CostOption,
    Stack,
    Strips,
    as_strips,
    check_values,
    checked_gamma,
    closes_over_tracers,
    is_traced,
    metric_of,
)
from cyclo.matching.tracing import traced_distances
from jaxtoon.errors import InputError

_LISTED_PAIRS = 1 << 21  # whose indices are in memory at once


def distances(
    a: Strips,
    gallery: Gallery | Iterable[Strips],
    *,
    gamma: ArrayLike | None = None,
    norm: float = 1,
    cost: CostOption = None,
    band: int | None = None,
    partial: Partial = False,
    mean: bool = False,
) -> Shaped[Array, "..."]:
    """`distance` from `a` to each item, or with `gamma` the `soft_distance`.

    Works under `jit`, `vmap`, `grad` and `shard_map`, in both arguments.

    Args:
        a: A probe, (n, values), or several: an array with leading axes, a list or a gallery.
        gallery: Items that are not in a `Gallery` are read as they are needed, so they need not
            fit in memory.

    Returns:
        (items,) for one probe, and (probes, items) for several.
    """
    (probes, shape), metric = as_probes(a), metric_of(norm, cost, band, partial, mean)
    gamma = _one_gamma(gamma, metric)
    found = [table(probes, part, gamma, metric) for part in parts(gallery)]
    whole = found[0] if len(found) == 1 else joined(found)
    return jnp.asarray(whole if shape is None else whole.reshape(shape + whole.shape[1:]))


def pairwise(
    xs: Gallery | Iterable[Strips],
    ys: Gallery | Iterable[Strips] | None = None,
    *,
    gamma: ArrayLike | None = None,
    norm: float = 1,
    cost: CostOption = None,
    band: int | None = None,
    partial: Partial = False,
    mean: bool = False,
) -> Shaped[Array, "..."]:
    """The distance from each of `xs` to each of `ys`: (len(xs), len(ys)).

    Each is a gallery, or anything that `make_gallery` takes. Without `ys`, `xs` is matched with
    itself, in half the work unless `partial` or a cost function may make the table asymmetric.
    """
    rows, metric = as_gallery(xs, "xs"), metric_of(norm, cost, band, partial, mean)
    columns = rows if ys is None or ys is xs else as_gallery(ys, "ys")
    check_values("ys", columns.values, rows.values)
    return jnp.asarray(table(rows, columns, _one_gamma(gamma, metric), metric))


def as_probes(a: Strips) -> tuple[Gallery, tuple[int, ...] | None]:
    """The probes in a row, and the leading axes that they had, unless they were a gallery."""
    if isinstance(a, Gallery):
        return a, None
    if isinstance(a, list | tuple) and _is_several(a):
        return pack(a, "probe"), (len(a),)
    strips = as_strips(a, "probe")
    return pack(strips.reshape(-1, *strips.shape[-2:]), "probe"), strips.shape[:-2]


def _is_several(rows: Sequence[Any]) -> bool:
    """Rows of one length are a sequence's strips. Others can only be sequences themselves."""
    return len({len(row) for row in rows if isinstance(row, Sized) and np.iterable(row)}) > 1


def _one_gamma(gamma: Any, metric: Metric) -> Any:
    if np.ndim(gamma):
        raise InputError(f"gamma: shape {np.shape(gamma)} is not that of one number")
    return checked_gamma(gamma, metric)


def must_trace(xs: Gallery, ys: Gallery, gamma: Any, metric: Metric) -> bool:
    return is_traced(xs, ys, gamma) or closes_over_tracers(metric.cost, xs.groups[0].strips)


def table(xs: Gallery, ys: Gallery, gamma: Any, metric: Metric) -> Any:
    """The distance from each of `xs` to each of `ys`: on the host, unless something is traced."""
    check_values("probe", xs.values, ys.values)
    symmetric = xs is ys and isinstance(metric.cost, Norm) and not metric.partial
    if must_trace(xs, ys, gamma, metric):
        return _traced_table(xs, ys, gamma, metric, symmetric=symmetric)
    blocks: dict[tuple[int, int], np.ndarray] = {}
    for g, h in np.ndindex(len(xs.groups), len(ys.groups)):
        if symmetric and h < g:
            blocks[g, h] = blocks[h, g].T
        else:
            blocks[g, h] = _group_table(xs, g, ys, h, gamma, metric, half=symmetric and g == h)
    rows = [[blocks[g, h] for h in range(len(ys.groups))] for g in range(len(xs.groups))]
    return _in_order(rows, xs, ys)


def some_distances(probe: Gallery, ys: Gallery, chosen: np.ndarray, metric: Metric) -> np.ndarray:
    """From a gallery of one item to the chosen items."""
    groups, slots = ys.locate(chosen)
    found = [
        _listed(
            probe, 0, ys, h, np.zeros_like(slots[groups == h]), slots[groups == h], None, metric
        )
        for h in np.unique(groups).tolist()
    ]
    return np.asarray(joined(found)[groups.argsort(kind="stable").argsort(kind="stable")])


def joined(found: list[Any], axis: int = -1) -> Any:
    """Integers only if all of them are."""
    if len(found) == 1:
        return found[0]
    floats = [each.dtype for each in found if each.dtype.kind == "f"]
    dtype = np.result_type(*floats) if floats else np.int32
    join = jnp.concatenate if is_traced(found) else np.concatenate
    return join([each.astype(dtype) for each in found], axis)


def _in_order(blocks: list[list[Any]], xs: Gallery, ys: Gallery) -> Any:
    """One table from those between each pair of groups."""
    found = joined([joined(row) for row in blocks], axis=0)
    found = found if xs.order is None else found[xs.places]
    return found if ys.order is None else found[..., ys.places]


def _listed(
    xs: Gallery, g: int, ys: Gallery, h: int, i: Any, j: Any, gamma: Any, metric: Metric
) -> np.ndarray:
    """Between slots `i` of group `g` of `xs` and slots `j` of group `h` of `ys`."""
    gammas = None if gamma is None else np.broadcast_to(gamma, i.shape)
    pairs = Pairs(i, j, xs.slot_lengths[g][i], ys.slot_lengths[h][j], gammas)
    x = xs.placed[g] if xs is ys and ys.placed[h].mesh is None else Placed(np.asarray(xs.roomy[g]))
    return listed_distances(x, ys.placed[h], pairs, metric)


def _group_table(
    xs: Gallery, g: int, ys: Gallery, h: int, gamma: Any, metric: Metric, *, half: bool
) -> np.ndarray:
    """With `half`, only the upper triangle is matched."""
    height, width = len(xs.slot_lengths[g]), len(ys.slot_lengths[h])
    step, bands = max(1, _LISTED_PAIRS // width), []
    for top in range(0, height, step):
        rows = np.arange(top, min(top + step, height), dtype=np.int32)[:, None]
        columns = np.arange(width, dtype=np.int32)
        wanted = columns >= (rows if half else np.zeros_like(rows))
        i, j = (np.broadcast_to(each, wanted.shape)[wanted] for each in (rows, columns))
        found = _listed(xs, g, ys, h, i, j, gamma, metric)
        bands.append(np.zeros(wanted.shape, found.dtype))
        bands[-1][wanted] = found
    upper = joined(bands, axis=0)
    return np.asarray(np.where(np.tri(height, dtype=bool), upper.T, upper) if half else upper)


def _traced_table(xs: Gallery, ys: Gallery, gamma: Any, metric: Metric, *, symmetric: bool) -> Any:
    for gallery in (xs, ys):
        gallery.check_precision(default_float())
        sizes = [np.shape(group.lengths) for group in gallery.groups]
        if gallery.order is not None and (not all(sizes) or len(gallery) != len(gallery.places)):
            raise InputError(
                "gallery: its items' lengths are too unlike for it to be split by items"
            )

    def between(x: Stack, y: Stack) -> Array:
        if symmetric and x is y and np.ndim(x.lengths) == 1 and len(xs.groups) == 1:
            return _half_table(x, gamma, metric)
        more = (None,) * np.ndim(y.lengths)
        x = Stack(x.strips[(..., *more, slice(None), slice(None))], x.lengths[(..., *more)])
        return traced_distances(x, y, gamma, metric)

    return _in_order([[between(x, y) for y in ys.groups] for x in xs.groups], xs, ys)


def _half_table(x: Stack, gamma: Any, metric: Metric) -> Array:
    """Each item meets those up to half way round a circle of them all, and so each pair meets."""
    count, (strips, lengths) = len(x.lengths), map(jnp.asarray, x)

    def at_offset(offset: Array) -> Array:
        others = Stack(jnp.roll(strips, -offset, axis=0), jnp.roll(lengths, -offset))
        return traced_distances(Stack(strips, lengths), others, gamma, metric)

    found = lax.map(at_offset, jnp.arange(count // 2 + 1))
    i, j = jnp.arange(count)[:, None], jnp.arange(count)
    i, j = jnp.minimum(i, j), jnp.maximum(i, j)
    near = j - i <= count // 2
    return jnp.asarray(found[jnp.where(near, j - i, count - j + i), jnp.where(near, i, j)])
