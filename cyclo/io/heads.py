"""The head model's file, and using it to settle a crop on a head."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy

from cyclo.core.heads import CONTEXT, WIDTHS, WINDOW, HeadModel, Layers, locate_head
from cyclo.core.whitening import Whitening
from cyclo.io.tracking import Sighting
from jaxtoon.errors import InputError
from jaxtoon.faces import Crop, cut
from jaxtoon.media.files import atomic
from jaxtoon.media.photos import Pixels, resize

SHIPPED = Path(__file__).with_name("heads.safetensors")
_FORMAT = {"format": "cyclo-heads 1"}
_MOST_STEPS = 5
_LOOK = (12, 12)
_SETTLED = 0.03  # a step this small, as a share of the face's height, is the last
_locate_head = jax.jit(locate_head)


def save_heads(model: HeadModel, path: Path) -> None:
    tensors = model.whitening._asdict()
    for index, (weights, bias) in enumerate(model.layers):
        tensors |= {f"weights{index}": weights, f"bias{index}": bias}
    halves = {name: np.asarray(tensor, np.float16) for name, tensor in tensors.items()}
    with atomic(path) as draft:
        draft.write_bytes(safetensors.numpy.save(halves, _FORMAT))


@functools.cache
def load_heads(path: Path) -> HeadModel:
    try:
        stored = safetensors.numpy.load(path.read_bytes())
        with safetensors.safe_open(path, "numpy") as file:
            if file.metadata() != _FORMAT:
                raise InputError(f"{path}: not a head model of this version")
        tensors = jax.device_put({name: part.astype(np.float32) for name, part in stored.items()})
        layers = [(tensors[f"weights{i}"], tensors[f"bias{i}"]) for i in range(len(WIDTHS))]
        return HeadModel(layers, Whitening(tensors["mean"], tensors["directions"]))
    except (safetensors.SafetensorError, KeyError):
        raise InputError(f"{path}: not a head model") from None


def settle(layers: Layers, pixels: Pixels, crop: Crop) -> Sighting:
    """Move a rough crop onto the head in it, and turn it so that the head looks level."""
    for _ in range(_MOST_STEPS):
        seen = window(pixels, crop)
        *step, yaw, confidence = np.asarray(_locate_head(layers, seen)).tolist()
        crop = nudge(crop, step)
        if max(map(abs, step)) < _SETTLED:
            break
    look = resize(seen, _LOOK).astype(np.float32)
    look -= look.mean(axis=(0, 1))
    return Sighting(crop, confidence, yaw, look=look / (np.linalg.norm(look) + 1))


def window(pixels: Pixels, crop: Crop) -> Pixels:
    """What the network sees of a crop."""
    return cut(pixels, crop._replace(side=crop.side * CONTEXT), WINDOW)


def nudge(crop: Crop, step: Sequence[float]) -> Crop:
    """Apply an offset along the crop's own axes, a log scale and a roll."""
    right, down, growth, roll = step
    cos, sin = crop.side * math.cos(crop.roll), crop.side * math.sin(crop.roll)
    x, y = crop.x + right * cos - down * sin, crop.y + right * sin + down * cos
    return Crop(x, y, crop.side * math.exp(growth), crop.roll + roll)
