"""Lower bounds on the distances to a gallery's items, from sketches of rising detail."""

from dataclasses import replace
from typing import NamedTuple, cast

import jax
import numpy as np
from jaxtyping import Float, Int

from cyclo.core.alignment import Metric
from cyclo.core.costs import Norm
from cyclo.matching.batches import fits_float32
from cyclo.matching.calls import in_threads
from cyclo.matching.galleries import Gallery, from_roomy, room_for
from cyclo.matching.inputs import Stack, padded
from cyclo.matching.plans import bucket, power_of_two
from cyclo.matching.scoring import some_distances
from cyclo.matching.sketches import Grain, choose_pools, sketch

_LEVELS = ((8, 24), (1, 32))  # strips in a run, and pools in a strip
_LEAST_SAVING = 4  # how many times smaller than its sequence a sketch must be
_SHORTEST = 32  # strips; below this a sketch costs about as much as the sequence
_SAMPLE = 1024  # strips from which the pools are chosen
_CALL_VALUES = 1 << 20  # that one call sketches
_SLACK = 0.001  # of a bound, for rounding in long sums
_FLOAT = np.dtype(np.float32)


class Sketches(NamedTuple):
    """A sketch of each item, and the pools that made them."""

    pools: Float[np.ndarray, "values pools"]
    gallery: Gallery


def grains_for(probes: Gallery, gallery: Gallery, metric: Metric) -> list[Grain]:
    """The sketches worth trying, coarsest first."""
    if metric.partial or not isinstance(metric.cost, Norm) or metric.cost.power < 1:
        return []
    if not all(fits_float32(each.groups[0].strips.dtype) for each in (probes, gallery)):
        return []  # sketches are float32
    if min(probes.lengths.min(), gallery.lengths.max()) < _SHORTEST:
        return []
    grains = (Grain(run, -(-gallery.values // pools)) for run, pools in _LEVELS)
    return [grain for grain in grains if grain.run * grain.pool >= _LEAST_SAVING]


def lower_bounds(
    probe: Gallery, gallery: Gallery, chosen: Int[np.ndarray, " some"], metric: Metric, grain: Grain
) -> Float[np.ndarray, " some"]:
    """From a gallery of one item. A band can only raise a distance, and so is left out."""
    if grain not in gallery.sketches:
        gallery.sketches[grain] = _sketches(gallery, grain)
    (pools, sketches), norm = gallery.sketches[grain], cast(Norm, metric.cost)
    between = Metric(replace(norm, one_sided=grain.run > 1))
    found = some_distances(_probe_sketch(probe, pools, grain.run), sketches, chosen, between)
    a, m = probe[0], gallery.lengths[chosen]
    scale = grain.pool ** (1 / norm.power - 1 if norm.root else -1)
    bounds = found * np.minimum(m, grain.run) * scale
    # The most by which rounding in the pools' sums can raise one step's norm.
    rounding = 2 * grain.pool * a.shape[1] * np.finfo(_FLOAT).eps * float(np.abs(a).max())
    if not norm.root:  # (x - r)^2 >= (1 - s) x^2 - r^2 / s
        bounds, rounding = (1 - _SLACK) * bounds, rounding**2 / _SLACK
    bounds = (1 - _SLACK) * bounds - (len(a) + m) * rounding
    return np.asarray(bounds / (np.maximum(len(a), m) if metric.mean else 1))


def _sketches(gallery: Gallery, grain: Grain) -> Sketches:
    spread = (gallery[step * len(gallery) // _SAMPLE] for step in range(_SAMPLE))
    sample = np.stack([item[step % len(item)] for step, item in enumerate(spread)])
    pools = choose_pools(sample, grain.pool)
    groups = [_sketched(group, pools, grain.run) for group in gallery.on_host]
    return Sketches(pools, from_roomy(groups, gallery.order, gallery.devices))


def _probe_sketch(probe: Gallery, pools: np.ndarray, run: int) -> Gallery:
    """Its greatest sums come first, to face an item's least."""
    runs, lengths = _sketched(probe.on_host[0], pools, run)
    facing = runs if run == 1 else -np.roll(runs, pools.shape[1], axis=-1)
    return from_roomy([Stack(facing, lengths)], None, None)


def _sketched(stack: Stack, pools: np.ndarray, run: int) -> Stack:
    count, length, values = stack.strips.shape
    length = bucket(length)
    width = pools.shape[1] * (1 if run == 1 else 2)
    drawn = room_for(count, max(length // run, 1), width, _FLOAT)
    size = min(len(drawn), power_of_two(max(1, _CALL_VALUES // (length * values))))

    def draw(first: int) -> None:
        strips, lengths = (each[first : first + size] for each in stack)
        arrays = padded(strips, (size, length, values)), padded(lengths, (size,))
        drawn[first : first + size] = _compiled_sketch(*arrays, pools, run=run)

    in_threads(draw, range(0, count, size), _FLOAT)
    return Stack(drawn, np.maximum(stack.lengths // run, 1))


_compiled_sketch = jax.jit(sketch, static_argnames="run")
