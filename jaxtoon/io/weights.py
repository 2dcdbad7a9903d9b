"""Model files: safetensors, with the format version and the architecture as metadata."""

import dataclasses
import json
import os
from pathlib import Path

import jax
import numpy as np
import safetensors
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxtoon.errors import InputError
from jaxtoon.media.files import atomic
from jaxtoon.model.network import Architecture
from jaxtoon.model.predict import Model

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parents[1] / "assets" / "default.safetensors"


def save_model(model: Model, path: Path, *, half: bool = False) -> None:
    """Write a model. `half` stores the kernels as float16, which halves the file."""
    tensors = {
        name: np.ascontiguousarray(value, np.float16 if half and value.ndim > 1 else np.float32)
        for name, value in flatten_dict(model.variables, sep="/").items()
    }
    header = {"version": FORMAT_VERSION, "architecture": dataclasses.asdict(model.architecture)}
    with atomic(path) as draft:
        draft.write_bytes(safetensors.numpy.save(tensors, {"jaxtoon": json.dumps(header)}))


def load(path: str | os.PathLike[str] | None = None) -> Model:
    """The shipped model, or the one at `path`."""
    with safetensors.safe_open(path or SHIPPED, "numpy") as file:
        header = json.loads(file.metadata()["jaxtoon"])
        tensors = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}
    variables = jax.device_put(unflatten_dict(tensors, sep="/"))
    return Model(variables, Architecture(**header["architecture"]))
