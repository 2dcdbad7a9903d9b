"""Applying a function of batches to any number of items."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np


def in_batches(function: Callable[..., Any], most: int, *arrays: Any) -> Iterator[Any]:
    """The function's answers, as NumPy's, for each batch of at most `most` rows of the arrays.

    Batches have one size, so the function compiles once. The last is padded, and its answer cut.
    """
    count = len(arrays[0])
    size = math.ceil(count / math.ceil(count / most)) if count else most
    for start in range(0, count, size):
        rows = np.minimum(np.arange(start, start + size), count - 1)
        answers = jax.device_get(function(*(array[rows] for array in arrays)))
        yield jax.tree.map(lambda answer, kept=count - start: answer[:kept], answers)


def map_batches(function: Callable[..., Any], most: int, *arrays: Any) -> Any:
    """The answers of `in_batches`, joined."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *in_batches(function, most, *arrays))
