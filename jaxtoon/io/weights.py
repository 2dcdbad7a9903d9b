"""Model files: safetensors, with the format version and the architecture as metadata."""

import dataclasses
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy

from jaxtoon.errors import InputError
from jaxtoon.io.mesh import shipped_mesh
from jaxtoon.io.trees import flatten, nest
from jaxtoon.media.outputs import MODEL, writing
from jaxtoon.model.network import Architecture, Model, architecture_from, with_mesh

FORMAT_VERSION = 2  # a model without a face mesh is still written as 1
SHIPPED = (
    Path(__file__).parents[1] / "assets" / "style.safetensors"
)  # the shipped model, but for its mesh
RUN_MODEL = "model.safetensors"  # in a training run's folder


def save(
    model: Model, path: str | os.PathLike[str], *, half: bool = False, seen: Iterable[str] = ()
) -> None:
    """Write a model for `load` and `--model`, atomically. A file of another kind is not replaced.

    `half` stores the kernels as float16, which halves the file. `seen` holds checksums of the
    training photos, by which evaluation knows them.
    """
    if not isinstance(model, Model):
        raise InputError(f"{path}: only a jaxtoon.Model can be saved, not {type(model).__name__}")
    tensors = {
        name: np.array(value, np.float16 if half and value.ndim > 1 else np.float32, order="C")
        for name, value in flatten(model.variables).items()
    }
    header = {"version": FORMAT_VERSION, "architecture": dataclasses.asdict(model.architecture)}
    if not model.architecture.personal:
        plain = {k: v for k, v in vars(model.architecture).items() if k != "personal"}
        header = {"version": 1, "architecture": plain}
    header |= {"seen": digests} if (digests := sorted(seen)) else {}
    _check(Path(path), tensors, model.architecture)  # what `load` would refuse replaces nothing
    with writing(Path(path), MODEL) as draft:
        draft.write_bytes(safetensors.numpy.save(tensors, {"jaxtoon": json.dumps(header)}))


def load(path: str | os.PathLike[str] | None = None) -> Model:
    """The shipped model, or the one in a file or in a training run's folder."""
    file = SHIPPED if path is None else _file_of(Path(path))
    header = _header(file)
    if header is None:
        raise InputError(f"{file}: not a jaxtoon model, or cut short; see `jaxtoon port --help`")
    try:
        architecture = _architecture(file, json.loads(header))
        tensors = {k: v.astype(np.float32) for k, v in safetensors.numpy.load_file(file).items()}
        if path is not None:
            _check(file, tensors, architecture)
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, ZeroDivisionError) as error:
        raise InputError(f"{file}: the model's header is damaged") from error
    model = Model(jax.device_put(nest(tensors)), architecture)
    return with_mesh(model, shipped_mesh()) if path is None else model


def is_model_file(path: Path) -> bool:
    """Whether this is one of our models, as against weights that have to be ported."""
    return _header(_file_of(path)) is not None


def seen_photos(path: str | os.PathLike[str]) -> set[str]:
    """The checksums of the photos that a model file says it learnt from."""
    return set(json.loads(_header(_file_of(Path(path))) or "{}").get("seen", ()))


def _file_of(path: Path) -> Path:
    return path / RUN_MODEL if path.is_dir() else path


def _header(file: Path) -> str | None:
    file.open("rb").close()  # safetensors reports a missing file without its cause
    try:
        with safetensors.safe_open(file, "numpy") as opened:
            return (opened.metadata() or {}).get("jaxtoon")
    except safetensors.SafetensorError:
        return None


def _architecture(file: Path, header: dict[str, Any]) -> Architecture:
    if header["version"] > FORMAT_VERSION:
        raise InputError(
            f"{file}: has model format {header['version']}; upgrade jaxtoon to read it"
        )
    return architecture_from(header["architecture"])


def _check(file: Path, tensors: dict[str, np.ndarray], architecture: Architecture) -> None:
    from jaxtoon.model.heads import new_model  # loads Flax, which the shipped model does without

    template = jax.eval_shape(lambda: new_model(jax.random.key(0), architecture).variables)
    wanted = flatten(template)
    for name in sorted(wanted.keys() | tensors.keys()):
        if name not in wanted or name not in tensors:
            raise InputError(f"{file}: tensor {name} is {'missing' if name in wanted else 'extra'}")
        if (shape := tensors[name].shape) != wanted[name].shape:
            raise InputError(f"{file}: tensor {name} has shape {shape}, not {wanted[name].shape}")
        if not np.isfinite(tensors[name]).all():
            raise InputError(f"{file}: tensor {name} holds values that are not finite")
