"""Other forms of the trunk's convolutions and pool, with the plain values and gradients.

`python -m benchmarks kernels` shows what the convolutions gain on a CPU.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Maps = Float[Array, "n _height _width _channels"]


def convolution_for(size: int, *, learning: bool) -> Callable[..., Array]:
    """What `nn.Conv` should call for a square kernel of this size."""
    if size == 1:
        return pointwise
    return learning_convolution if learning else jax.lax.conv_general_dilated


def pointwise(
    x: Maps,
    kernel: Float[Array, "1 1 inputs outputs"],
    strides: tuple[int, int],
    *_: Any,
    **__: Any,
) -> Maps:
    """A 1x1 convolution as one product for each image, whose gradient transposes little."""
    x = x[:, :: strides[0], :: strides[1]]
    count, height, width, channels = x.shape
    matrices = jnp.broadcast_to(kernel[0], (count, *kernel.shape[2:]))
    pixels = x.reshape(count, height * width, channels)
    return (pixels @ matrices).reshape(count, height, width, kernel.shape[3])


def learning_convolution(
    x: Maps, kernel: Float[Array, "k k inputs outputs"], strides: Any, *args: Any, **options: Any
) -> Maps:
    """A convolution padded by half its kernel, with a faster gradient for that kernel."""

    def plain(x: Array, kernel: Array) -> Array:
        return jax.lax.conv_general_dilated(x, kernel, strides, *args, **options)

    @jax.custom_gradient  # type: ignore[untyped-decorator]
    def convolution(x: Array, kernel: Array) -> tuple[Array, Callable[[Array], Any]]:
        y, pull_back = jax.vjp(plain, x, kernel)

        def gradients(of_y: Array) -> tuple[Array, Array]:
            by_products = partial(_kernel_gradient, x, kernel, strides[0])
            of_kernel = jax.lax.platform_dependent(
                of_y, cpu=by_products, default=lambda of_y: pull_back(of_y)[1]
            )
            return pull_back(of_y)[0], of_kernel

        return y, gradients

    y: Array = convolution(x, kernel)
    return y


def max_pool(x: Maps, *, centred: bool) -> Maps:
    """3x3 with stride 2, by slices: jax2onnx's `reduce_window` does not run in onnxruntime.

    `centred` pads both ends. Otherwise only the far end is padded, to round the size up.
    """
    for axis in (1, 2):
        size = (x.shape[axis] + centred) // 2
        padding = [(int(centred), 1) if index == axis else (0, 0) for index in range(4)]
        x = jnp.pad(x, padding, constant_values=-jnp.inf)
        a, b, c = (jax.lax.slice_in_dim(x, i, i + 2 * size - 1, 2, axis) for i in range(3))
        a = jnp.where(b > a, b, a)
        x = jnp.where(c > a, c, a)
    return x


def _kernel_gradient(x: Array, kernel: Array, stride: int, of_y: Array) -> Array:
    """One product for each image and row of the kernel, on patches that stay in the cache."""
    size, (height, width, features) = len(kernel), of_y.shape[1:]

    def add(total: Array, pair: tuple[Array, Array]) -> tuple[Array, None]:
        image, errors = jnp.pad(pair[0], [(size // 2,) * 2] * 2 + [(0, 0)]), pair[1]
        wide = jnp.dstack([image[:, j : j + stride * width : stride] for j in range(size)])
        rows = [
            wide[i : i + stride * height : stride].reshape(height * width, -1) for i in range(size)
        ]
        products = [row.T @ errors.reshape(-1, features) for row in rows]
        return total + jnp.stack(products).reshape(kernel.shape).astype(total.dtype), None

    return jax.lax.scan(add, jnp.zeros(kernel.shape), (x, of_y))[0].astype(kernel.dtype)
