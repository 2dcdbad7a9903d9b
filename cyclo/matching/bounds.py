"""Lower bounds on the distances to a gallery's items, from sketches of rising detail."""

import numpy as np
from jax import Array
from jax.sharding import Mesh
from jaxtyping import Float, Int

from cyclo.core.alignment import Metric
from cyclo.core.envelopes import Grain, excess, sketch
from cyclo.matching.galleries import Block, Gallery, pack
from cyclo.matching.plans import compiled
from cyclo.matching.scoring import each_block, gathered, score_some
from cyclo.matching.shapes import bucket, padded

_LEVELS = ((8, 24), (4, 48))  # strips in a run, and sums in a strip
_SHORTEST = 32  # strips; below this a sketch costs about as much as the sequence
_MARGIN = 0.999  # for rounding in long sums


def grains_for(a: np.ndarray, gallery: Gallery, metric: Metric) -> list[Grain]:
    """The sketches worth trying, coarsest first. None bounds a partial match or a norm below 1."""
    longest = gallery.blocks[0].layout.longest
    if metric.partial or metric.norm < 1 or min(len(a), longest) < _SHORTEST:
        return []
    return [Grain(run, -(-a.shape[1] // sums)) for run, sums in _LEVELS]


def lower_bounds(
    a: np.ndarray, gallery: Gallery, chosen: Int[np.ndarray, " some"], metric: Metric, grain: Grain
) -> Float[np.ndarray, " some"]:
    """A band can only raise a distance, and so is left out."""
    if grain not in gallery.sketches:
        gallery.sketches[grain] = _sketches(gallery, grain)
    between = Metric(metric.norm, gap=excess)
    found = score_some(_mirrored(a, grain), gallery.sketches[grain], chosen, between)
    lengths = gallery.lengths[chosen]
    bounds = found * np.minimum(lengths, grain.run) * grain.pool ** (1 / metric.norm - 1)
    return np.asarray(_MARGIN * bounds / (np.maximum(len(a), lengths) if metric.mean else 1))


def _sketches(gallery: Gallery, grain: Grain) -> Gallery:
    values = gallery[0].shape[1]

    def draw(block: Block) -> np.ndarray:
        arrays = block.strips, block.lengths
        return np.asarray(_compiled_sketch(*arrays, grain=grain, values=values, mesh=gallery.mesh))

    drawn = {
        index: runs[: max(len(gallery[index]) // grain.run, 1)]
        for block, sketches in zip(gallery.blocks, each_block(draw, gallery), strict=True)
        for index, runs in zip(block.indices.tolist(), sketches, strict=False)
    }
    return pack([drawn[index] for index in range(len(gallery))], gallery.mesh, fill=True)


def _mirrored(a: np.ndarray, grain: Grain) -> np.ndarray:
    """The probe's greatest sums, then its least, negated; wider by what rounding can move a sum."""
    arrays = padded(a, bucket(len(a)))[None], np.array([len(a)], np.int32)
    runs = np.asarray(_compiled_sketch(*arrays, grain=grain, values=a.shape[1], mesh=None))[0]
    rounding = 2 * grain.pool**2 * np.finfo(np.float32).eps * np.abs(a).max()
    return np.asarray(rounding - np.roll(runs[: len(a) // grain.run], runs.shape[1] // 2, axis=1))


def _sketch(*arrays: Array, grain: Grain, values: int, mesh: Mesh | None) -> Array:
    return gathered(lambda b, m: sketch(b[..., :values], m, grain), mesh, shared=0)(*arrays)


_compiled_sketch = compiled(_sketch, "grain", "values", "mesh")
