"""The Perceiver network: SE-ResNet-50 cut after its second stage, and a field head."""

from dataclasses import dataclass

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxtoon.core.losses import PIXEL_MEAN, PIXEL_SPREAD
from jaxtoon.model.trunk import Stage, Stem

STAGES = ("stem", "layer1", "layer2")
_BOTTLENECKS = {"layer1": (64, 3, 1), "layer2": (128, 4, 2)}  # width, blocks, stride


@dataclass(frozen=True)
class Architecture:
    """What a model file needs besides weights. The defaults are the paper's network."""

    field_size: int = 32
    input_size: int = 256
    stride_on_3x3: bool = False  # where ImageNet's ResNet-50 strides; VGGFace2's does on the 1x1


class Network(nn.Module):
    """Maps RGB faces in [0, 1] to named activations: one for each of `STAGES`, and `field`."""

    architecture: Architecture = Architecture()
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, faces: Float[Array, "n y x 3"], *, training: tuple[str, ...] = ()
    ) -> dict[str, Array]:
        """`training` names the stages whose batch norms use and learn the batch's statistics."""
        x = ((faces - jnp.array(PIXEL_MEAN)) / jnp.array(PIXEL_SPREAD)).astype(self.dtype)
        named = {}
        x = named["stem"] = Stem(self.architecture.stride_on_3x3, name="stem")(
            x, "stem" in training
        )
        for name, shape in _BOTTLENECKS.items():
            stage = Stage(*shape, self.architecture.stride_on_3x3, name=name)
            x = named[name] = stage(x, name in training)
        offsets = nn.Dense(2, name="head")(x.astype(jnp.float32))
        named["field"] = adaptive_pool(offsets, self.architecture.field_size) / 100
        return named


def adaptive_pool(x: Float[Array, "n h w c"], size: int) -> Float[Array, "n size size c"]:
    """PyTorch's adaptive average pool. It is linear, so it can follow the 1x1 convolution."""

    def windows(old: int) -> np.ndarray:
        edges, cells = np.arange(size + 1)[:, None] * old / size, np.arange(old)
        inside = (cells >= np.floor(edges[:-1])) & (cells < np.ceil(edges[1:]))
        return np.asarray(inside / inside.sum(axis=1, keepdims=True), np.float32)

    rows, columns = windows(x.shape[1]), windows(x.shape[2])
    return jnp.einsum("yh,xw,nhwc->nyxc", rows, columns, x, precision="highest")
