"""The trunk of the Perceiver network: SE-ResNet-50's stem and its stages of bottlenecks."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxtoon.model import kernels

_GATE_REDUCTION = 16


class Relu(nn.Module):
    """A module, so that guided backpropagation can intercept it."""

    def __call__(self, x: Array) -> Array:
        return jax.nn.relu(x)


class ConvNorm(nn.Module):
    """A convolution in the precision of its input, and batch normalisation in float32."""

    features: int
    size: int = 1
    stride: int = 1

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        y = nn.Conv(
            self.features,
            (self.size, self.size),
            self.stride,
            padding=self.size // 2,
            use_bias=False,
            dtype=x.dtype,
            kernel_init=nn.initializers.he_normal(),
            conv_general_dilated=kernels.pointwise if self.size == 1 else None,
            name="conv",
        )(x)
        norm = nn.BatchNorm(use_running_average=not train, momentum=0.9, name="norm")
        return jnp.asarray(norm(y.astype(jnp.float32)), x.dtype)


class SqueezeExcite(nn.Module):
    """The SE gate: each channel is scaled by a function of all the channels' means."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        channels = x.shape[-1]
        gate = jnp.mean(x, axis=(1, 2), keepdims=True, dtype=jnp.float32)
        gate = Relu(name="gate_relu")(nn.Dense(channels // _GATE_REDUCTION, name="squeeze")(gate))
        gate = nn.sigmoid(nn.Dense(channels, name="excite")(gate))
        return x * gate.astype(x.dtype)


class Bottleneck(nn.Module):
    width: int
    stride: int
    stride_on_3x3: bool

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        out, relu, gate = 4 * self.width, Relu(), SqueezeExcite()
        nn.share_scope(self, gate)  # model files hold the gate's layers beside the block's
        first, second = (1, self.stride) if self.stride_on_3x3 else (self.stride, 1)
        y = relu(ConvNorm(self.width, 1, first, name="reduce")(x, train))
        y = relu(ConvNorm(self.width, 3, second, name="spatial")(y, train))
        y = gate(ConvNorm(out, 1, name="expand")(y, train))
        if x.shape[-1] != out:
            x = ConvNorm(out, 1, self.stride, name="shortcut")(x, train)
        return relu(x + y)


class Stem(nn.Module):
    centred_pool: bool  # ImageNet's pool pads both ends; VGGFace2's rounds its size up

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        x = ConvNorm(64, 7, 2, name="entry")(x, train)
        return Relu()(kernels.max_pool(x, centred=self.centred_pool))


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
