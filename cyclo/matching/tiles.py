"""Tuned kernels for equation 1: the costs of a block's stripes, as the scan reads them.

XLA vectorises a sum of floats only across separate sums, unless it may reorder them, which only
direct calls can allow. It vectorises a sum of integers along itself too.

| Kernel | For | Way |
|---|---|---|
| diagonal | a few values in a strip | each diagonal's costs when the scan needs them |
| columns | more values | a table; a few values at a time are added to many cells |
| along | wide strips | a table; several sums along the strips at once |
| folded | wide floats, where sums keep their order | a table; pieces of the strips, added |
| plain | other costs, accelerators | a table, by the cost function itself |
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from cyclo.core.costs import Cost, Norm, each_with_each
from cyclo.matching.blocks import Block, entry, loop, split, tree_sum, window, written
from cyclo.matching.plans import TOGETHER, VECTOR, Dtype, Plan, even_size, round_up

_CHUNK = 12  # values that one pass adds to a tile, at most: each takes a register
_RUN = 512  # values summed at once; of so many bytes, the lesser one-sided sum fits in 16 bits

_Adding = tuple[Array, Array, Array]  # the sums so far, and the next chunk of each side
Tile = Callable[[Array, Array], Array]  # from a stripe's and a tile's number to its costs
Diagonals = Callable[[Array], Array]  # from k to the costs of cells (r, k - r): (rows, lanes)


class Costs(NamedTuple):
    """`of_stripe(stripe, first, final, table)` gives its diagonals, and the table to use next.

    Only the costs of columns `first` to `final` are right.
    """

    of_stripe: Callable[[Array, Array, Array, Array | None], tuple[Diagonals, Array | None]]
    table: Array | None


def block_costs(block: Block, cost: Cost, plan: Plan, dtype: Dtype) -> Costs:
    if plan.kernel == "diagonal":
        return _diagonal_costs(block, cast(Norm, cost), plan, dtype)
    tiles = {"plain": _plain_tiles, "columns": _column_tiles}.get(plan.kernel, _wide_tiles)
    tile = tiles(block, cost, plan, dtype)
    rows, width = plan.rows, round_up(block.b.shape[1], plan.columns) + plan.rows

    def of_stripe(
        stripe: Array, first: Array, final: Array, table: Array | None
    ) -> tuple[Diagonals, Array]:
        def add_tile(number: Array, table: Array) -> Array:
            return written(table, tile(stripe, number), number * plan.columns, axis=1)

        full = loop(first // plan.columns, final // plan.columns + 1, add_tile, cast(Array, table))
        # Rows that are read one cell shorter than they were written each shift by one.
        skewed = full.reshape(-1, plan.lanes)[:-rows].reshape(rows, width - 1, plan.lanes)
        return lambda k: window(skewed, k, 1, axis=1)[:, 0], full

    return Costs(of_stripe, jnp.zeros((plan.rows, width, plan.lanes), dtype))


def _terms(x: Array, y: Array, norm: Norm) -> Array:
    return (
        (x - y) ** 2
        if norm.power == 2 and not norm.one_sided
        else norm.gaps(x, y) ** int(norm.power)
    )


def _diagonal_costs(block: Block, norm: Norm, plan: Plan, dtype: Dtype) -> Costs:
    """Down a diagonal, the probe runs forward and the item backward."""
    rows, m, margin = plan.rows, block.b.shape[1], plan.rows + 1
    forward = split(block.a.T.astype(dtype), 1, rows)
    backward = jnp.pad(block.b.T[:, ::-1].astype(dtype), ((0, 0), (margin, margin), (0, 0)))
    xs, ys = list(forward), list(backward)

    def of_stripe(stripe: Array, *_: object) -> tuple[Diagonals, None]:
        strips = [entry(x, stripe) for x in xs]

        def diagonal(k: Array) -> Array:
            facing = [window(y, margin + m - 1 - k, rows) for y in ys]
            return norm.from_sum(tree_sum(list(map(partial(_terms, norm=norm), strips, facing))))

        return diagonal, None

    return Costs(of_stripe, None)


def _column_tiles(block: Block, cost: Cost, plan: Plan, dtype: Dtype) -> Tile:
    norm, values = cast(Norm, cost), block.a.shape[2]
    chunks = max(2, math.ceil(values / _CHUNK))
    chunk = math.ceil(values / chunks)

    def arranged(strips: Array, size: int) -> Array:
        """(pieces * chunks, values in a chunk, strips in a piece, lanes)"""
        strips = jnp.pad(strips, ((0, 0), (0, 0), (0, chunks * chunk - values)))
        pieces = split(strips, 1, size).transpose(1, 3, 2, 0).astype(dtype)
        return pieces.reshape(-1, chunk, size, len(strips))

    xs, ys = arranged(block.a, plan.rows), arranged(block.b, plan.columns)
    if len(block.a) == 1:  # a tile's row is then one long loop
        xs, ys = xs[..., 0], ys.reshape(len(ys), chunk, -1)

    def tile(stripe: Array, number: Array) -> Array:
        def fetch(index: Array | int) -> tuple[Array, Array]:
            return entry(xs, stripe * chunks + index), entry(ys, number * chunks + index)

        # Chunks are fetched a step ahead: XLA does not vectorise a sum that slices them itself.
        def add_chunk(index: Array, state: _Adding) -> _Adding:
            sums, x, y = state
            terms = [_terms(x[value, :, None], y[value], norm) for value in range(chunk)]
            return sums + tree_sum(terms), *fetch(index + 1)

        zeros = jnp.zeros((plan.rows, *ys.shape[2:]), dtype)
        sums = loop(0, jnp.full_like(number, chunks), add_chunk, (zeros, *fetch(0)))[0]
        return norm.from_sum(sums).reshape(plan.rows, plan.columns, plan.lanes)

    return tile


def _wide_tiles(block: Block, cost: Cost, plan: Plan, dtype: Dtype) -> Tile:
    norm, values = cast(Norm, cost), block.a.shape[2]
    in_bytes = block.a.dtype == block.b.dtype == np.uint8
    if plan.kernel == "folded":
        run = round_up(even_size(values, _RUN), VECTOR)
    else:  # padding is a slow copy, so there is as little as can be
        run = round_up(even_size(values, _RUN), 2) if in_bytes else values
    xs = split(split(block.a, 2, run), 1, plan.rows)  # lanes, stripes, rows, runs, values
    ys = split(split(block.b, 2, run), 1, plan.columns)
    by_minima = in_bytes and norm.power == 1
    x_sums, y_sums = (_byte_sums(xs), _byte_sums(ys)) if by_minima else (xs, ys)
    sums_of = _sums_along if plan.kernel == "along" else _folded_sums

    def tile(stripe: Array, number: Array) -> Array:
        x, y = _piece(xs, stripe), _piece(ys, number)
        if by_minima:
            # sum |x - y| = sum x + sum y - 2 sum min(x, y). The last sum wraps round at 16 bits,
            # but it is never as much as that below the lesser of the first two.
            shared = sums_of(jnp.minimum, x, y, np.dtype(np.uint16))
            p, q = _by_cell(_piece(x_sums, stripe), _piece(y_sums, number))
            lesser_side = jnp.minimum(p, q).astype(np.uint16) - shared
            sums = jnp.abs(p - q) + 2 * lesser_side.astype(np.int32)
        else:
            sums = sums_of(
                partial(_terms, norm=norm), x, y, np.dtype(np.int32) if in_bytes else dtype
            )
        return norm.from_sum(sums.astype(dtype).sum(axis=-1, dtype=dtype))

    return tile


def _piece(array: Array, index: Array) -> Array:
    """Of (lanes, pieces, strips, ...), one piece."""
    return window(array, index, 1, axis=1)[:, 0]


def _by_cell(x: Array, y: Array) -> tuple[Array, Array]:
    """Two of (lanes, strips, ...), so that they broadcast to (rows, columns, lanes, ...)."""
    return x.swapaxes(0, 1)[:, None], y.swapaxes(0, 1)


def _sums_along(term: Callable[[Array, Array], Array], x: Array, y: Array, dtype: Dtype) -> Array:
    x, y = _by_cell(x, y)
    terms = [term(rows.astype(dtype), y.astype(dtype)) for rows in jnp.split(x, TOGETHER)]
    return jnp.concatenate(_several_sums(terms))


def _byte_sums(runs: Array) -> Array:
    """The sum of half a run fits in 16 bits."""
    first, second = _several_sums(jnp.split(runs.astype(np.uint16), 2, axis=-1))
    return first.astype(np.int32) + second.astype(np.int32)


def _several_sums(terms: list[Array]) -> list[Array]:
    """XLA writes one sum's terms to memory, but keeps those of several sums in registers."""
    zeros, axes = [np.zeros((), each.dtype) for each in terms], [terms[0].ndim - 1]
    return list(lax.reduce(terms, zeros, lambda p, q: list(map(operator.add, p, q)), axes))


def _folded_sums(term: Callable[[Array, Array], Array], x: Array, y: Array, dtype: Dtype) -> Array:
    """Pieces of the strips are added value by value, which leaves few values to sum along."""
    by_lane = x[:, None], y[:, :, None]  # so that each item's strip is read once
    xs, ys = (jnp.split(each.astype(dtype), x.shape[-1] // VECTOR, axis=-1) for each in by_lane)
    folded = tree_sum(list(map(term, xs, ys)))
    # XLA would fuse a plain sum with the folding, and then vectorise neither.
    return jnp.matmul(folded, jnp.ones(VECTOR, dtype), precision="highest").swapaxes(0, 2)


def _plain_tiles(block: Block, cost: Cost, plan: Plan, dtype: Dtype) -> Tile:
    xs, ys = split(block.a, 1, plan.rows), split(block.b, 1, plan.columns)
    tables = jax.vmap(partial(each_with_each, cost), out_axes=2)

    def tile(stripe: Array, number: Array) -> Array:
        x, y = _piece(xs, stripe), _piece(ys, number)
        x = jnp.broadcast_to(x, (plan.lanes, *x.shape[1:]))
        return tables(x.astype(dtype), y.astype(dtype)).astype(dtype)

    return tile
