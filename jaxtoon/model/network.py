"""The Perceiver network: SE-ResNet-50 cut after its second stage, and a field head."""

from dataclasses import dataclass

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxtoon.core.losses import PIXEL_MEAN, PIXEL_SPREAD

STAGES = ("stem", "layer1", "layer2")
_BOTTLENECKS = {"layer1": (64, 3, 1), "layer2": (128, 4, 2)}  # width, blocks, stride


@dataclass(frozen=True)
class Architecture:
    """What a model file needs besides weights. The defaults are the paper's network."""

    field_size: int = 32
    input_size: int = 256
    stride_on_3x3: bool = False  # where ImageNet's ResNet-50 strides; VGGFace2's does on the 1x1


class ConvNorm(nn.Module):
    features: int
    size: int = 1
    stride: int = 1

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        x = nn.Conv(
            self.features,
            (self.size, self.size),
            self.stride,
            padding=self.size // 2,
            use_bias=False,
            dtype=x.dtype,
            kernel_init=nn.initializers.he_normal(),
            name="conv",
        )(x)
        return nn.BatchNorm(not train, momentum=0.9, epsilon=1e-5, dtype=x.dtype, name="norm")(x)


class Bottleneck(nn.Module):
    width: int
    stride: int
    stride_on_3x3: bool

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        out = 4 * self.width
        first, second = (1, self.stride) if self.stride_on_3x3 else (self.stride, 1)
        y = nn.relu(ConvNorm(self.width, 1, first, name="reduce")(x, train))
        y = nn.relu(ConvNorm(self.width, 3, second, name="spatial")(y, train))
        y = ConvNorm(out, name="expand")(y, train)
        gate = jnp.mean(y, axis=(1, 2), keepdims=True)
        gate = nn.relu(nn.Dense(out // 16, dtype=x.dtype, name="squeeze")(gate))
        gate = nn.sigmoid(nn.Dense(out, dtype=x.dtype, name="excite")(gate))
        if x.shape[-1] != out:
            x = ConvNorm(out, 1, self.stride, name="shortcut")(x, train)
        return nn.relu(x + y * gate)


class Stem(nn.Module):
    centred_pool: bool  # ImageNet's pool pads both ends; VGGFace2's rounds its size up

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        x = nn.relu(ConvNorm(64, 7, 2, name="entry")(x, train))
        padding = [(1, 1) if self.centred_pool else (0, 1 - side % 2) for side in x.shape[1:3]]
        pooled: Array = nn.max_pool(x, (3, 3), (2, 2), padding)
        return pooled


class Stage(nn.Module):
    width: int
    blocks: int
    stride: int
    stride_on_3x3: bool

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        for block in range(self.blocks):
            stride = self.stride if block == 0 else 1
            x = Bottleneck(self.width, stride, self.stride_on_3x3, name=f"block{block}")(x, train)
        return x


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
