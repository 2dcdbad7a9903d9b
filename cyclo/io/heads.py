"""The head model's file. See docs/recognition.md."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from flax.errors import FlaxError
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import Array
from jax.typing import ArrayLike

from cyclo.core.features import gradient_strips
from cyclo.core.whitening import Whitening, whiten
from cyclo.heads.descriptor import Descriptor
from cyclo.heads.locators import FACE, WINDOW, DenseLocator, Locator, locate_head
from jaxtoon.errors import FileError
from jaxtoon.media.outputs import HEAD_MODEL, writing

# By the features that each describes faces with.
SHIPPED = {
    "network": Path(__file__).with_name("heads-2.safetensors"),
    "gradients": Path(__file__).with_name("heads.safetensors"),
}
_FORMAT = "cyclo-heads 2"
_DIGEST = 12  # hexadecimal digits that a gallery records


class HeadModel(NamedTuple):
    """`locate` is `locate_head` on a window. `describe` takes faces and their yaws to vectors."""

    features: str
    digest: str
    locate: Callable[[ArrayLike], Array]
    describe: Callable[[ArrayLike, ArrayLike], Array]


def save_heads(path: Path, locator: Any, descriptor: Any) -> None:
    tree = {"locator": locator, "descriptor": descriptor}
    halves = {
        name: np.ascontiguousarray(tensor, np.float16)
        for name, tensor in flatten_dict(tree, sep="/").items()
    }
    with writing(path, HEAD_MODEL, marked=False) as draft:
        draft.write_bytes(safetensors.numpy.save(halves, {"format": _FORMAT}))


def load_heads(path: Path) -> HeadModel:
    """A file is read again only if it has changed."""
    return _load(path, path.stat().st_mtime_ns)


@functools.lru_cache(maxsize=4)
def _load(path: Path, _changed: int) -> HeadModel:
    data = path.read_bytes()
    try:
        stored = safetensors.numpy.load(data)
        with safetensors.safe_open(path, "numpy") as file:
            assemble = _FORMATS.get((file.metadata() or {}).get("format", ""))
    except safetensors.SafetensorError:
        raise FileError(path, "not a head model") from None
    if assemble is None:
        raise FileError(path, "not a head model of this version")
    tensors = jax.device_put({name: part.astype(np.float32) for name, part in stored.items()})
    try:
        model = assemble(tensors, hashlib.sha256(data).hexdigest()[:_DIGEST])
        if path not in SHIPPED.values():
            _try_out(model)
    except (KeyError, TypeError, ValueError, FlaxError):
        raise FileError(path, "a head model with missing or misshapen weights") from None
    return model


def _format_1(tensors: dict[str, Array], digest: str) -> HeadModel:
    layers = {
        f"Dense_{i}": {"kernel": tensors[f"weights{i}"], "bias": tensors[f"bias{i}"]}
        for i in range(3)
    }
    locate = functools.partial(_locate, DenseLocator(), {"params": layers})
    whitening = Whitening(tensors["mean"], tensors["directions"])
    return HeadModel("gradients", digest, locate, functools.partial(_gradients, whitening))


def _format_2(tensors: dict[str, Array], digest: str) -> HeadModel:
    tree = unflatten_dict(tensors, sep="/")
    locate = functools.partial(_locate, Locator(), tree["locator"])
    return HeadModel("network", digest, locate, functools.partial(_describe, tree["descriptor"]))


def _try_out(model: HeadModel) -> None:
    jax.eval_shape(model.locate, jnp.zeros((WINDOW, WINDOW, 3), jnp.uint8))
    jax.eval_shape(model.describe, jnp.zeros((1, FACE, FACE, 3), jnp.uint8), jnp.zeros(1))


@functools.partial(jax.jit, static_argnums=0)
def _locate(network: nn.Module, params: Any, window: Array) -> Array:
    return locate_head(lambda windows: jnp.asarray(network.apply(params, windows)), window)


@jax.jit
def _gradients(whitening: Whitening, faces: Array, _yaws: Array) -> Array:
    return whiten(whitening, gradient_strips(faces))


_describe = jax.jit(Descriptor().apply)
_FORMATS = {"cyclo-heads 1": _format_1, _FORMAT: _format_2}
