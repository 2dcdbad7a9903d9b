"""The tests themselves catch a wrong shape, a silent promotion and a warning."""

import warnings

import jax.numpy as jnp
import numpy as np
import pytest
from jaxtyping import TypeCheckError

from jaxtoon.core.warping import sample


def test_shape_annotations_are_enforced():
    image, points = jnp.zeros((4, 4, 3)), np.zeros(2, np.float32)
    assert sample(image, points, points).shape == (2, 3)
    for x in (points[:1], np.zeros(2, int)):
        with pytest.raises(TypeCheckError):
            sample(image, x, points)


def test_dtypes_are_not_promoted_silently():
    with pytest.raises(ValueError, match="promotion"):
        jnp.zeros(1, jnp.int32) + jnp.zeros(1, jnp.float32)


def test_a_warning_is_an_error():
    with pytest.raises(UserWarning):
        warnings.warn("anything", stacklevel=1)
