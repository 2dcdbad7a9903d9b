"""The gradients of the trunk's convolutions at batch 16, by its tuned kernels and by Flax's own."""

from collections.abc import Callable, Iterator

import flax.linen as nn
import jax
import jax.numpy as jnp

from benchmarks.harness import Row, side_by_side
from jaxtoon.model.kernels import convolution_for

# The kernel's size and stride, the input's side, and the channels in and out.
LAYERS = [
    (7, 2, 256, 3, 64),
    (3, 1, 64, 64, 64),
    (3, 1, 32, 128, 128),
    (1, 1, 64, 64, 256),
    (1, 1, 32, 512, 128),
]


def run() -> Iterator[Row]:
    for layer in LAYERS:
        size, _, side, inputs, outputs = layer
        tuned = convolution_for(size, learning=True)
        ours, plain = side_by_side(gradient(tuned, *layer), gradient(None, *layer), repeats=3)
        work = f"Gradient of a {size}x{size} kernel, {inputs} to {outputs} channels, {side} px"
        yield Row(work, ours, "plain Flax", plain, 1.3)


def gradient(
    convolution: Callable | None, size: int, stride: int, side: int, inputs: int, outputs: int
) -> Callable[[], object]:
    """A call that finds the kernel's gradient from that of the layer's output."""
    options = {"use_bias": False, "conv_general_dilated": convolution}
    layer = nn.Conv(outputs, (size, size), stride, size // 2, **options)
    x = jax.random.normal(jax.random.key(0), (16, side, side, inputs))
    of_y, variables = layer.init_with_output(jax.random.key(0), x)
    slope = jax.jit(jax.grad(lambda variables, x, of_y: jnp.sum(layer.apply(variables, x) * of_y)))
    return lambda: jax.block_until_ready(slope(variables, x, of_y))
