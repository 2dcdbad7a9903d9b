"""Other forms of two of the trunk's operations, with the plain values and gradients.

`python -m benchmarks kernels` shows what `pointwise` gains.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Maps = Float[Array, "n _height _width _channels"]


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
