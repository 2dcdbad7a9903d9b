"""Field files: one NumPy `.npy` array each."""

from pathlib import Path

import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Float

from jaxtoon.errors import InputError
from jaxtoon.media.outputs import FIELD, writing

MAX_SIDE = 4096


def read_field(path: Path | str) -> Float[np.ndarray, "h w 2"]:
    """A field saved as (h, w, 2), or as (2, h, w) like those of the AutoToon dataset."""
    try:
        stored = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise InputError(f"{path}: not a .npy file of numbers, or a truncated one") from error
    field = np.moveaxis(stored, 0, -1) if stored.ndim == 3 and stored.shape[2] != 2 else stored
    if field.ndim != 3 or field.shape[2] != 2 or min(field.shape) < 2:
        raise InputError(f"{path}: a field has shape (h, w, 2) or (2, h, w), not {stored.shape}")
    if max(field.shape) > MAX_SIDE:
        raise InputError(f"{path}: larger than the limit of {MAX_SIDE} points a side")
    if field.dtype.kind != "f" or not (np.abs(field) <= np.finfo(np.float32).max).all():
        raise InputError(f"{path}: holds values that are not finite floats")
    return np.array(field, np.float32, order="C")


def write_field(path: Path | str, field: ArrayLike) -> None:
    """Write a field as float32 (h, w, 2), atomically."""
    with writing(path, FIELD) as draft, draft.open("wb") as file:
        np.save(file, np.asarray(field, np.float32))
