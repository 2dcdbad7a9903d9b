"""The warp against the authors' answer and against SciPy."""

import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy.ndimage import map_coordinates

from jaxtoon import warp_image
from jaxtoon.core.fields import mirror_field


def random_case(image_shape, field_shape, spread=0.3, seed=0):
    random = np.random.default_rng(seed)
    field = random.normal(0, spread, (*field_shape, 2)).astype(np.float32)
    return random.random(image_shape, np.float32), field


def scipy_warp(image, field):
    def read(planes, y, x):
        planes = np.moveaxis(planes.astype(float), -1, 0)
        return np.stack([map_coordinates(p, (y, x), order=1, mode="nearest") for p in planes], -1)

    height, width = image.shape[:2]
    rows, columns = (np.linspace(0, field.shape[i] - 1, image.shape[i]) for i in (0, 1))
    offsets = read(field, *np.meshgrid(rows, columns, indexing="ij"))
    y, x = np.mgrid[:height, :width]
    return read(
        image, y + offsets[..., 1] * (height - 1) / 2, x + offsets[..., 0] * (width - 1) / 2
    )


def test_the_artists_field_gives_the_authors_picture(parity):
    warped = warp_image(parity["image"], parity["artist_field"])
    np.testing.assert_allclose(warped, parity["warped"], atol=0.01)


@pytest.mark.parametrize(
    ("image_shape", "field_shape"),
    [((37, 53, 3), (5, 8)), ((9, 6, 1), (32, 32)), ((12, 12, 4), (12, 12)), ((1, 7, 2), (1, 1))],
)
def test_any_sizes_agree_with_scipy_past_the_border_too(image_shape, field_shape):
    image, field = random_case(image_shape, field_shape)
    np.testing.assert_allclose(warp_image(image, field), scipy_warp(image, field), atol=1e-4)


def test_a_zero_field_or_strength_is_exactly_the_identity():
    image, field = random_case((37, 53, 3), (5, 8))
    np.testing.assert_array_equal(warp_image(image, np.zeros_like(field)), image)
    np.testing.assert_array_equal(warp_image(image, field, 0.0), image)


def test_offsets_are_backward_and_x_comes_first():
    image = np.arange(15, dtype=np.uint8).reshape(3, 5, 1)
    one_pixel_right = np.full((2, 2, 2), (0.5, 0), np.float32)
    np.testing.assert_array_equal(warp_image(image, one_pixel_right), image[:, [1, 2, 3, 4, 4]])


def test_batches_broadcast_and_agree_with_vmap():
    images, fields = random_case((3, 9, 11, 3), (3, 4, 4))
    strengths = np.array([-1, 0.5, 2], np.float32)
    wanted = [scipy_warp(i, f * s) for i, f, s in zip(images, fields, strengths, strict=True)]
    np.testing.assert_allclose(warp_image(images, fields, strengths), wanted, atol=1e-4)
    np.testing.assert_allclose(jax.vmap(warp_image)(images, fields, strengths), wanted, atol=1e-4)
    np.testing.assert_allclose(warp_image(images[2], fields, 2.0)[2], wanted[2], atol=1e-4)


def test_gradients_agree_with_finite_differences():
    image, field = random_case((6, 7, 2), (3, 3), spread=0.01)
    between_pixels = jnp.asarray(field + 0.17)
    arguments = jnp.asarray(image), between_pixels, jnp.float32(1)
    check_grads(warp_image, arguments, order=1, eps=1e-3, atol=2e-2, rtol=2e-2)


def test_the_gradient_at_the_zero_field_is_the_pictures_slope():
    ramp = np.broadcast_to(np.arange(9, dtype=np.float32)[:, None], (5, 9, 1))
    gradient = jax.grad(lambda field: warp_image(ramp, field)[2, 4, 0])(jnp.zeros((1, 1, 2)))
    np.testing.assert_allclose(gradient[0, 0], (4, 0))


def test_warping_and_mirroring_commute():
    image, field = random_case((37, 53, 3), (5, 8))
    mirrored = warp_image(image[:, ::-1], mirror_field(field))
    np.testing.assert_allclose(mirrored, warp_image(image, field)[:, ::-1], atol=1e-4)


@pytest.mark.parametrize(("image", "field"), [((8, 8), (4, 4, 2)), ((8, 8, 3), (2, 4, 4))])
def test_a_flat_image_or_a_channel_first_field_is_refused(image, field):
    with pytest.raises(ValueError, match="has shape"):
        warp_image(np.zeros(image), np.zeros(field))


@jax.numpy_dtype_promotion("standard")  # as users run it: Optax mixes its step count with floats
def test_the_example_learns_through_the_warp():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "warp_layer.py"))
    before, after = example["main"](steps=100)
    assert after < 0.7 * before
