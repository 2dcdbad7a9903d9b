"""The paper's train step with the trunk's tuned kernel, and with Flax's plain one."""

from collections.abc import Iterator
from unittest import mock

import jax
import numpy as np

import jaxtoon
from benchmarks.harness import Row, side_by_side
from jaxtoon.model import kernels
from jaxtoon.training.loop import recipe_state, recipe_step

RECIPE = jaxtoon.RECIPES["paper"]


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

    tuned = stepper()
    with mock.patch.object(kernels, "pointwise", jax.lax.conv_general_dilated):
        plain = stepper()
    ours, theirs = side_by_side(tuned, plain, repeats=3)
    yield Row("Train step, `paper`, batch 16", ours, "plain 1x1 convolutions", theirs, 1.3)
