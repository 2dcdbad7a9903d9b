"""The barycentre of sequences: one whose summed distance to them all is least."""

from collections.abc import Callable, Iterable
from functools import partial
from numbers import Integral

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from cyclo.core.alignment import Metric
from cyclo.core.costs import SQUARED, Cost
from cyclo.matching.batches import default_float
from cyclo.matching.blocks import varying_like
from cyclo.matching.galleries import Gallery, as_gallery
from cyclo.matching.inputs import CostOption, Stack, Strips, is_traced, metric_of
from cyclo.matching.tracing import traced_distances, traced_paths
from jaxtoon.errors import InputError

_CANDIDATES = 32  # items that are tried as the medoid
_DESCENT_STEPS = 48  # towards the cheapest centre of the strips that are matched with a strip
_GROW, _SHRINK = 1.2, 0.5  # of a step, when its direction holds and when it turns


def barycentre(
    items: Gallery | Iterable[Strips],
    *,
    length: int | None = None,
    steps: int = 30,
    norm: float = 1,
    cost: CostOption = None,
    band: int | None = None,
) -> Float[Array, "length values"]:
    """A sequence whose summed `distance` to the items is at a local minimum.

    Each step aligns the items to it, then moves each of its strips to the centre of the strips
    matched with it: their median under norm 1, or their mean under the squared cost, which is DTW
    barycentre averaging. It starts once from the medoid and once from the plain mean.

    Args:
        items: A gallery, or anything that `make_gallery` takes.
        length: Of the result; by default the items' median. Needed if their lengths are traced.
        steps: The most that it takes from each start. It stops sooner when nothing improves.
    """
    gallery, metric = as_gallery(items, "items"), metric_of(norm, cost, band, False, False)
    if length is None and is_traced(gallery.lengths):
        raise InputError("length: must be given when the items' lengths are traced")
    length = int(np.ceil(np.median(gallery.lengths))) if length is None else length
    for name, count in (("length", length), ("steps", steps)):
        if not (isinstance(count, Integral) and count >= 1):
            raise InputError(f"{name} {count}: must be a whole number, 1 or more")
    gallery.check_precision(default_float())
    centre: Array = _barycentre(gallery.groups, int(length), steps, metric)
    return centre


@partial(jax.jit, static_argnums=(1, 3))
def _barycentre(groups: tuple[Stack, ...], length: int, steps: Array, metric: Metric) -> Array:
    dtype = groups[0].strips.dtype
    dtype = dtype if dtype in (np.float32, np.float64) else default_float()
    groups = tuple(Stack(x.astype(dtype), lengths.astype(np.int32)) for x, lengths in groups)

    def total(centres: Array) -> Array:
        each = (traced_distances(Stack(centres[:, None]), y, None, metric) for y in groups)
        return jnp.concatenate(list(each), axis=1).sum(axis=1)

    resampled = jnp.concatenate([_resampled(group, length) for group in groups])
    candidates = resampled[:: -(-len(resampled) // _CANDIDATES)]
    starts = jnp.stack([candidates[total(candidates).argmin()], resampled.mean(axis=0)])
    costs, centres = lax.map(lambda start: _refined(start, groups, steps, metric), starts)
    return jnp.asarray(centres[costs.argmin()])


def _resampled(stack: Stack, length: int) -> Array:
    """Each sequence's strips that lie nearest to `length` even steps through it."""
    middles = (jnp.arange(length, dtype=np.float32) + 0.5) / length
    places = (middles * stack.lengths[:, None].astype(np.float32)).astype(np.int32)
    return jnp.take_along_axis(stack.strips, places[..., None], axis=1, mode="clip")


def _refined(
    start: Array, groups: tuple[Stack, ...], steps: Array, metric: Metric
) -> tuple[Array, Array]:
    """The least summed distance that was reached, and the sequence that reached it."""
    State = tuple[Array, Array, Array, Array]  # steps left, the next to try, the best and its cost

    def step(state: State) -> State:
        left, centre, best, lowest = state
        found = [traced_paths(Stack(centre), group, metric) for group in groups]
        total = jnp.concatenate([totals for totals, _ in found]).sum()
        matched = [_matched(y, paths) for y, (_, paths) in zip(groups, found, strict=True)]
        rows, strips = (jnp.concatenate(each) for each in zip(*matched, strict=True))
        better, moved = total < lowest, _centres(centre, rows, strips, metric.cost)
        best = jnp.where(better, centre, best)
        return jnp.where(better, left - 1, -1), moved, best, jnp.minimum(total, lowest)

    first = jnp.asarray(steps, np.int32), start, start, jnp.full((), jnp.inf, start.dtype)
    last = lax.while_loop(lambda state: state[0] >= 0, step, varying_like(groups, first))
    return last[3], last[2]


def _matched(stack: Stack, paths: Array) -> tuple[Array, Array]:
    """For each step of each path, the centre's row, or -1 for padding, and the item's strip."""
    strips = jnp.take_along_axis(stack.strips, paths[..., 1:].clip(0), axis=1)
    return paths[..., 0].ravel(), strips.reshape(-1, strips.shape[-1])


def _centres(centre: Array, rows: Array, strips: Array, cost: Cost) -> Array:
    """For each row, a strip that costs less against those matched with it, or else the same."""
    by_row = partial(jax.ops.segment_sum, segment_ids=rows, num_segments=len(centre))
    counts = by_row(jnp.ones_like(strips[:, :1]))
    mean = centre + by_row(strips - centre[rows]) / counts
    if cost == SQUARED:
        return mean

    def row_costs(centre: Array) -> Array:
        return by_row(jax.vmap(cost)(centre[rows.clip(0)], strips))

    moved = _descended(row_costs, mean, by_row(jnp.abs(strips - mean[rows])) / counts)
    return jnp.where((row_costs(moved) < row_costs(centre))[:, None], moved, centre)


def _descended(costs: Callable[[Array], Array], start: Array, stride: Array) -> Array:
    """By the gradient's signs alone (Rprop), which needs no scale and settles on a corner too."""

    def step(_: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        centre, stride, before = state
        signs = jnp.sign(jnp.nan_to_num(jax.grad(lambda x: costs(x).sum())(centre)))
        turn = signs * before
        stride *= jnp.where(turn < 0, _SHRINK, jnp.where(turn > 0, _GROW, 1))
        return centre - signs * stride, stride, jnp.where(turn < 0, 0, signs)

    last: Array = lax.fori_loop(
        0, _DESCENT_STEPS, step, (start, stride / 2, jnp.zeros_like(start))
    )[0]
    return last
