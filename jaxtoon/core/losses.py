"""The three losses of the AutoToon paper (section 4.3), reduced as its authors reduce them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxtoon.core.fields import check_field, resize_field
from jaxtoon.core.pairs import Pair, as_floats
from jaxtoon.core.warping import warp_image
from jaxtoon.errors import InputError

# The authors' statistics of their photos, for RGB in [0, 1].
PIXEL_MEAN = (0.5072122, 0.4338291, 0.38466746)
PIXEL_SPREAD = (0.08460502, 0.07533269, 0.07269038)


class Losses(NamedTuple):
    reconstruction: Array
    warp: Array
    smoothness: Array


class LossWeights(NamedTuple):
    """The three lambdas of equation 3. The defaults are the paper's, and 0 drops a loss."""

    reconstruction: float = 1.0
    warp: float = 0.7
    smoothness: float = 1e-6


PAPER_WEIGHTS = LossWeights()


def reconstruction_loss(warped: ArrayLike, caricature: ArrayLike) -> Float[Array, ""]:
    """Mean L1 distance between RGB images, on the scale of the network's input.

    Both are `(..., height, width, 3)`, as floats in [0, 1] or as uint8.
    """
    difference = _difference(as_floats(warped), as_floats(caricature), "images")
    return jnp.mean(jnp.abs(difference) / jnp.array(PIXEL_SPREAD))


def warp_loss(field: ArrayLike, artist: ArrayLike) -> Float[Array, ""]:
    """Mean L1 distance between fields, both `(..., h, w, 2)`."""
    return jnp.mean(jnp.abs(_difference(check_field(field), check_field(artist), "fields")))


def smoothness_loss(field: ArrayLike) -> Float[Array, ""]:
    """Equation 2: one less the cosine of neighbouring offsets, summed over field and batch.

    For unit vectors that is half their squared distance, which also makes the zero field smooth.
    """
    field = check_field(field)
    unit = field * jax.lax.rsqrt(jnp.sum(field**2, axis=-1, keepdims=True) + 1e-16)
    return (jnp.sum(jnp.diff(unit, axis=-2) ** 2) + jnp.sum(jnp.diff(unit, axis=-3) ** 2)) / 2


def total_loss(losses: Losses, *, weights: LossWeights = PAPER_WEIGHTS) -> Float[Array, ""]:
    """Equation 3: the weighted sum of the three losses."""
    terms = (weight * loss for weight, loss in zip(weights, losses, strict=True) if weight)
    return sum(terms, jnp.zeros(()))


def paper_losses(field: ArrayLike, pair: Pair) -> Losses:
    """The three losses, unweighted, of the fields predicted for a `Pair` or a batch of them."""
    photo = as_floats(pair.photo)
    dense = resize_field(field, (photo.shape[-3], photo.shape[-2]))
    warp = warp_loss(field, pair.field)
    reconstruction = reconstruction_loss(warp_image(photo, dense), pair.caricature)
    return Losses(reconstruction, warp, smoothness_loss(dense))


def weighted_losses(field: ArrayLike, pair: Pair, *, weights: LossWeights) -> dict[str, Array]:
    """Those of the paper's losses that have a weight, by name, and their total as `loss`."""
    losses = paper_losses(field, pair)
    used = {name: loss for name, loss in losses._asdict().items() if getattr(weights, name)}
    return used | {"loss": total_loss(losses, weights=weights)}


def _difference(a: Array, b: Array, kind: str) -> Array:
    if a.shape != b.shape:
        raise InputError(f"a loss takes {kind} of one shape, not {a.shape} and {b.shape}")
    return a.astype(jnp.float32) - b.astype(jnp.float32)
