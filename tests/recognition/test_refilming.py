"""What the descriptor is made of, and what it learns from."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from cyclo.core.gabor import gabor_maps
from cyclo.core.refilming import FARTHEST, NEAREST
from cyclo.training.pairing import ROOMS
from cyclo.training.projection import discriminants
from cyclo.training.relief import relief
from jaxtoon.faces.mesh import usual_face

maps = jax.jit(gabor_maps)


@pytest.mark.parametrize("direction", [0, 3, 4])
def test_stripes_give_most_energy_in_their_own_direction(direction):
    y, x = np.indices((64, 64))
    along = x * np.cos(np.pi * direction / 8) + y * np.sin(np.pi * direction / 8)
    stripes = np.float32(128 + 50 * np.sin(2 * np.pi * 0.18 * along))
    assert (np.asarray(maps(stripes[None]))[0, 1].argmax(axis=0) == direction).all()


def test_exposure_leaves_the_energies_alone():
    face = 255 * jax.random.uniform(jax.random.key(0), (1, 64, 64))
    np.testing.assert_allclose(maps(face / 4), maps(face), atol=5e-3)
    assert jnp.isfinite(maps(0 * face)).all()


def test_the_relief_of_the_usual_face_is_highest_at_its_nose():
    x, y, depth = (0.272 * usual_face()).T
    picture = relief(np.column_stack([80 + 64 * x, 80 + 64 * y, -depth]), 160)
    row, column = np.argwhere(picture == picture.max()).mean(axis=0)
    assert (column, row) == pytest.approx((80 + 64 * x[4], 80 + 64 * y[4]), abs=2)
    top = FARTHEST + (NEAREST - FARTHEST) * float(picture.max()) / 255
    assert top == pytest.approx(-depth.min(), abs=0.02) and picture[0, 0] == 0


def test_discriminants_follow_the_person_and_not_the_room():
    random, pairs = np.random.default_rng(0), 2 * ROOMS
    people = random.normal(size=(40, pairs)).repeat(2, axis=1)
    rooms = np.tile(random.normal(size=(40, ROOMS)), 4)
    views = np.stack([people, rooms, random.normal(size=people.shape)], axis=-1)
    (best,) = discriminants(views, 1).T
    assert abs(np.corrcoef((views @ best).ravel(), people.ravel())[0, 1]) > 0.99
