"""The trunk of the Perceiver network: SE-ResNet-50's stem and its stages of bottlenecks."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxtoon.model import kernels

_GATE_REDUCTION = 16
_MOMENTUM, _EPSILON = 0.9, 1e-5  # of batch normalisation, as in PyTorch


class Relu(nn.Module):
    """A module, so that guided backpropagation can intercept it."""

    def __call__(self, x: Array) -> Array:
        return jax.nn.relu(x)


class Norm(nn.Module):
    """Batch normalisation, as the gain and shift that it applies to each channel.

    With `nn.BatchNorm`, a train step would keep a centred and a normalised copy of every map.
    """

    @nn.compact
    def __call__(self, x: Array, train: bool) -> tuple[Array, Array]:
        shape = x.shape[-1:]
        scale = self.param("scale", nn.initializers.ones, shape, jnp.float32)
        bias = self.param("bias", nn.initializers.zeros, shape, jnp.float32)
        usual_mean = self.variable("batch_stats", "mean", jnp.zeros, shape, jnp.float32)
        usual_variance = self.variable("batch_stats", "var", jnp.ones, shape, jnp.float32)
        mean, variance = usual_mean.value, usual_variance.value
        if train:
            mean, power = (_means(each).mean(axis=(0, 1, 2)) for each in (x, x * x))
            variance = jnp.maximum(power - mean**2, 0)
        if train and not self.is_initializing():
            for usual, new in ((usual_mean, mean), (usual_variance, variance)):
                usual.value = _MOMENTUM * usual.value + (1 - _MOMENTUM) * new
        gain = scale * jax.lax.rsqrt(variance + _EPSILON)
        return gain, bias - mean * gain


class ConvNorm(nn.Module):
    """A convolution in the precision of its input, and batch normalisation in float32."""

    features: int
    size: int = 1
    stride: int = 1

    @nn.compact
    def __call__(
        self, x: Array, train: bool, gate: Callable[[Array], Array] | None = None
    ) -> Array:
        """`gate` maps the means of the result's channels to a further gain for each."""
        y = nn.Conv(
            self.features,
            (self.size, self.size),
            self.stride,
            padding=self.size // 2,
            use_bias=False,
            dtype=x.dtype,
            kernel_init=nn.initializers.he_normal(),
            conv_general_dilated=kernels.convolution_for(self.size, learning=train),
            name="conv",
        )(x).astype(jnp.float32)
        gain, shift = Norm(name="norm")(y, train)
        if gate is not None:
            share = gate(_means(y) * gain + shift)
            gain, shift = gain * share, shift * share
        return (y * gain + shift).astype(x.dtype)


class SqueezeExcite(nn.Module):
    """The SE gate: each channel's gain is a function of all the channels' means."""

    @nn.compact
    def __call__(self, means: Array) -> Array:
        channels = means.shape[-1]
        x = Relu(name="gate_relu")(nn.Dense(channels // _GATE_REDUCTION, name="squeeze")(means))
        return nn.sigmoid(nn.Dense(channels, name="excite")(x))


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
        y = ConvNorm(out, 1, name="expand")(y, train, gate)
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


def _means(x: Array) -> Array:
    """Of each channel in each image."""
    return jnp.mean(x, axis=(1, 2), keepdims=True)
