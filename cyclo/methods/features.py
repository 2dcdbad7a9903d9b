"""What describes a view, and how a strip of such values is stored and compared."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, UInt8

from cyclo.core.features import colour_strips, wavelet_strips
from cyclo.io.heads import SHIPPED, HeadModel, load_heads
from cyclo.methods.method import Features, Strips
from jaxtoon.errors import FileError, InputError

_LEVELS = 16  # the spread of a stored learnt strip, about the middle of a byte
_CHUNK = 16  # views described at once

Volume = UInt8[np.ndarray, "t size size 3"]


class UnknownFeaturesError(InputError):
    """Features of a name that is not built in."""


class Feature(NamedTuple):
    """`describe` takes views and their angles to a vector each, and `store` those to strips.

    `spread` is how far unrelated strips' values lie apart, where that is known. `model` is the
    head model that describes them, if one does.
    """

    name: str
    describe: Callable[[Volume, np.ndarray], Strips]
    store: Callable[[Strips], Strips] = lambda strips: strips
    norm: float = 1
    spread: float = 1.0
    model: HeadModel | None = None


def choose_feature(features: str | Features, model: Path | None) -> Feature:
    if callable(features):
        name = getattr(features, "__qualname__", type(features).__name__)
        return Feature(str(name), lambda volume, _: _checked(features, volume))
    if features == "colour":
        return Feature(features, lambda volume, _: colour_strips(volume))
    if features == "wavelet":
        return Feature(features, lambda volume, _: in_chunks(jax.jit(wavelet_strips), volume))
    if features not in SHIPPED:
        raise UnknownFeaturesError(
            f"features {features}: not built in; pass that function in Python"
        )
    heads = load_heads(model or SHIPPED[features])
    if model and heads.features != features:
        raise FileError(model, f"a head model for {heads.features} features, not {features}")
    describe = functools.partial(in_chunks, heads.describe)
    return Feature(features, describe, _as_bytes, 2, math.sqrt(2) * _LEVELS, heads)


def in_chunks(function: Callable[..., Any], *arrays: np.ndarray) -> Float[np.ndarray, "t values"]:
    """Call a compiled function on batches of one size, so that any length reuses its code."""
    chunks = (filled(array, _CHUNK).reshape(-1, _CHUNK, *array.shape[1:]) for array in arrays)
    return np.concatenate([function(*chunk) for chunk in zip(*chunks, strict=True)])[
        : len(arrays[0])
    ]


def filled(array: np.ndarray, multiple: int) -> np.ndarray:
    """The last row repeated up to a round length."""
    return array.take(range(len(array) + -len(array) % multiple), axis=0, mode="clip")


def _as_bytes(strips: Strips) -> Strips:
    even = strips / np.maximum(strips.std(axis=1, keepdims=True), 1e-6)
    return np.asarray(np.clip(np.rint(128 + _LEVELS * even), 0, 255), np.uint8)


def _checked(features: Features, volume: Volume) -> Strips:
    values = np.asarray(features(volume), np.float32)
    if values.shape[:1] != volume.shape[:1] or not values.size or not np.isfinite(values).all():
        raise InputError(f"features: need finite values for each of the {len(volume)} views")
    return values.reshape(len(volume), -1)
