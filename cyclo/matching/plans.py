"""The sizes in which tables of costs are filled, and the few padded sizes that share code."""

import itertools
import math
from functools import cache
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from cyclo.core.alignment import Metric
from cyclo.core.costs import Cost, Norm

VECTOR = 16  # floats in the widest vector register
TOGETHER = 8  # sums along strips that are made in one pass

_NARROW = 6  # values in a strip, up to which costs need no table
_WIDE = 96  # values in a strip, from which they are best summed along the strip
_STEP_CELLS = 1024  # on a diagonal, so that it fits in the first cache
_LEAST_STEP_CELLS = 256  # below which a step's fixed cost is most of it
_STRIPE_ROWS = 4, 16  # the fewest and the most for narrow strips
_REACH_PER_ROW = 8  # columns that a stripe covers for each of its rows, so that little is wasted
_TILE_ROW, _ALONG_ROW = 256, 128  # cells in a row of a tile that fits in the first cache
# In the caller's program XLA shares each kernel among the cores, which pays only if it is large.
_SHARED_ROWS, _SHARED_TILE, _FOLDED_TILE = 64, 1 << 17, 1 << 16
_SOFT_STEP_CELLS = 512  # soft cells are dear, so wasted ones count for more than a kernel's size
_MANY_PAIRS = 128  # from which a wider block adds little to a gradient's memory
_BLOCK_BYTES = 1 << 23  # of the strips that a processor matches at once
_ACCELERATOR_BLOCK_BYTES = 1 << 28
_ACCELERATOR_STEP_CELLS = 1 << 18  # each step is a launch, so it must be large
_ACCELERATOR_TABLE_CELLS = 1 << 26
_ACCELERATOR_TILE = 256  # rows and columns

Dtype = np.dtype[Any]
Kind = Literal["diagonal", "columns", "along", "folded", "plain"]


class Work(NamedTuple):
    """What a plan needs to know of the pairs to match."""

    pairs: int
    n: int
    m: int
    values: int
    in_bytes: bool  # both sides are uint8
    soft: bool
    direct: bool  # the program is ours: each core has a call, and we choose the compiler's options


class Plan(NamedTuple):
    """How tables are filled. `cyclo.matching.tiles` has the kernels."""

    kernel: Kind
    lanes: int  # pairs in a block, which lie side by side in memory
    rows: int  # of a stripe
    columns: int  # of a tile of costs
    uniform: bool = False  # all pairs have the same lengths, so a row's mask is one flag


def plan_for(work: Work, metric: Metric, platform: str | None = None) -> Plan:
    """For `platform`, by default the one that JAX computes on."""
    if (platform or jax.default_backend()) == "cpu":
        return _processor_plan(work, metric)
    return _accelerator_plan(work, metric)


def is_summed(cost: Cost) -> bool:
    """Whether it is a sum of absolute or squared differences, as the tuned kernels need."""
    return isinstance(cost, Norm) and cost.power in (1, 2)


def _processor_plan(work: Work, metric: Metric) -> Plan:
    """Stripes are low, since a stripe's two ends are triangles of wasted work."""
    reach = work.m if metric.band is None else min(work.m, 2 * metric.band + 1)
    if is_summed(metric.cost) and work.values <= _NARROW:
        return _diagonal_plan(work, reach)
    lanes = _lanes(work, VECTOR if work.m > VECTOR else 2 * VECTOR)
    rows = min(power_of_two(max(work.n, TOGETHER)), 2 * VECTOR if lanes == 1 else VECTOR)
    if not is_summed(metric.cost):
        return Plan("plain", lanes, rows, min(VECTOR, work.m))
    return (_wide_plan if work.values >= _WIDE else _columns_plan)(work, reach, lanes, rows)


def _diagonal_plan(work: Work, reach: int) -> Plan:
    """`reach` is about how many columns a row has inside the band."""
    rows = int(np.clip(power_of_two(reach) // _REACH_PER_ROW, *_STRIPE_ROWS))
    lanes = _lanes(work, _STEP_CELLS // rows // (1 if work.values <= 2 else 2))
    rows = max(rows, min(_LEAST_STEP_CELLS // lanes, power_of_two(reach)))
    return Plan("diagonal", lanes, min(rows, power_of_two(max(work.n, 2))), work.m)


def _wide_plan(work: Work, reach: int, lanes: int, rows: int) -> Plan:
    if work.in_bytes or work.direct:
        rows = TOGETHER if work.n <= VECTOR else rows
        return Plan("along", lanes, rows, min(work.m, _ALONG_ROW // lanes))
    rows = max(2, even_size(work.n, rows))
    columns = even_size(work.m, min(_FOLDED_TILE // (rows * lanes), reach + rows))
    return Plan("folded", lanes, rows, columns)


def _columns_plan(work: Work, reach: int, lanes: int, rows: int) -> Plan:
    if work.direct:
        rows = 2 * VECTOR if min(work.n, reach) >= _REACH_PER_ROW * VECTOR else rows
        return Plan("columns", lanes, rows, min(_TILE_ROW // lanes, work.m))
    if work.soft:
        lanes = _lanes(work, 2 * VECTOR if work.pairs >= _MANY_PAIRS else VECTOR)
    most = _SOFT_STEP_CELLS // max(lanes, VECTOR) if work.soft else _SHARED_ROWS
    rows = max(2, even_size(work.n, min(most, max(reach, rows))))
    columns = even_size(work.m, min(_SHARED_TILE // (rows * lanes), reach + rows))
    return Plan("columns", lanes, rows, columns)


def even_size(length: int, most: int) -> int:
    """The size of equal pieces of `length`, as few as can be."""
    return math.ceil(length / math.ceil(length / most))


def _accelerator_plan(work: Work, metric: Metric) -> Plan:
    """Few steps, each of as many cells as memory allows."""
    rows = min(power_of_two(max(work.n, 2)), _ACCELERATOR_TILE)
    room = min(
        _ACCELERATOR_STEP_CELLS // rows,
        _ACCELERATOR_TABLE_CELLS // (rows * work.m),
        _ACCELERATOR_BLOCK_BYTES // (4 * (work.n + work.m) * work.values),
    )
    narrow = is_summed(metric.cost) and work.values <= _NARROW
    lanes = min(power_of_two(work.pairs), power_of_two(max(room, 1)))
    return Plan("diagonal" if narrow else "plain", lanes, rows, min(work.m, _ACCELERATOR_TILE))


def _lanes(work: Work, most: int) -> int:
    """Whole vector registers of pairs, or else one pair, whose diagonal fills the registers."""
    pair_bytes = work.m * work.values * (1 if work.in_bytes else 4)
    if work.pairs < VECTOR // 2 or VECTOR * pair_bytes > _BLOCK_BYTES:
        return 1
    return min(most, max(VECTOR, power_of_two(work.pairs)))


@cache
def bucket(length: int) -> int:
    """A padded length: 4, 8, then multiples of 16 that double in three steps."""
    sizes = (VECTOR * round(2 ** (step / 3)) for step in itertools.count())
    return next(size for size in itertools.chain((4, 8), sizes) if size >= length)


def power_of_two(count: int) -> int:
    """The least that is not below `count`."""
    return 1 << (count - 1).bit_length()


def round_up(count: int, unit: int) -> int:
    return unit * math.ceil(count / unit)


def unreachable(dtype: Dtype) -> np.ndarray:
    """Infinity, or what stands for it among integers."""
    return np.array(np.iinfo(dtype).max if dtype.kind == "i" else np.inf, dtype)
