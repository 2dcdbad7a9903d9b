"""The three losses of the AutoToon paper (section 4.3), reduced as its authors reduce them."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtoon.core.fields import resize_field
from jaxtoon.core.warping import warp_image

# The authors' statistics of their photos, for RGB in [0, 1].
PIXEL_MEAN = (0.5072122, 0.4338291, 0.38466746)
PIXEL_SPREAD = (0.08460502, 0.07533269, 0.07269038)


class Losses(NamedTuple):
    reconstruction: Array
    warp: Array
    smoothness: Array


def reconstruction_loss(
    warped: Float[Array, "*batch y x 3"], caricature: Float[Array, "*batch y x 3"]
) -> Float[Array, ""]:
    """Mean L1 distance between images in [0, 1], on the scale of the network's input."""
    chex.assert_equal_shape([warped, caricature])
    return jnp.mean(jnp.abs(warped - caricature) / jnp.array(PIXEL_SPREAD))


def warp_loss(
    field: Float[Array, "*batch h w 2"], artist: Float[Array, "*batch h w 2"]
) -> Float[Array, ""]:
    """Mean L1 distance between fields."""
    chex.assert_equal_shape([field, artist])
    return jnp.mean(jnp.abs(field - artist))


def smoothness_loss(field: Float[Array, "*batch h w 2"]) -> Float[Array, ""]:
    """Equation 2: one less the cosine of neighbouring offsets, summed over field and batch.

    For unit vectors that is half their squared distance, which also makes the zero field smooth.
    """
    unit = field * jax.lax.rsqrt(jnp.sum(field**2, axis=-1, keepdims=True) + 1e-16)
    return (jnp.sum(jnp.diff(unit, axis=-2) ** 2) + jnp.sum(jnp.diff(unit, axis=-3) ** 2)) / 2


def paper_losses(
    field: Float[Array, "*batch h w 2"],
    photo: Float[Array, "*batch y x 3"],
    caricature: Float[Array, "*batch y x 3"],
    artist: Float[Array, "*batch h w 2"],
) -> Losses:
    """The three losses of a predicted field, unweighted."""
    dense = resize_field(field, (photo.shape[-3], photo.shape[-2]))
    return Losses(
        reconstruction_loss(warp_image(photo, dense), caricature),
        warp_loss(field, artist),
        smoothness_loss(dense),
    )
