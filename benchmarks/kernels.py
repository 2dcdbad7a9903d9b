"""The paper's train step with each of the trunk's tuned kernels, and with Flax's plain one."""

from collections.abc import Iterator
from unittest import mock

import flax.linen as nn
import jax
import numpy as np

import jaxtoon
from benchmarks.harness import Row, side_by_side
from jaxtoon.model import kernels
from jaxtoon.training.loop import recipe_state, recipe_step

RECIPE = jaxtoon.RECIPES["paper"]


def plain_pool(x: jax.Array, *, centred: bool) -> jax.Array:
    return nn.max_pool(x, (3, 3), (2, 2), [(int(centred), 1)] * 2)


CONVOLUTION = jax.lax.conv_general_dilated
PLAIN = {
    "1x1 convolutions as products": {"pointwise": CONVOLUTION},
    "gradients of larger kernels and the pool": {
        "learning_convolution": CONVOLUTION,
        "max_pool": plain_pool,
    },
}


def run() -> Iterator[Row]:
    images = np.random.default_rng(0).integers(0, 256, (16, 256, 256, 3), np.uint8)
    batch = jaxtoon.Pair(images, images[::-1].copy(), np.zeros((16, 32, 32, 2), np.float32))
    key, state = jax.random.key(0), recipe_state(jaxtoon.first_model(RECIPE), RECIPE)

    def stepper():
        jax.clear_caches()
        compiled = recipe_step.lower(key, state, batch, RECIPE).compile()

        def step():
            nonlocal state
            state, _ = jax.block_until_ready(compiled(key, state, batch))

        return step

    steps = [stepper()]
    for replacements in PLAIN.values():
        with mock.patch.multiple(kernels, **replacements):
            steps.append(stepper())
    ours, *plain = side_by_side(*steps, repeats=3)
    for title, seconds in zip(PLAIN, plain, strict=True):
        yield Row(f"Train step, `paper`: {title}", ours, "plain Flax", seconds, 1.3)
