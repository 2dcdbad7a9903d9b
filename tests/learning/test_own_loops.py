"""The names at the top of the package, as a researcher's own code uses them."""

import dataclasses
import runpy
import sys
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import optax
import pytest

import jaxtoon
from jaxtoon import InputError
from jaxtoon.cli import main
from jaxtoon.core.batches import map_batches

KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def tiny_recipe():
    return dataclasses.replace(jaxtoon.RECIPES["paper"], input_size=16)


@pytest.fixture(scope="module")
def tiny(tiny_recipe):
    return jaxtoon.first_model(tiny_recipe)


def test_the_obvious_loop_learns_and_leaves_the_statistics_alone(tiny, pairs):
    faces, adam = pairs.photos[:1] / np.float32(255), optax.adam(1e-3)

    @jax.jit
    def step(model, moments):
        def loss(model):
            return jaxtoon.warp_loss(jaxtoon.predict_field(model, faces), pairs.fields[:1])

        value, gradient = jax.value_and_grad(loss)(model)
        with jax.numpy_dtype_promotion("standard"):
            updates, moments = adam.update(gradient, moments)
        return optax.apply_updates(model, updates), moments, value

    model, moments, first = step(tiny, jax.jit(adam.init)(tiny))
    for _ in range(10):
        model, moments, last = step(model, moments)
    assert last < first
    chex.assert_trees_all_equal(model.variables["batch_stats"], tiny.variables["batch_stats"])


def test_a_step_takes_any_optimiser_and_loss_and_donates_its_state(tiny, pairs):
    def loss(outputs, batch):
        return jnp.mean((outputs["field"] - 0.01) ** 2) + 0 * batch.photo.max()

    polyak = optax.polyak_sgd(max_learning_rate=1e4)  # it needs the loss's value as well
    first = jaxtoon.new_state(tiny, polyak, frozen=("stem", "layer1", "layer2"))
    second, before = jaxtoon.train_step(KEY, first, pairs.batch([0, 1]), polyak, loss=loss)
    _, after = jaxtoon.train_step(KEY, second, pairs.batch([0, 1]), polyak, loss=loss)
    assert after["loss"] < before["loss"]
    assert first.model.params["head"]["kernel"].is_deleted()
    assert not any(leaf.is_deleted() for leaf in jax.tree.leaves(tiny))


def test_augment_takes_bytes_and_changes_each_of_a_batch_in_its_own_way(pairs):
    batch = pairs.batch([0, 0, 0])
    batch = batch._replace(photo=batch.photo[:, :32, :32], caricature=batch.caricature[:, :32, :32])
    augment = jax.jit(jaxtoon.augment)
    changed = augment(KEY, batch)
    floats = batch._replace(photo=batch.photo / 255, caricature=batch.caricature / 255)
    chex.assert_trees_all_close(changed, augment(KEY, floats), atol=1e-4)
    means = np.asarray(changed.photo).mean(axis=(1, 2, 3))
    assert len(set(means)) == 3 and means == pytest.approx(floats.photo.mean(), rel=0.2)


def test_the_example_saves_a_model_that_has_learnt(data, tiny, tiny_recipe, tmp_path, monkeypatch):
    monkeypatch.setitem(jaxtoon.RECIPES, "paper", tiny_recipe)
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_training_loop.py"))
    example["main"](str(data), str(tmp_path / "own.safetensors"), 2)
    model = jaxtoon.load(str(tmp_path / "own.safetensors"))
    assert np.any(model.params["head"]["bias"] != tiny.params["head"]["bias"])


def test_a_model_that_could_not_be_loaded_is_not_saved(tiny, tmp_path):
    jaxtoon.save(tiny, path := tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="not finite"):
        jaxtoon.save(jax.tree.map(lambda leaf: np.asarray(leaf) * np.nan, tiny), path)
    chex.assert_trees_all_equal(jaxtoon.load(path), tiny)


def test_a_callable_is_evaluated_in_batches(pairs):
    seen = []

    def network(crops):
        seen.append((crops.shape, crops.dtype, crops.max() <= 1))
        return np.broadcast_to(pairs.fields[0, ::2, ::2], (len(crops), 16, 16, 2))

    scores = jaxtoon.evaluate(pairs, model=network).scores["model"]
    assert set(seen) == {((5, 256, 256, 3), np.dtype(np.float32), True)}
    assert scores["agreement"] > 0.8 and scores["specificity"] == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("count", [1, 4, 5, 11])
def test_batches_have_one_size_and_keep_every_row(count):
    sizes = set()
    doubled = map_batches(lambda rows: sizes.add(len(rows)) or 2 * rows, 4, np.arange(count))
    assert list(doubled) == list(range(0, 2 * count, 2)) and len(sizes) == 1 and max(sizes) <= 4


IMAGE, FIELD = np.zeros((8, 8, 3), np.float32), np.zeros((4, 4, 2), np.float32)


@pytest.mark.parametrize(
    "call",
    [
        lambda model, pairs: jaxtoon.warp_image(IMAGE[0], FIELD),
        lambda model, pairs: jaxtoon.warp_image(IMAGE, FIELD.T),
        lambda model, pairs: jaxtoon.warp_image(np.stack([IMAGE] * 2), np.stack([FIELD] * 3)),
        lambda model, pairs: jaxtoon.caricature(model, IMAGE.T),
        lambda model, pairs: jaxtoon.smoothness_loss(FIELD.T),
        lambda model, pairs: jaxtoon.reconstruction_loss(IMAGE, IMAGE[1:]),
        lambda model, pairs: jaxtoon.augment(KEY, pairs),
        lambda model, pairs: jaxtoon.augment(KEY, jaxtoon.Pair(IMAGE, IMAGE[1:], FIELD)),
        lambda model, pairs: jaxtoon.new_state(model, optax.sgd(1), frozen=("layer3",)),
        lambda model, pairs: jaxtoon.evaluate(pairs, model=lambda crops: crops),
        lambda model, pairs: jaxtoon.save(model.variables, "never-written"),
        lambda model, pairs: jaxtoon.load_pairs("nowhere"),
    ],
)
def test_bad_input_is_an_input_error(call, tiny, pairs):
    with pytest.raises(InputError):
        call(tiny, pairs)


def test_caricature_serialises_with_a_symbolic_batch(pairs):
    model = jaxtoon.load()
    faces = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 256, 256, 3"), np.float32)
    exported = jax.export.export(jax.jit(jaxtoon.caricature))(model, faces)
    faces = pairs.photos[:2] / np.float32(255)
    got = jax.export.deserialize(exported.serialize()).call(model, faces)
    np.testing.assert_allclose(got.field[1], jaxtoon.predict_field(model, faces[1]), atol=1e-5)
    np.testing.assert_allclose(got.image, jaxtoon.warp_image(faces, got.field), atol=1e-4)


def test_onnxruntime_gives_the_same_fields(pairs, tmp_path, run_main):
    output = tmp_path / "model.onnx"
    code, _, lines = run_main(main, "export", "-o", output)
    assert (code, len(lines)) == (0, 1)
    session, faces = onnxruntime.InferenceSession(output), pairs.photos / np.float32(255)
    for count in (1, 3):
        (fields,) = session.run(["fields"], {"faces": faces[:count]})
        wanted = [jaxtoon.predict_field(jaxtoon.load(), face) for face in faces[:count]]
        np.testing.assert_allclose(fields, wanted, atol=1e-5)


def test_export_says_which_extra_it_needs(tmp_path, run_main, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax2onnx", None)
    code, _, (line,) = run_main(main, "export", "-o", tmp_path / "model.onnx")
    assert code == 1 and "jaxtoon[export]" in line
