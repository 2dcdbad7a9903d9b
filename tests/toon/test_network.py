"""The network against the authors' answer, and its tuned kernels against the plain ones."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtoon import predict_field, warp_image
from jaxtoon.model.heads.paper import adaptive_pool
from jaxtoon.model.kernels import convolution_for, max_pool
from jaxtoon.model.trunk import Norm


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def test_the_seeded_weights_give_the_authors_field(seeded_model, parity):
    field = predict_field(seeded_model, parity["image"] / np.float32(255), raw=True)
    wanted = parity["network_field"]
    assert np.abs(field - wanted).max() < 1e-4 * np.abs(wanted).max()


def test_the_network_has_the_papers_size(seeded_model):
    assert sum(leaf.size for leaf in jax.tree.leaves(seeded_model.variables["params"])) == 1_604_594


@pytest.mark.parametrize(
    ("size", "stride", "height"), [(7, 2, 12), (3, 2, 9), (3, 1, 5), (1, 1, 4), (1, 2, 9)]
)
def test_a_tuned_convolution_has_the_plain_ones_values_and_gradients(size, stride, height):
    def answers(convolution):
        layer = nn.Conv(
            4, (size, size), stride, size // 2, use_bias=False, conv_general_dilated=convolution
        )

        def loss(x, kernel):
            y = layer.apply({"params": {"kernel": kernel}}, x)
            return jnp.sum(jnp.sin(y)), y

        gradient = jax.jit(jax.grad(loss, (0, 1), has_aux=True))
        return gradient(normal(2, height, 8, 3), normal(size, size, 3, 4))

    ours, plain = answers(convolution_for(size, learning=True)), answers(None)
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-3), ours, plain)


@pytest.mark.parametrize("train", [False, True])
def test_the_norm_has_flaxs_values_gradients_and_statistics(train):
    params = {"scale": normal(3), "bias": normal(3, seed=1)}
    statistics = {"mean": normal(3, seed=2), "var": normal(3, seed=3) ** 2}

    def ours(variables, x):
        (gain, shift), new = Norm().apply(variables, x, train, mutable="batch_stats")
        return x * gain + shift, new

    def answers(norm):
        def loss(params, x):
            y, new = norm({"params": params, "batch_stats": statistics}, x)
            return jnp.sum(jnp.sin(y)), (y, new)

        return jax.jit(jax.grad(loss, (0, 1), has_aux=True))(params, normal(2, 5, 4, 3) + 1)

    flaxs = partial(nn.BatchNorm(not train, momentum=0.9).apply, mutable="batch_stats")
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-4), answers(ours), answers(flaxs))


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


def test_the_network_and_the_warp_lower_for_gpu_and_tpu(seeded_model):
    def loss(model, faces):
        return jnp.sum(warp_image(faces, predict_field(model, faces, raw=True)))

    faces = jax.ShapeDtypeStruct((2, 256, 256, 3), jnp.float32)
    export = jax.export.export(jax.jit(jax.value_and_grad(loss, 1)), platforms=("cuda", "tpu"))
    program = export(seeded_model, faces).mlir_module()
    assert "convolution" in program and "gather" in program
    assert "callback" not in program and "f64" not in program
