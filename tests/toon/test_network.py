"""The network against the authors' answer, and its rearranged layers against the plain ones."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtoon import predict_field, warp_image
from jaxtoon.model.convolution import convolve, max_pool
from jaxtoon.model.network import adaptive_pool
from jaxtoon.model.trunk import Bottleneck


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def plain_convolution(x, kernel, stride=1):
    padding = [(len(kernel) // 2,) * 2] * 2
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, padding, dimension_numbers=layout)


def test_the_seeded_weights_give_the_authors_field(seeded_model, parity):
    field = predict_field(seeded_model, parity["image"] / np.float32(255), raw=True)
    wanted = parity["network_field"]
    assert np.abs(field - wanted).max() < 1e-4 * np.abs(wanted).max()


def test_the_network_has_the_papers_size(seeded_model):
    assert sum(leaf.size for leaf in jax.tree.leaves(seeded_model.variables["params"])) == 1_604_594


@pytest.mark.parametrize(
    ("height", "width", "size", "stride"),
    [(32, 7, 3, 1), (34, 5, 3, 1), (32, 8, 3, 2), (9, 8, 1, 2)],
)
def test_every_form_of_convolution_is_the_plain_one(height, width, size, stride):
    x, kernel = normal(2, height, width, 4), normal(size, size, 4, 6)
    ours = jax.jit(partial(convolve, stride=stride, learning=False))(x, kernel)
    np.testing.assert_allclose(ours, plain_convolution(x, kernel, stride), atol=1e-4)


@pytest.mark.parametrize(("size", "stride", "height"), [(7, 2, 12), (3, 2, 9), (3, 1, 5)])
def test_a_learning_convolution_has_the_plain_ones_gradients(size, stride, height):
    def gradients(convolution):
        gradient = jax.grad(lambda *both: jnp.sum(jnp.sin(convolution(*both, stride))), (0, 1))
        return jax.jit(gradient)(normal(2, height, 8, 3), normal(size, size, 3, 4))

    ours, plain = gradients(partial(convolve, learning=True)), gradients(plain_convolution)
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-3), ours, plain)


@pytest.mark.parametrize("centred", [False, True])
def test_pooling_and_its_gradient_are_the_plain_ones(centred):
    x = normal(2, 8, 7, 3)
    padding = [(1, 1), (1, 1)] if centred else [(0, 1), (0, 0)]

    def answers(pool):
        return jax.jit(lambda x: (pool(x), jax.grad(lambda x: jnp.sum(pool(x) ** 2))(x)))(x)

    ours = answers(partial(max_pool, centred=centred))
    plain = answers(lambda x: nn.max_pool(x, (3, 3), (2, 2), padding))
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-5), ours, plain)


def test_adaptive_pooling_takes_pytorchs_overlapping_windows():
    ramp = np.broadcast_to(np.arange(5, dtype=np.float32)[:, None], (1, 3, 5, 1))
    np.testing.assert_allclose(adaptive_pool(ramp, 3)[0, 0, :, 0], [0.5, 2, 3.5], rtol=1e-6)


def plain_bottleneck(params, stats, x):
    """The textbook block in training mode, and its new running statistics."""
    learnt = {}

    def conv_norm(name, x, stride=1):
        variables = {"params": params[name]["norm"], "batch_stats": stats[name]["norm"]}
        y = plain_convolution(x, params[name]["conv"]["kernel"], stride)
        y, state = nn.BatchNorm(False, momentum=0.9).apply(variables, y, mutable=["batch_stats"])
        learnt[name] = {"norm": state["batch_stats"]}
        return y

    y = conv_norm("expand", nn.relu(conv_norm("spatial", nn.relu(conv_norm("reduce", x, 2)))))
    gate = jnp.mean(y, axis=(1, 2), keepdims=True)
    gate = nn.relu(gate @ params["squeeze"]["kernel"] + params["squeeze"]["bias"])
    gate = nn.sigmoid(gate @ params["excite"]["kernel"] + params["excite"]["bias"])
    return nn.relu(conv_norm("shortcut", x, 2) + y * gate), {"batch_stats": learnt}


def test_a_block_in_training_has_the_textbook_output_statistics_and_gradients():
    block, x = Bottleneck(8, 2, stride_on_3x3=False), normal(3, 10, 8, 6) + 1
    random = np.random.default_rng(0)
    shapes = jax.eval_shape(partial(block.init, train=False), jax.random.key(0), x)
    variables = jax.tree.map(lambda leaf: np.float32(random.normal(0, 0.5, leaf.shape)), shapes)

    def rearranged(params, stats, x):
        return block.apply({"params": params, "batch_stats": stats}, x, True, mutable="batch_stats")

    def answers(apply):
        def loss(params, x):
            y, state = apply(params, variables["batch_stats"], x)
            return jnp.sum(y * normal(*y.shape)), (y, state)

        return jax.jit(jax.grad(loss, (0, 1), has_aux=True))(variables["params"], x)

    close = partial(np.testing.assert_allclose, rtol=2e-3, atol=2e-4)
    jax.tree.map(close, answers(rearranged), answers(plain_bottleneck))


def test_the_network_and_the_warp_lower_for_gpu_and_tpu(seeded_model):
    def loss(model, faces):
        return jnp.sum(warp_image(faces, predict_field(model, faces, raw=True)))

    faces = jax.ShapeDtypeStruct((2, 256, 256, 3), jnp.float32)
    export = jax.export.export(jax.jit(jax.value_and_grad(loss, 1)), platforms=("cuda", "tpu"))
    program = export(seeded_model, faces).mlir_module()
    assert "convolution" in program and "gather" in program
    assert "callback" not in program and "f64" not in program
