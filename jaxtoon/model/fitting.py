"""Equation 1 of the paper: the field that warps a photo into an artist's caricature."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, Float

from jaxtoon.core.fields import resize_field
from jaxtoon.core.warping import warp_image
from jaxtoon.errors import InputError

_ROUGHNESS_CORNER = 0.1
_SMALLEST_SIZE = 4  # the coarsest grid, a quarter as fine, needs a point


class Level(NamedTuple):
    """One stage of the descent from coarse to fine."""

    shrink: int  # how many times smaller the pictures are
    grids: int  # how many grids, each half as fine as the last, move the field together
    steps: int
    rate: float
    stiffness: tuple[float, float]  # the weight of roughness at the first step and at the last
    corner: float  # differences below this count as squares, so that large ones pull harder


# A stiff field carries a thin neck along as a whole. A slack one tears it and then stays torn.
_LEVELS = (
    Level(shrink=16, grids=3, steps=200, rate=0.03, stiffness=(0.25, 0.25), corner=0.1),
    Level(shrink=8, grids=3, steps=300, rate=0.03, stiffness=(0.25, 0.12), corner=0.1),
    Level(shrink=4, grids=3, steps=400, rate=0.02, stiffness=(0.12, 0.018), corner=0.01),
    Level(shrink=2, grids=2, steps=150, rate=0.006, stiffness=(0.03, 0.009), corner=0.003),
    Level(shrink=1, grids=1, steps=60, rate=0.002, stiffness=(0.006, 0.002), corner=0.003),
)


@partial(jax.jit, static_argnames="size")
def fit_field(
    photo: ArrayLike, caricature: ArrayLike, *, size: int = 32
) -> Float[Array, "*batch size size 2"]:
    """The field that brings each photo nearest to its caricature in L1.

    Both are `(..., height, width, channels)` floats in [0, 1], in the same frame.
    """
    if size < _SMALLEST_SIZE:
        raise InputError(f"size: must be {_SMALLEST_SIZE} or more, not {size}")
    photo, caricature = jnp.asarray(photo), jnp.asarray(caricature)
    floats = all(jnp.issubdtype(image.dtype, jnp.floating) for image in (photo, caricature))
    if photo.shape != caricature.shape or photo.ndim < 3 or not floats:
        raise InputError(
            "a photo and its caricature are floats of one shape, (..., height, width, channels), "
            f"not {photo.dtype} {photo.shape} and {caricature.dtype} {caricature.shape}"
        )
    photo, caricature = photo.astype(jnp.float32), caricature.astype(jnp.float32)

    def fit(photo: Array, caricature: Array) -> Array:
        field = jnp.zeros((size, size, 2))
        for level in _LEVELS:
            field = _descend(field, _shrunk(photo, level), _shrunk(caricature, level), level)
        return field

    fields: Array = jnp.vectorize(fit, signature="(y,x,c),(y,x,c)->(s,s,2)")(photo, caricature)
    return fields


def fitting_loss(field: Array, photo: Array, caricature: Array, *, corner: float = 0) -> Array:
    """Equation 1: the L1 distance from the warped photo to the caricature, rounded by `corner`."""
    return _soft_l1(warp_image(photo, field) - caricature, corner)


def _descend(start: Array, photo: Array, caricature: Array, level: Level) -> Array:
    size = len(start)
    rate = optax.cosine_decay_schedule(level.rate, level.steps, alpha=0.02)
    optimiser = optax.adam(rate, b1=0.8, b2=0.95)
    first, last = level.stiffness

    def moved(grids: list[Array]) -> Array:
        return sum((resize_field(grid, (size, size)) for grid in grids), start)

    def loss(grids: list[Array], count: int) -> Array:
        field = moved(grids)
        difference = fitting_loss(field, photo, caricature, corner=level.corner)
        stiffness = first * (last / first) ** (jnp.float32(count) / level.steps)
        fitted: Array = difference + stiffness * _roughness(field)
        return fitted

    def step(count: int, state: tuple[list[Array], Any]) -> tuple[list[Array], Any]:
        grids, moments = state
        gradient = jax.grad(loss)(grids, count)
        with jax.numpy_dtype_promotion("standard"):  # Optax mixes its step count with floats
            updates, moments = optimiser.update(gradient, moments)
        return optax.apply_updates(grids, updates), moments

    grids = [jnp.zeros((size >> halvings, size >> halvings, 2)) for halvings in range(level.grids)]
    return moved(jax.lax.fori_loop(0, level.steps, step, (grids, optimiser.init(grids)))[0])


def _shrunk(image: Array, level: Level) -> Array:
    height, width = (max(side // level.shrink, 2) for side in image.shape[:2])
    shrunk: Array = jax.image.resize(image, (height, width, image.shape[2]), "linear")
    return shrunk


def _roughness(field: Array) -> Array:
    down, across = (jnp.diff(field, axis=axis) * ((len(field) - 1) / 2) for axis in (0, 1))
    return _soft_l1(down, _ROUGHNESS_CORNER) + _soft_l1(across, _ROUGHNESS_CORNER)


def _soft_l1(values: Array, corner: float) -> Array:
    """The mean absolute value, rounded off within `corner` of zero so that descent can settle."""
    return jnp.mean(jnp.sqrt(values**2 + corner**2))
