"""Code for accelerators is made, and checked, without one."""

import re
from functools import partial

import jax
import numpy as np
import pytest

import jaxtoon
from jaxtoon.core.pairs import Pair
from jaxtoon.model.heads import new_model
from jaxtoon.model.network import Architecture
from jaxtoon.model.recipes import RECIPES
from jaxtoon.training.loop import recipe_state, recipe_step

shaped = jax.ShapeDtypeStruct


def check_lowering(function, *arguments):
    text = jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])(*arguments).mlir_module()
    assert "stablehlo" in text
    assert not re.search(r"callback|[x<]f64>", text)


@pytest.mark.parametrize("config", list(RECIPES))
def test_the_network_and_its_step_lower(config):
    recipe, key = RECIPES[config], jax.random.key(0)
    architecture = Architecture(input_size=recipe.input_size, members=recipe.members)
    state = jax.eval_shape(lambda: recipe_state(new_model(key, architecture), recipe))
    check_lowering(jaxtoon.predict_field, state.model, shaped((16, 256, 256, 3), np.float32))
    images = shaped((16, 256, 256, 3), np.uint8)
    batch = Pair(images, images, shaped((16, 32, 32, 2), np.float32))
    check_lowering(partial(recipe_step, recipe=recipe), key, state, batch)


def test_the_warp_lowers():
    image, field = shaped((3000, 4000, 3), np.uint8), shaped((32, 32, 2), np.float32)
    check_lowering(jaxtoon.warp_image, image, field)
