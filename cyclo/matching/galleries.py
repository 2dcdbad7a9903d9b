"""Galleries in memory: sequences of mixed lengths, padded into blocks and spread over devices."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.typing import ArrayLike
from jaxtyping import Float, Int, Shaped

from cyclo.core.envelopes import Grain
from cyclo.matching.plans import Layout, budget
from cyclo.matching.shapes import (
    LANES,
    aligned_zeros,
    as_strips,
    bucket,
    check_values,
    padded_values,
    power_of_two,
)
from jaxtoon.errors import InputError

_spec: Callable[..., PartitionSpec] = PartitionSpec  # which JAX leaves untyped
ITEMS, WHOLE = _spec("items"), _spec()
_PART_BYTES = 1 << 27  # of a streamed gallery in memory at once
_PART_ITEMS = 1 << 14
_SCAN_BYTES = 1 << 7  # that the scan needs beside each strip


class Block(NamedTuple):
    """Items of like length. Those past `indices` are padding."""

    indices: Int[np.ndarray, " real"]
    strips: Shaped[Array, "items m values"]
    lengths: Int[Array, " items"]
    layout: Layout


class Sketches(NamedTuple):
    """A sketch of each item, and the pools that made them."""

    pools: Float[np.ndarray, "values pools"]
    gallery: "Gallery"


@dataclass(frozen=True, eq=False, repr=False)
class Gallery:
    """What `make_gallery` returns. `gallery[i]` gives an item's strips."""

    items: list[np.ndarray]
    lengths: Int[np.ndarray, " items"]
    blocks: list[Block]
    mesh: Mesh | None  # None on a single device
    sketches: dict[Grain, Sketches] = field(default_factory=dict)  # added to by searches

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.items[index]

    def __repr__(self) -> str:
        return f"<Gallery of {len(self)} items>"


def make_gallery(
    items: Iterable[ArrayLike], *, devices: Sequence[jax.Device] | None = None
) -> Gallery:
    """Copy sequences of any lengths, each (strips, values), into a gallery.

    It is shared out among `devices`, by default this process's. With `jax.devices()` on a cluster,
    every process passes the same items, and later the same probes.
    """
    checked = list(_checked(items))
    if not checked:
        raise InputError("gallery: it has no items")
    return pack(checked, _mesh(devices))


def parts(gallery: Gallery | Iterable[ArrayLike]) -> Iterator[Gallery]:
    """A gallery whole, or any other collection of items in order, a bounded part at a time."""
    if isinstance(gallery, Gallery):
        yield gallery
        return
    part: list[np.ndarray] = []
    size = 0
    for item in _checked(gallery):
        if size >= _PART_BYTES or len(part) == _PART_ITEMS:
            yield pack(part, _mesh(None))
            part, size = [], 0
        part.append(item)
        size += bucket(len(item)) * item[0].nbytes
    yield make_gallery(part)


def pack(items: Sequence[np.ndarray], mesh: Mesh | None, *, fill: bool = False) -> Gallery:
    """A gallery of items that are known to be sound.

    With `fill`, each block is padded to its full size, so that any number of items can reuse
    compiled code. That costs a little work, which a gallery too small to fill one is spared.
    """
    dtype = np.result_type(*{item.dtype for item in items})
    lengths, values = np.array([len(item) for item in items], np.int32), items[0].shape[1]
    shards = 1 if mesh is None else mesh.size
    copies, blocks = list(items), []
    for group, count in _groups(lengths, padded_values(values) * dtype.itemsize, shards):
        longest = int(lengths[group[0]])
        fill = fill or len(group) == shards * count
        if not fill:
            least = LANES if longest <= LANES else 1
            count = min(count, power_of_two(max(least, -(-len(group) // shards))))
        strips = aligned_zeros((shards * count, bucket(longest), padded_values(values)), dtype)
        for slot, index in zip(strips, group.tolist(), strict=False):
            copies[index] = slot[: len(items[index]), :values]
            copies[index][:] = items[index]
            copies[index].flags.writeable = False
        filled = lengths[group.take(range(len(strips)), mode="clip")]
        layout = Layout(count, int(filled[-1]), longest, dtype)
        blocks.append(Block(group, _place(strips, mesh), _place(filled, mesh), layout))
    return Gallery(copies, lengths, blocks, mesh)


def _checked(items: Iterable[ArrayLike]) -> Iterator[np.ndarray]:
    values = 0
    for index, item in enumerate(items):
        strips = np.asarray(as_strips(item, f"gallery item {index}"))
        values = values or strips.shape[1]
        check_values(f"gallery item {index}", strips.shape[1], values)
        yield strips


def _groups(lengths: np.ndarray, strip_bytes: int, shards: int) -> Iterator[tuple[np.ndarray, int]]:
    """Each block's items, the longest first, and how many would fill a device's share of it."""
    order, room = np.argsort(-lengths, kind="stable"), budget().block_bytes
    while len(order):
        width = bucket(int(lengths[order[0]]))
        cached = room // (width * (strip_bytes + _SCAN_BYTES))
        fitting = max(cached, min(LANES, LANES * room // (width * strip_bytes)), 1)
        count = power_of_two(fitting + 1) // 2
        group = order[: shards * count]
        group = group[2 * lengths[group].clip(LANES) > width]  # or padding would be most of it
        yield group, count
        order = order[len(group) :]


def _mesh(devices: Sequence[jax.Device] | None) -> Mesh | None:
    chosen = jax.local_devices() if devices is None else list(devices)
    return None if chosen == jax.local_devices()[:1] else Mesh(np.array(chosen), ("items",))


def _place(array: np.ndarray, mesh: Mesh | None) -> Array:
    with jax.core.eval_context():  # the caller may be tracing something else
        if mesh is None:
            return cast(Array, jax.device_put(array, may_alias=True))
        sharding = NamedSharding(mesh, ITEMS)
        return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)
