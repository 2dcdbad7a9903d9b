"""Equation 1 of the paper: the field that warps a photo into an artist's caricature."""

from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jaxtoon.core.fields import resize_field
from jaxtoon.core.warping import warp_image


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
    photo: Float[Array, "*batch y x c"], caricature: Float[Array, "*batch y x c"], *, size: int = 32
) -> Float[Array, "*batch size size 2"]:
    """The field that brings each photo nearest to its caricature in L1. Both are in [0, 1]."""
    chex.assert_equal_shape([photo, caricature])
    chex.assert_type([photo, caricature], float)

    def fit(photo: Array, caricature: Array) -> Array:
        field = jnp.zeros((size, size, 2))
        for level in _LEVELS:
            field = _descend(field, _shrunk(photo, level), _shrunk(caricature, level), level)
        return field

    fields: Array = jnp.vectorize(fit, signature="(y,x,c),(y,x,c)->(s,s,2)")(photo, caricature)
    return fields


def _descend(start: Array, photo: Array, caricature: Array, level: Level) -> Array:
    size = len(start)
    optimiser = optax.adam(optax.cosine_decay_schedule(level.rate, level.steps, 0.02), 0.8, 0.95)
    first, last = level.stiffness

    def moved(grids: list[Array]) -> Array:
        return sum((resize_field(grid, (size, size)) for grid in grids), start)

    def loss(grids: list[Array], count: int) -> Array:
        field = moved(grids)
        difference = _soft_l1(warp_image(photo, field) - caricature, level.corner)
        stiffness = first * (last / first) ** (count / level.steps)
        fitted: Array = difference + stiffness * _roughness(field)
        return fitted

    def step(count: int, state: tuple[list[Array], Any]) -> tuple[list[Array], Any]:
        grids, moments = state
        updates, moments = optimiser.update(jax.grad(loss)(grids, count), moments)
        return optax.apply_updates(grids, updates), moments

    grids = [jnp.zeros((size >> halvings, size >> halvings, 2)) for halvings in range(level.grids)]
    return moved(jax.lax.fori_loop(0, level.steps, step, (grids, optimiser.init(grids)))[0])


def _shrunk(image: Array, level: Level) -> Array:
    height, width = (max(side // level.shrink, 2) for side in image.shape[:2])
    shrunk: Array = jax.image.resize(image, (height, width, image.shape[2]), "linear")
    return shrunk


def _roughness(field: Array) -> Array:
    down, across = (jnp.diff(field, axis=axis) * ((len(field) - 1) / 2) for axis in (0, 1))
    return _soft_l1(down, 0.1) + _soft_l1(across, 0.1)


def _soft_l1(values: Array, corner: float) -> Array:
    """The mean absolute value, rounded off within `corner` of zero so that descent can settle."""
    return jnp.mean(jnp.sqrt(values**2 + corner**2))
