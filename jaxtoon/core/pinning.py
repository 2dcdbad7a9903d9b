"""Fields at scattered points: reading them there, and bending them to go through given offsets.

Points are x then y, with the image spanning -1 to 1, as in `jaxtoon.core.fields`.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Points = Float[Array, "n 2"]
Field = Float[Array, "h w 2"]

_SOLITUDE = 0.2  # a pin's pull fades where the nearness of all pins sums to less than this


def offsets_at(field: Field, points: Points) -> Points:
    """The field read bilinearly."""
    height, width, _ = field.shape
    down, across = _distances(field, jnp.clip(points, -1, 1))
    rows, columns = (
        jax.nn.relu(1 - jnp.abs(gap) * ((size - 1) / 2))
        for gap, size in ((down, height), (across, width))
    )
    return jnp.einsum("nh,hwc,nw->nc", rows, field, columns, precision="highest")


def landing_places(field: Field, points: Points, *, steps: int = 12) -> Points:
    """Where points of the photo appear once it is warped by a field that does not fold."""

    def refine(_: Array | int, places: Points) -> Points:
        return places + 0.7 * (points - offsets_at(field, places) - places)

    places: Points = jax.lax.fori_loop(0, steps, refine, points)
    return places


def pin(
    field: Field,
    points: Points,
    places: Points,
    *,
    reaches: tuple[float, ...],
    weights: Float[Array, " n"] | None = None,
) -> Field:
    """The field, changed smoothly so that it shows each of `points` at its place.

    This is Barnes's interpolation: each pass spreads what is still wrong at the pins by a
    Gaussian, whose deviations are `reaches`. The first sets how far the change extends.
    """
    down, across = _distances(field, places)
    weights = jnp.ones(len(points)) if weights is None else weights

    def correct(field: Field, reach: Array) -> tuple[Field, None]:
        rows, columns = (jnp.exp(-((gap / reach) ** 2) / 2) for gap in (down, across))
        errors = jnp.hstack(
            [points - places - offsets_at(field, places), jnp.ones_like(down[:, :1])]
        )
        sums = jnp.einsum("nh,nc,nw->hwc", rows, errors * weights[:, None], columns)
        return field + sums[..., :2] / (sums[..., 2:] + _SOLITUDE), None

    return jax.lax.scan(correct, field, jnp.array(reaches))[0]


def _distances(field: Field, points: Points) -> tuple[Float[Array, "n h"], Float[Array, "n w"]]:
    """From each point to each row of the field, and to each column."""
    height, width, _ = field.shape
    rows, columns = jnp.linspace(-1, 1, height)[None], jnp.linspace(-1, 1, width)[None]
    return points[:, 1:] - rows, points[:, :1] - columns
