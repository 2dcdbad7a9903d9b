"""Lower bounds on the distances to a gallery's items, from sketches of rising detail."""

import numpy as np
from jax import Array
from jax.sharding import Mesh
from jaxtyping import Float, Int

from cyclo.core.alignment import Metric
from cyclo.core.costs import difference
from cyclo.core.envelopes import Grain, choose_pools, excess, sketch
from cyclo.matching.galleries import Block, Gallery, Sketches, pack
from cyclo.matching.plans import compiled
from cyclo.matching.scoring import each_block, gathered, score_some
from cyclo.matching.shapes import bucket, padded

_LEVELS = ((8, 24), (1, 32))  # strips in a run, and pools in a strip
_SHORTEST = 32  # strips; below this a sketch costs about as much as the sequence
_SAMPLE = 1024  # strips from which the pools are chosen
_MARGIN = 0.999  # for rounding in long sums


def grains_for(a: np.ndarray, gallery: Gallery, metric: Metric) -> list[Grain]:
    """The sketches worth trying, coarsest first. None bounds a partial match or a norm below 1."""
    if metric.partial or metric.norm < 1 or min(len(a), gallery.lengths.max()) < _SHORTEST:
        return []
    grains = (Grain(run, -(-a.shape[1] // pools)) for run, pools in _LEVELS)
    return [grain for grain in grains if grain.run * grain.pool >= 4]


def lower_bounds(
    a: np.ndarray, gallery: Gallery, chosen: Int[np.ndarray, " some"], metric: Metric, grain: Grain
) -> Float[np.ndarray, " some"]:
    """A band can only raise a distance, and so is left out."""
    if grain not in gallery.sketches:
        gallery.sketches[grain] = _sketches(gallery, grain)
    pools, sketches = gallery.sketches[grain]
    between = Metric(metric.norm, gap=difference if grain.run == 1 else excess)
    found = score_some(_probe_sketch(a, pools, grain.run), sketches, chosen, between)
    n, m = len(a), gallery.lengths[chosen]
    bounds = found * np.minimum(m, grain.run) * grain.pool ** (1 / metric.norm - 1)
    # The most by which rounding in the pools' sums can raise one step's cost.
    rounding = 2 * grain.pool * a.shape[1] * np.finfo(np.float32).eps * float(np.abs(a).max())
    bounds = _MARGIN * bounds - (n + m) * rounding
    return np.asarray(bounds / (np.maximum(n, m) if metric.mean else 1))


def _sketches(gallery: Gallery, grain: Grain) -> Sketches:
    spread = (gallery[step * len(gallery) // _SAMPLE] for step in range(_SAMPLE))
    sample = np.stack([item[step % len(item)] for step, item in enumerate(spread)])
    pools = choose_pools(sample, grain.pool)

    def draw(block: Block) -> np.ndarray:
        arrays = pools, block.strips, block.lengths
        return np.asarray(_compiled_sketch(*arrays, run=grain.run, mesh=gallery.mesh))

    drawn = {
        index: runs[: max(len(gallery[index]) // grain.run, 1)]
        for block, sketches in zip(gallery.blocks, each_block(draw, gallery), strict=True)
        for index, runs in zip(block.indices.tolist(), sketches, strict=False)
    }
    return Sketches(pools, pack([drawn[i] for i in range(len(gallery))], gallery.mesh, fill=True))


def _probe_sketch(a: np.ndarray, pools: np.ndarray, run: int) -> np.ndarray:
    """Its greatest sums come first, to face an item's least."""
    arrays = pools, padded(a, bucket(len(a)))[None], np.array([len(a)], np.int32)
    runs = np.asarray(_compiled_sketch(*arrays, run=run, mesh=None))[0, : len(a) // run]
    return runs if run == 1 else -np.roll(runs, pools.shape[1], axis=1)


def _sketch(*arrays: Array, run: int, mesh: Mesh | None) -> Array:
    return gathered(lambda pools, b, m: sketch(b, m, pools, run), mesh, shared=1)(*arrays)


_compiled_sketch = compiled(_sketch, "run", "mesh")
