"""The commands that rebuild the face mesh, on labels made from the shipped mean face."""

import numpy as np
import pytest

from jaxtoon import load_detector, write_photo
from jaxtoon.core.meshes import FIVE_POINTS, posed, rotation
from jaxtoon.io.mesh import shipped_mesh
from jaxtoon.training.mesh.examples import draw_batch, gather
from jaxtoon.training.mesh.labels import read_labels, rough_label
from jaxtoon.training.mesh.typical import Sample, fit_typical

CONSTANTS = {k: np.asarray(v) for k, v in shipped_mesh()["network"]["batch_stats"].items()}
MEAN = CONSTANTS["mean_shape"]


def test_views_show_their_labels_where_they_say(tmp_path):
    """Each photo has a bright dot on the tip of the nose."""
    angles = np.float32([(0.5, 0.1, 0.3), (-0.5, -0.1, -0.3), (0, 0, 0)])
    meshes = 25 * MEAN @ np.asarray(rotation(angles)).mT + (100, 90, 0)
    partners = np.linalg.norm(MEAN[:, None] * (-1, 1, 1) - MEAN, axis=2).argmin(axis=1)
    files = [tmp_path / f"{number}.png" for number in range(3)]
    for file, (x, y, _) in zip(files, meshes[:, 4], strict=True):
        distance = np.hypot(*(np.mgrid[:200, :200] - np.reshape((y, x), (2, 1, 1))))
        write_photo(file, np.exp(-((distance / 5) ** 2)))
    both = np.stack([meshes, meshes[:, partners]], axis=1)
    np.savez(tmp_path / "labels.npz", files=[*map(str, files)], points=both)
    labels = read_labels(tmp_path / "labels.npz")
    np.testing.assert_allclose([label.angles for label in labels.faces.values()], angles, atol=0.02)
    material = gather(labels, files[:1], [load_detector("viola-jones")])
    batch = draw_batch(np.random.default_rng(0), material, 40)
    tips = (np.asarray(posed(batch.shape, batch.angles, batch.scale))[:, 4] + batch.centre + 1) * 40
    dots = [np.unravel_index(view.sum(axis=2).argmax(), (80, 80))[::-1] for view in batch.view]
    assert np.median(np.linalg.norm(tips - 0.5 - dots, axis=1)[batch.is_face > 0]) < 1.2
    assert 0.5 < batch.is_face.mean() < 1


def test_five_points_give_a_profiles_pose():
    angles = np.float32([np.radians(70), 0, 0.2])
    points = np.asarray(posed(MEAN, angles, 30.0)) + np.array([50, 60])
    label = rough_label(MEAN, points[np.array(FIVE_POINTS)].mean(axis=1))
    np.testing.assert_allclose(
        [*label.angles, label.scale, *label.centre], [*angles, 30, 50, 60], atol=0.01
    )


def test_departures_leave_out_circumstances_and_guarded_ones_the_group():
    random, groups = np.random.default_rng(0), np.arange(600) % 3
    known = np.c_[np.ones(600), random.normal(size=(600, 4))]
    modes = random.normal(size=(600, 64)) + known @ random.normal(size=(5, 64))
    modes += random.normal(size=(3, 64))[groups]
    typical = fit_typical(CONSTANTS, Sample([], modes, known), [*map(str, groups)], [])
    own = modes - known @ typical["expected"]
    assert np.abs(known.T @ own).max() == pytest.approx(0, abs=1e-6)
    whole, guarded = (
        np.abs((own @ typical[k])[groups == 0].mean(0)).max() for k in ("personal", "guarded")
    )
    assert guarded < 1e-6 and whole > 0.5
