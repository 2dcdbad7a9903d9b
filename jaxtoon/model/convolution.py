"""Convolution and pooling of (n, height, width, channels) arrays, in the forms XLA runs fastest."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Maps = Float[Array, "n _height _width _channels"]

# Winograd's F(4, 3): four outputs of a three-tap filter from six products instead of twelve.
_INPUT_MIX = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_KERNEL_MIX = (
    (1 / 4, 0, 0),
    (-1 / 6, -1 / 6, -1 / 6),
    (-1 / 6, 1 / 6, -1 / 6),
    (1 / 24, 1 / 12, 1 / 6),
    (1 / 24, -1 / 12, 1 / 6),
    (0, 0, 1),
)
_OUTPUT_MIX = (
    (1, 0, 0, 0),
    (1, 1, 1, 1),
    (1, -1, 1, -1),
    (1, 2, 4, 8),
    (1, -2, 4, -8),
    (0, 0, 0, 1),
)


@partial(jax.jit, static_argnames=("stride", "learning"))  # blocks of one shape share a trace
def convolve(x: Maps, kernel: Float[Array, "k k in out"], stride: int, *, learning: bool) -> Maps:
    """A convolution padded by half its kernel. `learning` says that the kernel gets a gradient."""
    if len(kernel) == 1:
        return pointwise(x[:, ::stride, ::stride], kernel[0])
    if learning:
        return _learnt(x, kernel, stride)
    direct = partial(_direct, stride=stride)
    tiles = len(kernel) == 3 and stride == 1 and x.shape[1] >= 32 and x.shape[1] % 4 == 0
    if not tiles or x.dtype != jnp.float32:
        return direct(x, kernel)
    chosen: Array = jax.lax.platform_dependent(x, kernel, cpu=_winograd, default=direct)
    return chosen


def pointwise(x: Maps, matrices: Float[Array, "#n in out"]) -> Maps:
    """A 1x1 convolution as one product an image, which keeps its gradient's transposes small."""
    matrices = jnp.broadcast_to(matrices, (len(x), *matrices.shape[1:]))
    pixels = x.reshape(len(x), x.shape[1] * x.shape[2], x.shape[3])
    return (pixels @ matrices).reshape(*x.shape[:3], matrices.shape[2])


def max_pool(x: Maps, *, centred: bool) -> Maps:
    """3x3 with stride 2, one axis at a time: `reduce_window` has a far slower gradient.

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


def _direct(x: Array, kernel: Array, stride: int) -> Array:
    padding = [(len(kernel) // 2,) * 2] * 2
    return jax.lax.conv_general_dilated(
        x, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def _learnt(x: Array, kernel: Array, stride: int) -> Array:
    """`_direct`, with a faster gradient for the kernel on a CPU."""

    @jax.custom_gradient  # type: ignore[untyped-decorator]
    def convolution(x: Array, kernel: Array) -> tuple[Array, Callable[[Array], Any]]:
        y, pull_back = jax.vjp(partial(_direct, stride=stride), x, kernel)

        def gradients(of_y: Array) -> tuple[Array, Array]:
            by_products = partial(_kernel_gradient, x, kernel, stride)
            of_kernel = jax.lax.platform_dependent(
                of_y, cpu=by_products, default=lambda of_y: pull_back(of_y)[1]
            )
            return pull_back(of_y)[0], of_kernel

        return y, gradients

    y: Array = convolution(x, kernel)
    return y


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
        return total + jnp.stack(products).reshape(kernel.shape), None

    return jax.lax.scan(add, jnp.zeros(kernel.shape), (x, of_y))[0].astype(kernel.dtype)


def _winograd(x: Array, kernel: Array) -> Array:
    """A 3x3 convolution at half the work: each four rows come from six convolutions of one row."""
    count, height, width, channels = x.shape
    x = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    rows = [x[:, i : i + height - 3 : 4].reshape(-1, width + 2, channels) for i in range(6)]
    along_row = partial(
        jax.lax.conv_general_dilated,
        window_strides=(1,),
        padding="VALID",
        dimension_numbers=("NWC", "WIO", "NWC"),
    )
    terms = [
        along_row(_mix(of_rows, rows), _mix(of_taps, list(kernel)))[:, None]
        * np.array(shares, np.float32)[:, None, None]
        for of_rows, of_taps, shares in zip(_INPUT_MIX, _KERNEL_MIX, _OUTPUT_MIX, strict=True)
    ]
    return sum(terms[1:], terms[0]).reshape(count, height, width, kernel.shape[3])


def _mix(weights: Sequence[float], arrays: Sequence[Array]) -> Array:
    first, *rest = (weight * array for weight, array in zip(weights, arrays, strict=True) if weight)
    return sum(rest, first)
