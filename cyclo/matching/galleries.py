"""Galleries: sequences of mixed lengths, padded into one array and held as a pytree."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Int

from cyclo.matching.calls import Placed, place
from cyclo.matching.inputs import (
    Stack,
    Strips,
    aligned_zeros,
    as_array,
    as_strips,
    check_values,
    checked_lengths,
    is_ruined_by_float32,
    is_traced,
    needs_x64,
    real_strips,
    stored_type,
)
from cyclo.matching.plans import Dtype, bucket, power_of_two
from jaxtoon.errors import InputError

_PART_BYTES = 1 << 27  # of a streamed gallery in memory at once
_PART_ITEMS = 1 << 14
_WASTE = 4  # the most by which padding may multiply a large gallery's size
_SMALL_BYTES = 1 << 24  # below which any padding is allowed
_LEAST_ROOM = 1 << 6  # items; galleries with equal room share compiled code


def _static(default: Any) -> Any:
    return field(default=default, metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Gallery:
    """What `make_gallery` returns: a pytree. `gallery[i]` gives an item's strips.

    Its leaves are the padded strips, (items, length, values), and their lengths, which are floats
    so that `jax.grad` takes a gallery. Items are in one group, in order, unless their lengths are
    so unlike that most of one array would be padding.
    """

    groups: tuple[Stack, ...]
    order: bytes | None = _static(None)  # with several groups, each item's place in them, as int64
    devices: tuple[jax.Device, ...] | None = _static(None)
    needs_x64: bool = _static(False)

    def __len__(self) -> int:
        return sum(len(group.lengths) for group in self.groups)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        (group,), (slot,) = self.locate(np.array([range(len(self))[index]]))
        strips, lengths = self.on_host[group]
        return strips[slot, : lengths[slot]]

    def __repr__(self) -> str:
        return f"<Gallery of {sum(np.size(group.lengths) for group in self.groups)} items>"

    @property
    def values(self) -> int:
        """How many a strip has."""
        return int(self.groups[0].strips.shape[-1])

    @property
    def lengths(self) -> Any:
        """Each item's number of strips."""
        join = jnp.concatenate if is_traced(self) else np.concatenate
        each = [group.lengths.astype(np.int32) for group in self.groups]
        return each[0] if self.order is None else join(each)[self.places]

    @cached_property
    def places(self) -> Int[np.ndarray, " items"]:
        """Where each item is when the groups are joined."""
        return np.arange(len(self)) if self.order is None else np.frombuffer(self.order, np.int64)

    def check_precision(self, dtype: Dtype) -> None:
        """Refuse to be matched in a type that loses the differences between the values."""
        if self.needs_x64 and dtype != np.float64:
            raise needs_x64("gallery")

    def locate(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The group of each of these items, and its slot there."""
        starts = np.cumsum([0, *(len(group.lengths) for group in self.groups)])
        groups = np.searchsorted(starts, self.places[indices], side="right") - 1
        return groups, self.places[indices] - starts[groups]

    @cached_property
    def on_host(self) -> list[Stack]:
        """The groups as NumPy arrays, with lengths as integers."""
        groups = zip(self.groups, self.slot_lengths, strict=True)
        return [Stack(np.asarray(group.strips), lengths) for group, lengths in groups]

    @cached_property
    def slot_lengths(self) -> list[np.ndarray]:
        """Each group's lengths, as integers on the host."""
        self.check_precision(self.groups[0].strips.dtype)  # `jax.device_put` may have rounded them
        if any(np.ndim(group.lengths) != 1 for group in self.groups):
            raise InputError("gallery: a stack of galleries needs `vmap`")
        return [checked_lengths(lengths, x.shape, "gallery") for x, lengths in self.groups]

    @cached_property
    def roomy(self) -> list[Any]:
        """Each group's strips, perhaps followed by unused items."""
        return [group.strips for group in self.groups]

    @cached_property
    def placed(self) -> list[Placed]:
        devices = self.devices or jax.local_devices()
        spare_is_free = len(devices) == 1 and devices[0].platform == "cpu"
        arrays = self.roomy if spare_is_free else [group.strips for group in self.groups]
        return [place(strips, devices) for strips in arrays]

    @cached_property
    def sketches(self) -> dict[Any, Any]:
        """What searches have worked out about the items."""
        return {}


def make_gallery(
    items: Iterable[Strips],
    *,
    lengths: Any = None,
    devices: Sequence[jax.Device] | None = None,
) -> Gallery:
    """Copy sequences into a gallery. Works under `jit`, `vmap` and `grad`.

    Args:
        items: Sequences of any lengths, each (strips, values), or one array of them all, which is
            the faster for many: (items, strips, values), or (items, strips) for single values.
        lengths: For one array, how many strips of each item are not padding.
        devices: Those that share direct calls; by default this process's. With `jax.devices()` on
            a cluster, every process passes the same items, and later the same probes.
    """
    chosen = None if devices is None else tuple(devices)
    if chosen == ():
        raise InputError("devices: none is given")
    gallery = pack(items, "gallery", lengths=lengths, devices=chosen)
    one_accelerator = (
        jax.default_backend() != "cpu"
        and (chosen or jax.local_devices()) == jax.local_devices()[:1]
    )
    if one_accelerator and not is_traced(gallery) and gallery.groups[0].strips.dtype != np.float64:
        groups = zip(gallery.placed, gallery.groups, strict=True)
        return Gallery(tuple(Stack(p.strips, group.lengths) for p, group in groups), gallery.order)
    return gallery


def pack(
    items: Iterable[Strips],
    name: str,
    *,
    lengths: Any = None,
    devices: tuple[jax.Device, ...] | None = None,
    first: int = 0,
) -> Gallery:
    """A gallery on the host. Errors number the items from `first`."""
    if _is_stacked(items) or lengths is not None:
        return _from_stack(_as_stacked(items, name), lengths, name, devices, first)
    if not isinstance(items, Iterable) or isinstance(items, str | bytes):
        raise InputError(f"{name}: {type(items).__name__} is not a collection of sequences")
    listed = list(_checked(items, name, first))
    if not listed:
        raise InputError(f"{name}: it has no items")
    lengths = np.array([len(item) for item in listed], np.int32)
    if is_traced(listed):
        dtype = np.result_type(*{item.dtype for item in listed})
        widths = [((0, int(lengths.max()) - len(item)), (0, 0)) for item in listed]
        strips = jnp.stack(
            [jnp.pad(x.astype(dtype), w) for x, w in zip(listed, widths, strict=True)]
        )
        return Gallery((Stack(strips, lengths.astype(np.float32)),), devices=devices)
    return _from_strips(np.concatenate(listed), lengths, name, devices, first)


def as_gallery(items: Gallery | Iterable[Strips], name: str) -> Gallery:
    return items if isinstance(items, Gallery) else pack(items, name)


def parts(items: Gallery | Iterable[Strips]) -> Iterator[Gallery]:
    """A gallery whole, or any other collection in order, a bounded part at a time."""
    if (
        isinstance(items, Gallery)
        or not isinstance(items, Iterable)
        or isinstance(items, jax.Array)
    ):
        yield as_gallery(items, "gallery")
    elif isinstance(items, np.ndarray) and _is_stacked(items) and items.size:
        size = max(1, _PART_BYTES // items[0].nbytes)
        for first in range(0, len(items), size):
            yield pack(items[first : first + size], "gallery", first=first)
    else:
        yield from _streamed(items)


def _streamed(items: Iterable[Strips]) -> Iterator[Gallery]:
    """Some of `items` may be galleries, which are parts already."""
    part: list[Any] = []
    size = seen = values = 0
    for item in items:
        whole = isinstance(item, Gallery)
        if part and (whole or size >= _PART_BYTES or len(part) == _PART_ITEMS):
            yield pack(part, "gallery", first=seen - len(part))
            part, size = [], 0
        strips = item.groups[0].strips if whole else _one_sequence(item, f"gallery item {seen}")
        values = values or strips.shape[-1]
        check_values(f"gallery item {seen}", strips.shape[-1], values)
        if whole:
            yield item
        else:
            part.append(strips)
            size += bucket(len(strips)) * values * strips.dtype.itemsize
        seen += len(item) if whole else 1
    if part or not seen:
        yield pack(part, "gallery", first=seen - len(part))


def _is_stacked(items: Any) -> bool:
    return isinstance(items, np.ndarray | jax.Array) and items.dtype != object


def _as_stacked(items: Any, name: str) -> Any:
    strips = as_array(items, name)
    if strips.ndim and not len(strips):
        raise InputError(f"{name}: it has no items")
    if strips.ndim not in (2, 3) or not strips.size:
        raise InputError(f"{name}: shape {strips.shape} is not (items, strips, values)")
    return strips[..., None] if strips.ndim == 2 else strips


def _one_sequence(item: Strips, name: str) -> Any:
    strips = as_strips(item, name)
    if strips.ndim != 2:
        raise InputError(f"{name}: shape {strips.shape} is not that of one or more rows of strips")
    return strips


def _checked(items: Iterable[Strips], name: str, first: int) -> Iterator[Any]:
    values = 0
    for index, item in enumerate(items, first):
        strips = _one_sequence(item, f"{name} item {index}")
        values = values or strips.shape[1]
        check_values(f"{name} item {index}", strips.shape[1], values)
        yield strips


def _from_stack(
    strips: Any, lengths: Any, name: str, devices: tuple[jax.Device, ...] | None, first: int
) -> Gallery:
    count, size, values = strips.shape
    lengths = checked_lengths(
        np.full(count, size) if lengths is None else lengths, strips.shape, name
    )
    if lengths.shape != (count,):
        raise InputError(f"lengths of {name}: shape {lengths.shape} is not one for each item")
    if is_traced(strips, lengths):
        ruined = not is_traced(strips) and is_ruined_by_float32(real_strips(Stack(strips, lengths)))
        return Gallery((Stack(strips, lengths.astype(np.float32)),), None, devices, ruined)
    if strips.dtype == np.uint8 and not _length_classes(lengths, values).any():  # one plain copy
        array, longest = room_for(count, bucket(lengths.max()), values, strips.dtype), lengths.max()
        array[:count, :longest] = strips[:, :longest]
        return from_roomy([Stack(array, lengths)], None, devices)
    real = strips if lengths.min() == size else strips[np.arange(size) < lengths[:, None]]
    return _from_strips(real.reshape(-1, values), lengths, name, devices, first)


def _from_strips(
    strips: np.ndarray,
    lengths: np.ndarray,
    name: str,
    devices: tuple[jax.Device, ...] | None,
    first: int,
) -> Gallery:
    """From all the items' strips, one item after another."""
    try:
        dtype = stored_type(strips, name)
    except InputError:
        for index, item in enumerate(np.split(strips, lengths.cumsum()[:-1]), first):
            stored_type(item, f"{name} item {index}")
        raise
    classes = _length_classes(lengths, strips.shape[1] * dtype.itemsize)
    roomy, kinds = [], np.unique(classes)
    for kind in kinds:
        some = lengths[classes == kind]
        array = room_for(len(some), bucket(int(some.max())), strips.shape[1], dtype)
        theirs = strips if len(kinds) == 1 else strips[np.repeat(classes == kind, lengths)]
        array[: len(some)][np.arange(array.shape[1]) < some[:, None]] = theirs
        roomy.append(Stack(array, some))
    order = (
        None
        if len(kinds) == 1
        else classes.argsort(kind="stable").argsort().astype(np.int64).tobytes()
    )
    ruined = dtype == np.float64 and is_ruined_by_float32(strips.astype(dtype, copy=False))
    return from_roomy(roomy, order, devices, needs_x64=ruined)


def room_for(count: int, length: int, values: int, dtype: Dtype) -> np.ndarray:
    """Zeros for `count` items or more. Pages that are never written take no memory."""
    least = min(_LEAST_ROOM, _SMALL_BYTES // (length * values * dtype.itemsize)) if count > 1 else 1
    return aligned_zeros((power_of_two(max(count, least)), length, values), dtype)


def from_roomy(
    roomy: list[Stack],
    order: bytes | None,
    devices: tuple[jax.Device, ...] | None,
    *,
    needs_x64: bool = False,
) -> Gallery:
    """A gallery of the items that `roomy` has lengths for. It keeps the arrays."""
    for strips, _ in roomy:
        strips.flags.writeable = False
    groups = (
        Stack(strips[: len(lengths)], lengths.astype(np.float32)) for strips, lengths in roomy
    )
    gallery = Gallery(tuple(groups), order, devices, needs_x64)
    vars(gallery)["roomy"] = [group.strips for group in roomy]
    return gallery


def _length_classes(lengths: np.ndarray, strip_bytes: int) -> np.ndarray:
    """The group of each item."""
    size = len(lengths) * int(lengths.max())
    if size * strip_bytes <= _SMALL_BYTES or size <= _WASTE * int(lengths.sum()):
        return np.zeros(len(lengths), int)
    return np.asarray(np.log(lengths.max() / lengths) / math.log(_WASTE), int)
