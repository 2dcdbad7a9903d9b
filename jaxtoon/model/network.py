"""The Perceiver network: SE-ResNet-50 cut after its second stage, and a field head."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxtoon.core.losses import PIXEL_MEAN, PIXEL_SPREAD
from jaxtoon.model.ensemble import Ensemble
from jaxtoon.model.trunk import Stage, Stem

STAGES = ("stem", "layer1", "layer2")


@dataclass(frozen=True)
class Architecture:
    """What a model file needs besides weights. The defaults are the paper's network."""

    field_size: int = 32
    input_size: int = 256
    stride_on_3x3: bool = False  # where ImageNet's ResNet-50 strides; VGGFace2's does on the 1x1
    pixel_mean: tuple[float, ...] = PIXEL_MEAN  # what the trunk expects of RGB in [0, 1]
    pixel_spread: tuple[float, ...] = PIXEL_SPREAD
    members: int = 0  # the size of an ensemble head; 0 is the paper's 1x1 convolution


class Network(nn.Module):
    """Maps RGB faces in [0, 1] to named activations: one for each of `STAGES`, and `field`."""

    architecture: Architecture = Architecture()
    dtype: DTypeLike = jnp.float32

    def setup(self) -> None:
        shape = self.architecture
        self.stem = Stem(shape.stride_on_3x3)
        self.layer1 = Stage(64, 3, 1, shape.stride_on_3x3)
        self.layer2 = Stage(128, 4, 2, shape.stride_on_3x3)
        self.head = Ensemble(shape.members, shape.field_size) if shape.members else nn.Dense(2)

    def __call__(
        self,
        faces: Float[Array, "n y x 3"],
        *,
        training: tuple[str, ...] = (),
        key: Array | None = None,
    ) -> dict[str, Array]:
        """`training` names the stages whose batch norms learn; a `key` turns dropout on."""
        named = self.features(faces, training)
        if isinstance(self.head, Ensemble):
            return named | self.head(named, key)
        offsets = self.head(named["layer2"].astype(jnp.float32))
        return named | {"field": adaptive_pool(offsets, self.architecture.field_size) / 100}

    def features(
        self, faces: Float[Array, "n y x 3"], training: tuple[str, ...] = ()
    ) -> dict[str, Array]:
        """The trunk's activations, for faces of any size."""
        shape = self.architecture
        x = jax.image.resize(faces, (len(faces), shape.input_size, shape.input_size, 3), "linear")
        x = ((x - jnp.array(shape.pixel_mean)) / jnp.array(shape.pixel_spread)).astype(self.dtype)
        named = {}
        for name in STAGES:
            x = named[name] = getattr(self, name)(x, name in training)
        return named


def adaptive_pool(x: Float[Array, "n h w c"], size: int) -> Float[Array, "n size size c"]:
    """PyTorch's adaptive average pool. It is linear, so it can follow the 1x1 convolution."""

    def windows(old: int) -> np.ndarray:
        edges, cells = np.arange(size + 1)[:, None] * old / size, np.arange(old)
        inside = (cells >= np.floor(edges[:-1])) & (cells < np.ceil(edges[1:]))
        return np.asarray(inside / inside.sum(axis=1, keepdims=True), np.float32)

    rows, columns = windows(x.shape[1]), windows(x.shape[2])
    return jnp.einsum("yh,xw,nhwc->nyxc", rows, columns, x, precision="highest")
