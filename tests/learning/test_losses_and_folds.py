import jax
import numpy as np
import pytest

from jaxtoon import InputError
from jaxtoon.core import losses
from jaxtoon.core.fields import grid, resize_field
from jaxtoon.core.folds import count_folds, limit_stretch
from jaxtoon.core.pairs import Pair

rng = np.random.default_rng


def test_smoothness_is_equation_2():
    field = rng(0).normal(size=(2, 5, 4, 2))
    unit = field / np.linalg.norm(field, axis=-1, keepdims=True)
    across = 1 - (unit[:, :, 1:] * unit[:, :, :-1]).sum(-1)
    down = 1 - (unit[:, 1:] * unit[:, :-1]).sum(-1)
    assert losses.smoothness_loss(field) == pytest.approx(across.sum() + down.sum(), rel=1e-5)


def test_the_zero_field_is_smooth_and_has_a_gradient():
    value, gradient = jax.value_and_grad(losses.smoothness_loss)(np.zeros((3, 3, 2)))
    assert value == 0 and np.isfinite(gradient).all()


def test_the_artists_field_is_the_least_loss(pairs):
    photo, caricature, artist = pairs.photos[0] / 255, pairs.caricatures[0] / 255, pairs.fields[0]
    right = losses.paper_losses(artist, Pair(photo, caricature, artist))
    idle = losses.paper_losses(0 * artist, Pair(photo, caricature, artist))
    assert right.warp == 0 and right.reconstruction < 0.02
    assert idle.warp == pytest.approx(np.abs(artist).mean())
    normalised = np.abs(photo - caricature) / (0.08460502, 0.07533269, 0.07269038)
    assert idle.reconstruction == pytest.approx(normalised.mean(), rel=1e-4)


def test_losses_refuse_to_broadcast():
    with pytest.raises(InputError, match="one shape"):
        losses.warp_loss(np.zeros((3, 4, 4, 2)), np.zeros((4, 4, 2)))


@pytest.mark.parametrize(
    ("matrix", "folded"),
    [
        ([[-0.9, 0], [0, 0]], False),
        ([[-1.1, 0], [0, 0]], True),
        ([[0, 0], [0, -1.1]], True),
        ([[0, 1.1], [1.1, 0]], True),
        ([[0, 5], [-5, 0]], False),
    ],
)
def test_a_linear_map_folds_where_its_determinant_is_negative(matrix, folded):
    assert count_folds(grid(5, 8) @ np.float32(matrix)) == (4 * 7 if folded else 0)


def test_limited_fields_never_fold():
    sizes = np.logspace(-2, 1, 12)[:, None, None, None]
    fields = rng(1).normal(size=(12, 32, 32, 2)) * sizes
    assert count_folds(3 * fields).all()
    strengths = np.linspace(-1, 3, 17)[:, None, None, None, None]
    assert not count_folds(strengths * limit_stretch(fields)).any()


def test_limiting_changes_only_what_stretches_too_far():
    gentle = np.asarray(resize_field(rng(2).normal(0, 0.02, (3, 3, 2)), (32, 32)))
    spiked = gentle.copy()
    spiked[4, 4] += 0.1
    limited = limit_stretch(np.stack([gentle, spiked]))
    np.testing.assert_allclose(limited[0], gentle, atol=1e-7)
    np.testing.assert_allclose(limited[1, 16:], gentle[16:], atol=1e-3)


def test_a_held_border_stays_zero():
    field = np.pad(rng(3).normal(0, 0.2, (30, 30, 2)), ((1, 1), (1, 1), (0, 0)))
    limited = np.asarray(limit_stretch(field, hold_zeros=True))
    assert limited.any() and not limited[[0, -1]].any() and not limited[:, [0, -1]].any()
