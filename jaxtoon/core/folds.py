"""Finding folds, and making fields that cannot fold.

A field u gives the map p + s u(p) at strength s. Where the symmetric part of I + s grad(u) is
positive definite everywhere, the map is monotone, hence one to one. Inside a cell the gradient of
a bilinear field is a convex mix of its values at the four corners, so checking those is exact.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from jaxtoon.core.fields import check_field

SAFE_STRENGTHS = (-1.0, 3.0)
_MARGIN = 0.95  # the share of the way to a fold that the extreme strengths may go
_AIM = 0.95  # descent aims this far inside that, so that few steps end within it
_STEPS, _MOMENTUM = 60, 0.7
_UP_TO_ONE = (-0.01, 1.0)  # strengths; one just below 0 leaves shrinking all but free


def count_folds(field: ArrayLike) -> Int[Array, "*batch"]:
    """How many cells have a corner where the map's Jacobian determinant is not positive."""
    along_x, along_y = _gradients(check_field(field))
    determinant = (1 + along_x[0]) * (1 + along_y[1]) - along_x[1] * along_y[0]
    return jnp.sum(jnp.any(determinant <= 0, axis=(0, 1)), axis=(-2, -1))


@partial(jax.jit, static_argnames=("hold_zeros", "strengths", "steps"))
def limit_stretch(
    field: ArrayLike,
    *,
    hold_zeros: bool = False,
    strengths: tuple[float, float] = SAFE_STRENGTHS,
    steps: int = _STEPS,
) -> Float[Array, "*batch h w 2"]:
    """A nearby field that does not fold at any strength between the two `strengths`.

    Descent relaxes only the places that stretch too far. One last scaling takes away whatever
    is left, so the guarantee does not rest on convergence. Averages of results keep it.
    With `hold_zeros`, points that do not move stay so.
    """
    field = check_field(field)
    lowest, highest = -_MARGIN / strengths[1], -_MARGIN / strengths[0]
    rate = jnp.full(field.shape, 0.1 * (2 / (max(field.shape[-3:-1]) - 1)) ** 2)
    if hold_zeros:
        rate = jnp.where(jnp.any(field != 0, axis=-1, keepdims=True), rate, 0)

    def excess(field: Array) -> Array:
        least, most = _stretches(field)
        beyond = jnp.minimum(least - _AIM * lowest, 0) + jnp.maximum(most - _AIM * highest, 0)
        return jnp.sum(beyond**2) / 4

    def relax(_: Array | int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        field, velocity = state
        velocity = _MOMENTUM * velocity - rate * jax.grad(excess)(field + _MOMENTUM * velocity)
        return field + velocity, velocity

    relaxed: Array = jax.lax.fori_loop(0, steps, relax, (field, jnp.zeros_like(field)))[0]
    least, most = _stretches(relaxed)
    worst = jnp.max(jnp.maximum(least / lowest, most / highest), axis=(0, 1, -2, -1))
    return relaxed / jnp.maximum(worst, 1)[..., None, None, None]


def unfold(field: ArrayLike, *, steps: int = _STEPS) -> Float[Array, "*batch h w 2"]:
    """A nearby field that does not fold as it stands, or weaker. Its still points stay still."""
    unfolded: Array = limit_stretch(field, hold_zeros=True, strengths=_UP_TO_ONE, steps=steps)
    return unfolded


def _stretches(field: Array) -> tuple[Array, Array]:
    """Both eigenvalues of the gradient's symmetric part, at each corner of each cell."""
    along_x, along_y = _gradients(field)
    mean = (along_x[0] + along_y[1]) / 2
    spread = jnp.sqrt((along_x[0] - along_y[1]) ** 2 + (along_x[1] + along_y[0]) ** 2 + 1e-12) / 2
    return mean - spread, mean + spread


def _gradients(field: Array) -> tuple[Array, Array]:
    """Derivatives along x and y, which broadcast to (component, 2, 2, ..., h - 1, w - 1)."""
    planes = jnp.moveaxis(field, -1, 0)
    height, width = planes.shape[-2:]
    dx = jnp.diff(planes, axis=-1) * ((width - 1) / 2)
    dy = jnp.diff(planes, axis=-2) * ((height - 1) / 2)
    along_x = jnp.stack([dx[..., :-1, :], dx[..., 1:, :]], axis=1)
    along_y = jnp.stack([dy[..., :-1], dy[..., 1:]], axis=1)
    return along_x[:, :, None], along_y[:, None]
