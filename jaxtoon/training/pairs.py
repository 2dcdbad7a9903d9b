"""A dataset's pairs in memory, and the ways to divide them."""

import hashlib
import logging
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8
from numpy.typing import ArrayLike

from jaxtoon.core.pairs import Pair
from jaxtoon.errors import InputError
from jaxtoon.training.differences import differ

PAPER_VALIDATION_IDS = frozenset({2, 11, 17, 25, 41, 51, 61, 81, 88, 94, 101})
_VALIDATION_SHARE = 1 / 9  # about the paper's


class Pairs(NamedTuple):
    """Aligned crops of photos and their caricatures, with the fields between them."""

    names: tuple[str, ...]
    photos: UInt8[np.ndarray, "n 256 256 3"]
    caricatures: UInt8[np.ndarray, "n 256 256 3"]
    fields: Float[np.ndarray, "n size size 2"]

    def take(self, which: ArrayLike) -> "Pairs":
        """The pairs that these indices, or this mask, choose."""
        chosen = np.arange(len(self.names))[np.asarray(which)]
        return Pairs(tuple(self.names[index] for index in chosen), *self.batch(chosen))

    def batch(self, which: ArrayLike) -> Pair:
        """The arrays of the pairs that these indices choose, for `augment` and `train_step`."""
        chosen = np.asarray(which)
        return Pair(self.photos[chosen], self.caricatures[chosen], self.fields[chosen])


def reshaped_pairs(pairs: Pairs, source: object) -> Pairs:
    """The pairs that have something to teach. The others are named; having none is an error."""
    teaches = [differ(*pair) and field.any() for *pair, field in zip(*pairs[1:], strict=True)]
    if not any(teaches):
        raise InputError(f"{source}: no caricature differs from its photo; nothing can be learnt")
    if all(teaches):
        return pairs
    idle = ", ".join(name for name, kept in zip(pairs.names, teaches, strict=True) if not kept)
    logging.getLogger(__name__).warning(
        "%s: left out, as the caricature does not differ from the photo: %s", source, idle
    )
    return pairs.take(teaches)


def split_pairs(pairs: Pairs) -> tuple[Pairs, Pairs]:
    """Training and validation pairs: the paper's if its ids are there, else a seeded ninth."""
    count = len(pairs.names)
    if count < 2:
        raise InputError(f"{pairs.names[0]}: is the only pair; training takes two or more")
    ids = _ids(pairs.names)
    if set(ids) > PAPER_VALIDATION_IDS:
        held_out = np.isin(ids, list(PAPER_VALIDATION_IDS))
    else:
        held_out = _shuffled(count) < max(1, round(count * _VALIDATION_SHARE))
    return pairs.take(~held_out), pairs.take(held_out)


def assign_groups(names: tuple[str, ...], count: int) -> Int[np.ndarray, " n"]:
    """Each pair's group for cross-validation: its id modulo `count`, unless one would be empty."""
    by_id = np.array([number % count for number in _ids(names)])
    return by_id if len(set(by_id)) == count else _shuffled(len(names)) % count


def photo_digests(pairs: Pairs) -> list[str]:
    """A checksum of each photo's crop, by which a model file remembers what it learnt from."""
    return [hashlib.sha256(photo.tobytes()).hexdigest()[:12] for photo in pairs.photos]


def _ids(names: tuple[str, ...]) -> list[int]:
    return [int(name) for name in names] if all(name.isdecimal() for name in names) else []


def _shuffled(count: int) -> Int[np.ndarray, " count"]:
    return np.random.default_rng(0).permutation(count)
