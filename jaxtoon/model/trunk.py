"""The trunk of the Perceiver network: SE-ResNet-50's stem and its stages of bottlenecks.

The blocks are the usual ones, rearranged so that their wide outputs are written only once.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtoon.model.convolution import convolve, max_pool, pointwise

_MOMENTUM, _EPSILON = 0.9, 1e-5


class Relu(nn.Module):
    """A module, so that guided backpropagation can intercept it."""

    def __call__(self, x: Array) -> Array:
        return jax.nn.relu(x)


class Kernel(nn.Module):
    @nn.compact
    def __call__(self, *shape: int) -> Float[Array, "size size in out"]:
        return self.param("kernel", nn.initializers.he_normal(), shape)


class Norm(nn.Module):
    """Batch normalisation as a scale and a shift, which the caller applies."""

    @nn.compact
    def __call__(self, features: int, batch: tuple[Array, Array] | None) -> tuple[Array, Array]:
        """Uses and learns the `batch`'s mean and variance if they are given."""
        mean = self.variable("batch_stats", "mean", jnp.zeros, features)
        var = self.variable("batch_stats", "var", jnp.ones, features)
        if batch and not self.is_initializing():
            for running, seen in zip((mean, var), batch, strict=True):
                running.value = _MOMENTUM * running.value + (1 - _MOMENTUM) * seen
        centre, variance = batch or (mean.value, var.value)
        scale = self.param("scale", nn.initializers.ones, (features,))
        scale *= jax.lax.rsqrt(variance + _EPSILON)
        return scale, self.param("bias", nn.initializers.zeros, (features,)) - centre * scale


class ConvNorm(nn.Module):
    features: int
    size: int = 1
    stride: int = 1

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        kernel = Kernel(name="conv")(self.size, self.size, x.shape[-1], self.features)
        y: Array = convolve(x, kernel.astype(x.dtype), self.stride, learning=train)
        scale, shift = Norm(name="norm")(self.features, _moments(y) if train else None)
        return (y * scale + shift).astype(x.dtype)


class Expansion(nn.Module):
    """A 1x1 convolution and its batch norm, as one matrix and one shift."""

    features: int

    @nn.compact
    def __call__(self, x: Array, train: bool) -> tuple[Float[Array, "in out"], Array]:
        matrix = Kernel(name="conv")(1, 1, x.shape[-1], self.features)[0, 0]
        batch = _moments_after(x, matrix) if train else None
        scale, shift = Norm(name="norm")(self.features, batch)
        return matrix * scale, shift


class Bottleneck(nn.Module):
    width: int
    stride: int
    stride_on_3x3: bool

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        out, relu = 4 * self.width, Relu()
        first, second = (1, self.stride) if self.stride_on_3x3 else (self.stride, 1)
        y = relu(ConvNorm(self.width, 1, first, name="reduce")(x, train))
        y = relu(ConvNorm(self.width, 3, second, name="spatial")(y, train))
        matrix, shift = Expansion(out, name="expand")(y, train)
        # The expansion is affine, so the gate can be found before it and folded into it.
        gate = jnp.mean(y, axis=(1, 2), dtype=jnp.float32) @ matrix + shift
        gate = relu(nn.Dense(out // 16, name="squeeze")(gate))
        gate = nn.sigmoid(nn.Dense(out, name="excite")(gate))[:, None]
        y = pointwise(y, (matrix * gate).astype(x.dtype)) + (shift * gate[:, None]).astype(x.dtype)
        if x.shape[-1] != out:
            x = ConvNorm(out, 1, self.stride, name="shortcut")(x, train)
        return relu(x + y)


class Stem(nn.Module):
    centred_pool: bool  # ImageNet's pool pads both ends; VGGFace2's rounds its size up

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        x = ConvNorm(64, 7, 2, name="entry")(x, train)
        return Relu()(max_pool(x, centred=self.centred_pool))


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


def _moments(x: Array) -> tuple[Array, Array]:
    x = x.astype(jnp.float32)
    mean = jnp.mean(x, axis=(0, 1, 2))
    return mean, jnp.maximum(jnp.mean(x**2, axis=(0, 1, 2)) - mean**2, 0)


def _moments_after(x: Array, matrix: Array) -> tuple[Array, Array]:
    """The moments of `x @ matrix`, without forming it."""
    pixels = x.reshape(len(x), -1, x.shape[-1]).astype(jnp.float32)
    mean = jnp.mean(pixels, axis=(0, 1))
    covariance = jnp.mean((pixels - mean).mT @ (pixels - mean), axis=0) / pixels.shape[1]
    return mean @ matrix, jnp.maximum(jnp.sum(matrix * (covariance @ matrix), axis=0), 0)
