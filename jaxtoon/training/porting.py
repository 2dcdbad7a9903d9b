"""Turning AutoToon, VGGFace2 and ImageNet weight files into models."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxtoon.core.losses import PIXEL_MEAN, PIXEL_SPREAD
from jaxtoon.errors import InputError
from jaxtoon.io.tensors import container_of, read_tensors
from jaxtoon.model.heads import new_model
from jaxtoon.model.network import Architecture, Model

Variables = dict[str, np.ndarray]  # by path, such as params/stem/entry/conv/kernel


class Family(NamedTuple):
    """How one family of files names its tensors, and what its network takes as input."""

    title: str
    stem: tuple[str, str]  # the names of a convolution and of its batch norm
    block: Callable[[int, int], dict[str, tuple[str, ...]]]  # stage from 1, block from 0
    unused: str  # a pattern for the tensors that lie past our cut
    mean: tuple[float, ...]  # of RGB in [0, 1]
    spread: tuple[float, ...]
    head: str | None = None
    bgr: bool = False
    stride_on_3x3: bool = False


class Ported(NamedTuple):
    model: Model
    family: Family


def _resnet_block(stage: int, block: int) -> dict[str, tuple[str, ...]]:
    at = f"layer{stage}.{block}"
    return {
        "reduce": (f"{at}.conv1", f"{at}.bn1"),
        "spatial": (f"{at}.conv2", f"{at}.bn2"),
        "expand": (f"{at}.conv3", f"{at}.bn3"),
        "shortcut": (f"{at}.downsample.0", f"{at}.downsample.1"),
    }


def _senet_block(stage: int, block: int) -> dict[str, tuple[str, ...]]:
    at = f"layer{stage}.{block}"
    return _resnet_block(stage, block) | {"squeeze": (f"{at}.conv4",), "excite": (f"{at}.conv5",)}


def _oxford_block(stage: int, block: int) -> dict[str, tuple[str, ...]]:
    at = f"conv{stage + 1}_{block + 1}"
    names = {"reduce": "1x1_reduce", "spatial": "3x3", "expand": "1x1_increase"}
    names |= {"shortcut": "1x1_proj", "squeeze": "1x1_down", "excite": "1x1_up"}
    return {ours: (f"{at}_{theirs}", f"{at}_{theirs}_bn") for ours, theirs in names.items()}


def _transformers_block(stage: int, block: int) -> dict[str, tuple[str, ...]]:
    at = f"resnet.encoder.stages.{stage - 1}.layers.{block}"
    names = {"reduce": "layer.0", "spatial": "layer.1", "expand": "layer.2", "shortcut": "shortcut"}
    return {
        ours: (f"{at}.{theirs}.convolution", f"{at}.{theirs}.normalization")
        for ours, theirs in names.items()
    }


AUTOTOON = Family(
    "AutoToon", ("conv1", "bn1"), _senet_block, "(?!)", PIXEL_MEAN, PIXEL_SPREAD, head="conv2"
)
VGGFACE2 = Family(
    "VGGFace2",
    ("conv1", "bn1"),
    _senet_block,
    r"(layer[34]|fc)\.",
    mean=(131.0912 / 255, 103.8827 / 255, 91.4953 / 255),
    spread=(1 / 255,) * 3,
    bgr=True,
)
OXFORD = VGGFACE2._replace(
    stem=("conv1_7x7_s2", "conv1_7x7_s2_bn"),
    block=_oxford_block,
    unused=r"conv[45]_|classifier\.",
    bgr=False,
)
TORCHVISION = Family(
    "ImageNet",
    ("conv1", "bn1"),
    _resnet_block,
    VGGFACE2.unused,
    mean=(0.485, 0.456, 0.406),
    spread=(0.229, 0.224, 0.225),
    stride_on_3x3=True,
)
TRANSFORMERS = TORCHVISION._replace(
    stem=("resnet.embedder.embedder.convolution", "resnet.embedder.embedder.normalization"),
    block=_transformers_block,
    unused=r"resnet\.encoder\.stages\.[23]\.|classifier\.",
)
_STEM_KERNEL = "params/stem/entry/conv/kernel"
_LEAVES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}


def port_weights(path: Path) -> Ported:
    """The model in a weight file. A trunk that comes without a field head gets a zero one."""
    tensors = read_tensors(path)
    family = _family_of(path, tensors)
    architecture = Architecture(
        stride_on_3x3=family.stride_on_3x3, pixel_mean=family.mean, pixel_spread=family.spread
    )
    template = jax.eval_shape(lambda: new_model(jax.random.key(0), architecture).variables)
    shapes = {ours: value.shape for ours, value in flatten_dict(template, sep="/").items()}
    names = {ours: theirs for ours in shapes if (theirs := _their_name(ours, family))}
    _check(path, tensors, {names[ours]: _their_shape(shapes[ours]) for ours in names}, family)
    variables = {ours: np.zeros(shape, np.float32) for ours, shape in shapes.items()}
    variables |= {ours: _our_tensor(tensors[names[ours]], shapes[ours]) for ours in names}
    if family.bgr:
        variables[_STEM_KERNEL] = variables[_STEM_KERNEL][:, :, ::-1]
    for ours in sorted(shapes.keys() - names.keys()):
        if ours.endswith("/squeeze/kernel"):
            variables |= _neutral_gate(variables, ours.removesuffix("/squeeze/kernel"))
    arrays = {ours: value.astype(np.float32) for ours, value in variables.items()}
    return Ported(Model(jax.device_put(unflatten_dict(arrays, sep="/")), architecture), family)


def _family_of(path: Path, tensors: Variables) -> Family:
    def has(pattern: str) -> bool:
        return any(re.match(pattern, name) for name in tensors)

    if has(r"resnet\."):
        return TRANSFORMERS
    if has(r"conv\d_\d_1x1_"):
        return OXFORD
    if not has(r"layer\d\.\d\.conv"):
        raise InputError(
            f"{path}: holds no AutoToon, VGGFace2 SENet-50 or ImageNet ResNet-50 weights"
        )
    if container_of(path) == "pickle":
        return VGGFACE2
    if not has(r"layer\d\.\d\.conv[45]"):
        return TORCHVISION
    return VGGFACE2 if has(VGGFACE2.unused) and not has(r"conv2\.") else AUTOTOON


def _their_name(ours: str, family: Family) -> str | None:
    """The name that such files give one of our variables, if they have it."""
    _, module, *inner, leaf = ours.split("/")
    if module == "head":
        return family.head and f"{family.head}.{_LEAVES.get(leaf, leaf)}"
    names: tuple[str, ...] | None = family.stem
    if module != "stem":
        names = family.block(int(module[-1]), int(inner[0][-1])).get(inner[1])
    return f"{names[inner[-1] == 'norm']}.{_LEAVES.get(leaf, leaf)}" if names else None


def _their_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Kernels are OIHW there, and what is a dense layer here is a 1x1 convolution."""
    return shape if len(shape) == 1 else (shape[-1], shape[-2], *(shape[:-2] or (1, 1)))


def _our_tensor(tensor: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return tensor if tensor.ndim == 1 else tensor.transpose(2, 3, 1, 0).reshape(shape)


def _check(
    path: Path, tensors: Variables, wanted: dict[str, tuple[int, ...]], family: Family
) -> None:
    found = {name: tensors[name] for name in wanted if name in tensors}
    unused = re.compile(rf"{family.unused}|.*\.num_batches_tracked$")
    faults = [f"tensor {name} is missing" for name in wanted if name not in found]
    faults += [f"tensor {n} is extra" for n in tensors if n not in wanted and not unused.match(n)]
    for name, tensor in found.items():
        if tensor.shape != wanted[name]:
            faults.append(f"tensor {name} has shape {tensor.shape}, not {wanted[name]}")
        elif tensor.dtype.kind != "f" or not np.isfinite(tensor).all():
            faults.append(f"tensor {name} holds values that are not finite floats")
    if faults:
        more = f"; and {len(faults) - 5} more" if len(faults) > 5 else ""
        raise InputError(f"{path}: read as {family.title}, {'; '.join(faults[:5])}{more}")


def _neutral_gate(variables: Variables, block: str) -> Variables:
    """A gate that changes nothing yet can learn: it passes half of a branch that is doubled."""
    squeeze = f"{block}/squeeze/kernel"
    shape = variables[squeeze].shape
    doubled = (f"{block}/expand/norm/scale", f"{block}/expand/norm/bias")
    random = np.random.default_rng(list(block.encode())).normal(0, shape[0] ** -0.5, shape)
    return {squeeze: random} | {name: 2 * variables[name] for name in doubled}
