"""The shipped model exaggerates each face in its own way, and its file keeps its meaning."""

import lzma
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxtoon
from jaxtoon.core.meshes import OUTER_LIPS, span
from jaxtoon.core.pinning import landing_places
from jaxtoon.core.traits import expression
from jaxtoon.evaluation import personality
from jaxtoon.evaluation.sitters import measure_sitters
from jaxtoon.io.weights import SHIPPED
from jaxtoon.model.heads.ensemble import with_length
from jaxtoon.model.heads.personal import blend
from jaxtoon.model.mesh import read_aligned
from jaxtoon.training.personalising import is_personal
from jaxtoon.workflows.demo import demo_portrait

FACE = demo_portrait()[20:404, 72:456] / np.float32(255)


def test_unseen_people_get_their_own_caricatures(shared, yunet_file, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXTOON_YUNET", str(yunet_file))
    fronts = sorted(shared.glob("data/london/*[02468]/*/2.jpg"))[:20]
    for file in [*fronts, *sorted(shared.glob("data/portraits/synthetic/*"))[1::10]]:
        copy = tmp_path / "people" / file.relative_to(shared)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(file.read_bytes())
    found = measure_sitters(jaxtoon.load(), [tmp_path / "people"], None, None)
    assert found["sameness"] < 0.4 and found["response"] > 0.55 and found["steadiness"] > 0.7
    assert abs(found["closed_mouths"]) < 0.08


@pytest.fixture(scope="module")
def warp_of():
    """What the head does to the mesh of the demo's face, given changes to it and a wide grin."""
    model = jaxtoon.load()
    faces, head = model.variables["faces"], model.variables["batch_stats"]["head"]
    reading = jax.jit(read_aligned)(faces["network"], FACE)
    grin = 2 * with_length(head["mean"], head["length"])

    def warp_of(width=1.0, height=1.0, droop=0.0, yaw=0.0):
        shape, lips = np.array(reading.shape), [*OUTER_LIPS, 13, 14]
        spokes = shape[lips, :2] - shape[lips, :2].mean(axis=0)
        shape[lips, :2] += spokes * (width - 1, height - 1)
        shape[lips, 1] += droop * spokes[:, 0] ** 2
        changed = reading._replace(shape=shape, angles=np.float32([yaw, 0, 0]))
        field = jax.jit(blend)(faces, changed, grin, grin / 2)
        return jax.device_get((changed.points, landing_places(field, changed.points), field))

    return warp_of


def test_a_frown_stays_a_frown_and_an_oo_stays_round(warp_of):
    before, after, _ = warp_of(droop=0.8)
    lifts = [expression(np.pad(points, ((0, 0), (0, 1))))[1] for points in (before, after)]
    assert lifts[0] < -0.01 and lifts[1] == pytest.approx(float(lifts[0]), rel=0.3)
    before, after, _ = warp_of(width=0.6, height=2.2)
    shapes = [span(points, (0, 17)) / span(points, (61, 291)) for points in (before, after)]
    assert shapes[0] > 0.8 and shapes[1] == pytest.approx(float(shapes[0]), rel=0.08)


def test_a_profile_is_exaggerated_more_gently(warp_of):
    assert np.abs(warp_of(yaw=1.3)[2]).mean() < 0.7 * np.abs(warp_of()[2]).mean()


def test_group_gaps_are_ranges_of_mean_changes():
    change = dict.fromkeys(["lips", "nose width", "eye opening"], np.array([0.1, 0.3, -0.1]))
    found = personality.of_groups(personality.Changes(np.zeros((3, 2, 2, 2)), {}, change), [*"aab"])
    assert found["group_gaps"]["lips"] == pytest.approx(0.3)
    assert found["most_thickened_lips"] == pytest.approx(0.2)


def test_a_style_that_is_one_for_all_is_left_as_it_is():
    varied = np.random.default_rng(0).normal(size=(6, 32, 32, 2)).astype(np.float32)
    pictures, recipe = np.zeros((6, 256, 256, 3), np.uint8), jaxtoon.RECIPES["default"]
    for fields, personal in ((varied, True), (varied + 2 * varied[0], False)):
        assert (
            is_personal(recipe, jaxtoon.Pairs((*"abcdef",), pictures, pictures, fields)) == personal
        )


def test_a_saved_model_holds_its_mesh(tmp_path):
    jaxtoon.save(jaxtoon.load(), tmp_path / "model")
    saved, shipped, plain = (
        jaxtoon.predict_field(jaxtoon.load(path), FACE)
        for path in (tmp_path / "model", None, SHIPPED)
    )
    np.testing.assert_array_equal(saved, shipped)
    assert np.abs(saved - plain).mean() > 0.005


def test_format_2_keeps_its_meaning(tmp_path):
    """The kept file has the shipped model's tensors, filled with patterns that compress."""
    kept = Path(__file__).with_name("model-v2.safetensors.xz")
    (tmp_path / "model").write_bytes(lzma.decompress(kept.read_bytes()))
    field = jaxtoon.predict_field(jaxtoon.load(tmp_path / "model"), FACE, raw=True)
    recorded = [
        [-0.13, -1.65, 0.41, -3.5, -0.61, -1.01],
        [2.62, 1.57, 0.48, -2.2, -3.76, 0.77],
        [-4.37, -1.2, -0.51, 0.71, 6.1, -1.67],
    ]
    np.testing.assert_allclose(127.5 * field[9:26:8, 10:23:6].reshape(3, 6), recorded, atol=0.1)
