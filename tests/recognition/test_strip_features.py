"""The pure core: slices, features, whitening and the measures of accuracy."""

import jax
import numpy as np
import pytest

from cyclo.core.features import colour_strips, luma, orientation_histograms, wavelet_strips
from cyclo.core.metrics import (
    named_rates,
    nearest,
    precision_recall,
)
from cyclo.core.naming import Naming, threshold_for
from cyclo.core.volumes import middle_slice, unroll, xt_slice, yt_slice
from cyclo.core.whitening import fit_whitening, whiten

VOLUME = np.random.default_rng(0).integers(0, 256, (5, 16, 20, 3), np.uint8)


def test_slices_cut_the_volume_along_the_right_axes():
    assert np.array_equal(xt_slice(VOLUME, 0.25), VOLUME[:, 4])
    assert np.array_equal(yt_slice(VOLUME, 1.0)[:, 2], VOLUME[2, :, 19])
    assert np.array_equal(middle_slice(VOLUME)[:, 3], VOLUME[3, :, 10])
    assert np.array_equal(colour_strips(VOLUME)[3], VOLUME[3, :, 10].ravel())


def test_wavelets_keep_lengths_and_start_with_local_means():
    plain, waves = colour_strips(VOLUME).astype(float), jax.jit(wavelet_strips)(VOLUME)
    np.testing.assert_allclose(waves @ waves.T, plain @ plain.T, rtol=1e-4)
    np.testing.assert_allclose(waves[0, :3], VOLUME[0, :8, 10].sum(axis=0) / 8**0.5, rtol=1e-5)


def test_histograms_follow_direction_and_ignore_exposure():
    ramp = np.broadcast_to(np.arange(16.0)[None, :, None] * 10, (16, 16, 3))
    pictures = np.stack([ramp, ramp.swapaxes(0, 1), ramp[:, ::-1], ramp / 3 + 60])
    found = np.asarray(jax.jit(lambda p: orientation_histograms(luma(p), cells=4))(pictures))
    assert found[:, 1, 1].argmax(axis=-1).tolist() == [0, 2, 4, 0]
    np.testing.assert_allclose(found[3], found[0], atol=1e-3)


def test_whitening_evens_out_the_largest_direction():
    samples = np.random.default_rng(1).normal(size=(2000, 6)) * [10, 1, 1, 1, 1, 1] + 5
    whitening = fit_whitening(samples.mean(axis=0), np.cov(samples.T), rank=1)
    whitened = np.asarray(whiten(whitening, samples))
    np.testing.assert_allclose(whitened.std(axis=0), 1, atol=0.08)
    np.testing.assert_allclose(whitened.mean(axis=0), 0, atol=1e-3)


def test_a_sparse_turn_unrolls_to_the_dense_turns_middle_slice(render):
    columns, sparse = np.linspace(60, -60, 64), np.linspace(-75, 75, 11)
    picture = np.asarray(jax.jit(unroll)(render(0, sparse), sparse, columns, radius=0.28))
    wanted = middle_slice(render(0, columns))
    assert np.abs(picture - wanted)[40:90].mean() < 4 < np.abs(picture[:, ::-1] - wanted).mean()


def test_precision_and_recall_as_worked_by_hand():
    places, people = np.array([0.0, 1, 10, 2.5, 20]), np.array([0, 0, 0, 1, 2])
    precision, recall = precision_recall(abs(places[:, None] - places), people[:, None] == people)
    # Clips 3 and 4 have no mate. The others find: yes no yes no, twice, and no yes no yes.
    np.testing.assert_allclose(precision, [2 / 3, 1 / 2, 5 / 9, 1 / 2], rtol=1e-6)
    np.testing.assert_allclose(recall, [1 / 3, 1 / 2, 5 / 6, 1], rtol=1e-6)


def test_an_unread_clip_is_a_miss_and_not_a_stranger_named():
    table = np.array([[0.2, 0.9], [0.4, 0.6], [np.inf, np.inf]])
    found = nearest(table, np.array([[True, False], [False, True], [True, False]]))
    named, strangers = named_rates(found, np.array([0.1, 0.5, np.inf]))
    np.testing.assert_allclose([named, strangers], [[0, 1 / 3, 1 / 3], [0, 1 / 3, 2 / 3]])


def test_the_threshold_follows_the_next_nearest_people():
    naming = Naming(share=0.9, stranger=0.8)
    assert threshold_for(naming, [], strips=1) == pytest.approx(0.72)
    assert threshold_for(naming, [1.0], strips=7) == pytest.approx(0.81)
    assert threshold_for(naming, [0.5, 0.5, 0.6, 0.6, 9.0], strips=7) == pytest.approx(0.54)


def test_a_match_of_few_strips_must_be_closer():
    naming = Naming(share=0.9, stranger=1.0, doubt=0.01)
    limits = [threshold_for(naming, [], strips=strips) for strips in (2, 5, 6, 7)]
    assert limits == pytest.approx([0.86, 0.89, 0.9, 0.9])
