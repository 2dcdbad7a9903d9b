"""The quality measures against their definitions."""

import numpy as np
import pytest

from jaxtoon.core import quality
from jaxtoon.core.fields import mirror_field

OURS, ARTIST = np.random.default_rng(0).normal(0.01, 0.03, (2, 6, 32, 32, 2)).astype(np.float32)


def cosine_table(a, b):
    a, b = (fields[:, 6:28, 7:25].reshape(len(fields), -1) for fields in (a, b))
    return a @ b.T / np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))


def test_agreement_and_specificity_are_the_diagonal_and_the_rest_of_the_cosine_table():
    ours = OURS + ARTIST
    table, own = cosine_table(ours, ARTIST), np.eye(6, dtype=bool)
    assert quality.agreement(ours, ARTIST) == pytest.approx(table[own].mean(), abs=1e-5)
    wanted = table[own].mean() - table[~own].mean()
    assert quality.specificity(ours, ARTIST) == pytest.approx(wanted, abs=1e-5)


def test_specificity_compares_within_groups_and_leaves_out_a_lone_face():
    groups, table = np.array([0, 1, 0, 1, 1, 2]), cosine_table(OURS, ARTIST)
    others = (groups[:, None] == groups) & ~np.eye(6, dtype=bool)
    wanted = np.mean([table[i, i] - table[i, others[i]].mean() for i in range(5)])
    assert quality.specificity(OURS, ARTIST, groups=groups) == pytest.approx(wanted, abs=1e-5)


def test_the_mean_field_is_symmetric_and_not_specific():
    mean = quality.mean_field(ARTIST)
    np.testing.assert_allclose(mirror_field(mean), mean, atol=1e-7)
    for_everybody = np.broadcast_to(mean, ARTIST.shape)
    assert quality.agreement(for_everybody, ARTIST) > 0.2
    assert quality.specificity(for_everybody, ARTIST) == pytest.approx(0, abs=1e-5)


def test_the_zero_field_scores_zero():
    measures = quality.agreement, quality.specificity, quality.magnitude
    assert [measure(0 * OURS, ARTIST) for measure in measures] == [0, 0, 0]


def test_magnitude_is_a_ratio_of_lengths_on_the_face_alone():
    ours = np.ones((6, 32, 32, 2), np.float32)
    ours[:, 6:28, 7:25] = (0.03, 0.04)
    coarse_artist = np.full((6, 16, 16, 2), (0, -0.1), np.float32)
    assert quality.magnitude(ours, coarse_artist) == pytest.approx(0.5, abs=1e-4)
