"""Damping what all faces share and what varies in one, so that the personal decides a match."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float


class Whitening(NamedTuple):
    """A mean, and the directions to damp: each row's squared length is the share taken away."""

    mean: Float[Array, " features"]
    directions: Float[Array, "rank features"]


def fit_whitening(
    mean: Float[Array, " features"], covariance: Float[Array, "features features"], *, rank: int
) -> Whitening:
    """Bring the `rank` largest principal components down to the spread of the next one."""
    variances, axes = jnp.linalg.eigh(covariance)
    kept = jnp.sqrt(variances[-rank - 1] / variances[-rank:])
    return Whitening(mean, (axes[:, -rank:] * jnp.sqrt(1 - kept)).T)


def whiten(whitening: Whitening, strips: Float[Array, "n features"]) -> Float[Array, "n features"]:
    centred, directions = strips - whitening.mean, whitening.directions
    common = jnp.matmul(centred, directions.T, precision=lax.Precision.HIGHEST)
    return centred - jnp.matmul(common, directions, precision=lax.Precision.HIGHEST)
