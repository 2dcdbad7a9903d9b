"""The Perceiver network (section 4.2): SE-ResNet-50 cut after its second stage, and a head."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float

from jaxtoon.model.network import STAGES, Architecture, Outputs
from jaxtoon.model.trunk import Stage, Stem


class Network(nn.Module):
    """Maps RGB faces in [0, 1] to named activations: `faces`, each of `STAGES`, and `field`.

    `head` is a module from those activations and a dropout key to `field` and whatever else.
    """

    architecture: Architecture
    head: nn.Module
    dtype: DTypeLike = jnp.float32

    def setup(self) -> None:
        imagenet = self.architecture.stride_on_3x3
        self.stem = Stem(centred_pool=imagenet)
        self.layer1 = Stage(width=64, blocks=3, stride=1, stride_on_3x3=imagenet)
        self.layer2 = Stage(width=128, blocks=4, stride=2, stride_on_3x3=imagenet)

    def __call__(
        self,
        faces: Float[ArrayLike, "n y x 3"],
        *,
        training: tuple[str, ...] = (),
        key: Array | None = None,
    ) -> Outputs:
        """`training` names the stages whose batch norms learn; a `key` turns dropout on."""
        named = self.features(faces, training)
        predicted: Outputs = self.head(named, key)
        return named | predicted

    def features(
        self, faces: Float[ArrayLike, "n y x 3"], training: tuple[str, ...] = ()
    ) -> Outputs:
        """The trunk's activations, for faces of any size."""
        shape, x = self.architecture, jnp.asarray(faces, jnp.float32)
        named = {"faces": x}
        x = jax.image.resize(x, (x.shape[0], shape.input_size, shape.input_size, 3), "linear")
        x = ((x - jnp.array(shape.pixel_mean)) / jnp.array(shape.pixel_spread)).astype(self.dtype)
        for name in STAGES:
            x = named[name] = getattr(self, name)(x, name in training)
        return named
