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
    stiffness: float  # the weight of roughness, which settles the field where there is no texture


_LEVELS = (
    Level(shrink=8, grids=3, steps=80, rate=8e-3, stiffness=0.05),
    Level(shrink=4, grids=3, steps=200, rate=6e-3, stiffness=0.03),
    Level(shrink=2, grids=1, steps=120, rate=4e-3, stiffness=0.015),
    Level(shrink=1, grids=1, steps=60, rate=2e-3, stiffness=0.004),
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

    def moved(grids: list[Array]) -> Array:
        return sum((resize_field(grid, (size, size)) for grid in grids), start)

    def loss(grids: list[Array]) -> Array:
        field = moved(grids)
        difference = _soft_l1(warp_image(photo, field) - caricature, 3e-3)
        return difference + level.stiffness * _roughness(field)

    def step(_: int, state: tuple[list[Array], Any]) -> tuple[list[Array], Any]:
        grids, moments = state
        updates, moments = optimiser.update(jax.grad(loss)(grids), moments)
        return optax.apply_updates(grids, updates), moments

    grids = [jnp.zeros((size >> halvings, size >> halvings, 2)) for halvings in range(level.grids)]
    return moved(jax.lax.fori_loop(0, level.steps, step, (grids, optimiser.init(grids)))[0])


def _shrunk(image: Array, level: Level) -> Array:
    height, width = (max(side // level.shrink, 2) for side in image.shape[:2])
    return jax.image.resize(image, (height, width, image.shape[2]), "linear")


def _roughness(field: Array) -> Array:
    down, across = (jnp.diff(field, axis=axis) * ((len(field) - 1) / 2) for axis in (0, 1))
    return _soft_l1(down, 0.1) + _soft_l1(across, 0.1)


def _soft_l1(values: Array, corner: float) -> Array:
    """The mean absolute value, rounded off within `corner` of zero so that descent can settle."""
    return jnp.mean(jnp.sqrt(values**2 + corner**2))
