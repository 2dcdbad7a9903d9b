import colorsys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtoon.core.augmentation import Augmentation, augment, mirror_pair, reframe_pair
from jaxtoon.core.pairs import Pair
from jaxtoon.core.warping import warp_image


@pytest.fixture
def pair(pairs):
    photo = jnp.asarray(pairs.photos[0] / 255)
    return Pair(photo, warp_image(photo, pairs.fields[0]), jnp.asarray(pairs.fields[0]))


def many(pair, most, count=64):
    keys = jax.random.split(jax.random.key(0), count)
    return jax.jit(jax.vmap(lambda key: augment(key, pair, most=most)))(keys)


def test_warping_and_flipping_commute(pair):
    flipped = mirror_pair(pair)
    assert np.array_equal(flipped.photo, pair.photo[:, ::-1])
    np.testing.assert_allclose(
        warp_image(flipped.photo, flipped.field), flipped.caricature, atol=1e-4
    )


def test_warping_and_reframing_commute(pair):
    moved = reframe_pair(pair, 0.4, 0.7, jnp.array([0.1, -0.05]))
    inner = np.s_[48:-48, 48:-48]
    error = abs(warp_image(moved.photo, moved.field) - moved.caricature)[inner].mean()
    assert error < 0.03 * abs(moved.photo - moved.caricature)[inner].mean()


def test_half_the_pairs_are_mirrored_and_nothing_else_changes(pair):
    pair = Pair(pair.photo[:8, :8], pair.caricature[:8, :8], pair.field)
    changed = many(pair, Augmentation())
    flipped = np.any(changed.field != pair.field, axis=(1, 2, 3))
    assert 20 < flipped.sum() < 44
    for got, plain, mirrored in zip(changed, pair, mirror_pair(pair), strict=True):
        np.testing.assert_allclose(got, np.where(flipped[:, None, None, None], mirrored, plain))


def test_one_jitter_serves_both_images():
    photo = jax.random.uniform(jax.random.key(1), (4, 4, 3))
    pair = Pair(photo, jnp.broadcast_to(photo[0], photo.shape), jnp.zeros((2, 2, 2)))
    changed = many(pair, Augmentation(0.3, 0.3, 0.3, 0.1))
    np.testing.assert_allclose(changed.caricature[:, 2], changed.photo[:, 0], atol=1e-6)
    assert np.std(changed.photo.mean(axis=(1, 2, 3))) > 0.03


def test_jitter_spans_its_stated_range():
    colour = jnp.array([[[0.3, 0.6, 0.4]]])
    pair = Pair(colour, colour, jnp.zeros((2, 2, 2)))
    factors = many(pair, Augmentation(brightness=0.1)).photo[:, 0, 0, 0] / 0.3
    assert 0.9 <= factors.min() < 0.92 and 1.08 < factors.max() <= 1.1
    turned = many(pair, Augmentation(hue=0.05)).photo[:, 0, 0].tolist()
    turns = np.array([colorsys.rgb_to_hsv(*rgb)[0] for rgb in turned]) - 7 / 18
    assert -0.0501 < turns.min() < -0.04 and 0.04 < turns.max() < 0.0501
