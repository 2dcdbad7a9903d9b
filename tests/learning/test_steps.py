import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtoon import InputError, predict_field
from jaxtoon.core import quality
from jaxtoon.core.fields import mirror_field, resize_field
from jaxtoon.core.losses import weighted_losses
from jaxtoon.core.pairs import Pair
from jaxtoon.core.warping import warp_image
from jaxtoon.io.weights import load
from jaxtoon.model.heads import ENSEMBLE, PAPER
from jaxtoon.model.heads.ensemble import direction_loss
from jaxtoon.model.network import without_mesh
from jaxtoon.model.recipes import RECIPES
from jaxtoon.training.first_weights import first_model
from jaxtoon.training.loop import first_state, learn, recipe_state, recipe_step, train_from


def same(a, b):
    return all(jax.tree.leaves(jax.tree.map(np.array_equal, a, b)))


def test_the_paper_recipe_has_the_papers_numbers():
    paper = RECIPES["paper"]
    assert (paper.steps, paper.batch_size, paper.input_size, paper.field_size) == (
        30_000,
        16,
        256,
        32,
    )
    assert (paper.reconstruction, paper.warp, paper.smoothness) == (1, 0.7, 1e-6)
    assert paper.augmentation == (0.1, 0.1, 0.1, 0.05, 0, 0, 0)
    assert not (paper.frozen or paper.members or paper.bfloat16)


@jax.numpy_dtype_promotion("standard")
def test_the_papers_optimiser_is_adam_with_stepped_decay():
    adam = PAPER.optimiser(RECIPES["paper"].learning_rate, RECIPES["paper"].steps)
    gradients = jnp.ones(1001).at[-1].set(-1)
    _, moves = jax.lax.scan(
        lambda s, g: adam.update(g, s)[::-1], adam.init(jnp.zeros(())), gradients
    )
    np.testing.assert_allclose(moves[np.array([0, 499, 500])], [-1e-4, -1e-4, -0.95e-4], rtol=1e-3)
    assert abs(moves[-1]) < 1e-8  # with a first beta of 0.5, one opposite gradient cancels the rest


def test_losses_are_weighted_or_dropped(pairs):
    pair = Pair(pairs.photos[0] / 255, pairs.caricatures[0] / 255, pairs.fields[0])
    recipe = dataclasses.replace(RECIPES["paper"], reconstruction=2, warp=0, smoothness=0.5)
    losses = weighted_losses(pairs.fields[1], pair, weights=recipe.weights)
    assert set(losses) == {"reconstruction", "smoothness", "loss"}
    assert losses["loss"] == pytest.approx(2 * losses["reconstruction"] + losses["smoothness"] / 2)


def test_the_papers_step_learns_in_the_stages_that_are_not_frozen(pairs):
    changes = {"input_size": 32, "field_size": 16, "frozen": ("stem", "layer1"), "bfloat16": True}
    recipe = dataclasses.replace(RECIPES["paper"], learning_rate=2e-3, **changes)
    start = first_model(recipe)
    batch = Pair(
        *(part[:2, ::8, ::8] for part in pairs[1:3]), resize_field(pairs.fields[:2], (16, 16))
    )
    state, history = recipe_state(start, recipe), []
    for _ in range(20):
        state, losses = recipe_step(jax.random.key(0), state, batch, recipe)
        history.append(losses)
    assert history[-1]["warp"] < 0.8 * history[0]["warp"]
    for kind, before in start.variables.items():
        for name, weights in before.items():
            assert same(weights, state.model.variables[kind][name]) == (name in recipe.frozen)
    chex.assert_trees_all_equal_shapes_and_dtypes(state.model, start)


@pytest.mark.parametrize("size", [16, 32])
def test_the_direction_loss_counts_drift_at_a_tenth_of_its_size(size):
    artist = jnp.zeros((1, size, size, 2))
    drift = artist[None] + 1
    ripple = drift * np.float32((-1) ** np.arange(size)[:, None])
    ratio = direction_loss(drift, artist) / direction_loss(ripple, artist)
    assert ratio == pytest.approx(0.1**2, rel=0.05)


def test_an_ensemble_learns_a_style(pairs, small, small_start):
    """Mirrored pictures look alike here, so the style is made symmetric."""
    fields = np.asarray(pairs.fields + mirror_field(pairs.fields))
    styled = pairs._replace(fields=fields, caricatures=np.uint8(warp_image(pairs.photos, fields)))
    model = learn(styled.take([0, 1, 2, 3]), small, small_start)
    assert ENSEMBLE.is_trained(model)
    field = predict_field(model, pairs.photos[4] / 255, raw=True)[None]
    assert quality.agreement(field, fields[4:]) > 0.8
    assert 0.6 < quality.magnitude(field, fields[4:]) < 1


def test_steps_share_one_compilation_and_leave_the_trunk_alone(pairs, small, small_start):
    recipe_step.clear_cache()
    first = first_state(pairs, small, small_start)
    *_, (step, last, _) = train_from(0, first, pairs, small)
    assert step == small.steps and recipe_step._cache_size() == 1
    for stage in small.frozen:
        assert same(last.model.variables["params"][stage], small_start.variables["params"][stage])


def test_init_keeps_a_head_only_when_asked_to():
    shipped = load()
    assert same(first_model(RECIPES["default"], init="default"), without_mesh(shipped))
    fresh = first_model(RECIPES["default"])
    assert not ENSEMBLE.is_trained(fresh)
    assert same(fresh.variables["params"]["layer2"], shipped.variables["params"]["layer2"])


@pytest.mark.parametrize(
    "change",
    [
        {"steps": 0},
        {"batch_size": -1},
        {"learning_rate": float("nan")},
        {"warp": -1},
        {"warp": 0, "reconstruction": 0},
        {"frozen": ("layer3",)},
    ],
)
def test_a_senseless_recipe_is_refused(change):
    with pytest.raises(InputError, match=next(iter(change))):
        dataclasses.replace(RECIPES["paper"], **change)
