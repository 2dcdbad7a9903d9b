"""Resizing a part of a face, or sparing it. `points` are its mesh, in the field's units."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from jaxtoon.core import meshes
from jaxtoon.core.fields import grid
from jaxtoon.core.folds import limit_stretch
from jaxtoon.core.pinning import Field, Points, landing_places, pin
from jaxtoon.core.warping import warp_image


class Piece(NamedTuple):
    """Mesh points that are scaled together about the mean of `anchor`, and what gives way to them.

    The points of `carried` move as the point `by` does. Width gets `widening` of the factor.
    """

    points: tuple[int, ...]
    anchor: tuple[int, ...]
    carried: tuple[int, ...] = ()
    by: int = 0
    widening: float = 1.0


_BROWS = meshes.LEFT_BROW + meshes.RIGHT_BROW
_HAIRLINE = (103, 67, 109, 10, 338, 297, 332, 151)
_CHIN = (150, 149, 176, 148, 152, 377, 400, 378, 379, 199)
_MOUTH = meshes.OUTER_LIPS + meshes.INNER_LIPS
_TEMPLES = (127, 234, 93, 356, 454, 323)
PIECES = {
    "eyes": (Piece(meshes.LEFT_EYE, (33, 133)), Piece(meshes.RIGHT_EYE, (263, 362))),
    "nose": (Piece(meshes.NOSE + meshes.NOSE_RIDGE, (6,), carried=_MOUTH + _CHIN, by=2),),
    "mouth": (Piece(_MOUTH, (0,), carried=_CHIN, by=17),),
    "chin": (Piece(_CHIN, (17,)),),
    "forehead": (Piece(_HAIRLINE, (9,), widening=0.4),),
}
PARTS = (*PIECES, "head")
_FEATURES = [point for part in PIECES.values() for piece in part for point in piece.points]
_PINNED = np.array([*_FEATURES, *_BROWS, *_TEMPLES])
_WEIGHTS = np.where(np.isin(_PINNED, _FEATURES), 1, 0.3).astype(np.float32)
_PIN_REACHES = (0.2, 0.14, 0.1, 0.07, 0.05, *(0.035,) * 7)
_EDGES = {"chin": (18, 182, 406), "forehead": (54, 70, 9, 300, 284)}  # these bound a part too
# A head in its aligned crop: the y of the point that it grows from, and its reach from there.
_HEAD_ANCHOR, _HEAD_UP, _HEAD_DOWN, _HEAD_ASIDE = 0.25, 1.1, 0.45, 0.68
_HEAD_FADE = 1.3  # in those reaches: the ring in which the surroundings make room


def spared(field: Field, points: Points, parts: Collection[str]) -> Field:
    """The field made zero on these parts. It does not fold at any safe strength."""
    if "head" in parts:
        return jnp.zeros_like(field)
    regions = [
        np.array(piece.points + _EDGES.get(part, ())) for part in parts for piece in PIECES[part]
    ]
    kept = np.concatenate(regions)
    places = landing_places(field, points).at[kept].set(points[kept])
    field = _pinned(field, points, places)
    covered = jnp.any(jnp.stack([_nodes_over(points[region], field) for region in regions]), axis=0)
    held: Field = limit_stretch(jnp.where(covered[..., None], 0, field), hold_zeros=True)
    return held


def resizing_field(points: Points, factors: Mapping[str, ArrayLike], size: int) -> Field:
    """The field that scales these parts, the head aside, and holds the others where they are."""
    moves = jnp.zeros_like(points)
    for part in sorted(PIECES.keys() & factors.keys()):
        growth = jnp.asarray(factors[part], jnp.float32) - 1
        for piece in PIECES[part]:
            spokes = points - points[np.array(piece.anchor)].mean(axis=0, keepdims=True)
            grown = growth * spokes * jnp.array([[piece.widening, 1]])
            own, carried = np.array(piece.points), np.array(piece.carried, int)
            moves = moves.at[own].add(grown[own]).at[carried].add(grown[piece.by][None])
    return _pinned(jnp.zeros((size, size, 2)), points, points + moves)


def head_field(factor: ArrayLike, size: int, *, width: float = 1.0) -> Field:
    """The field that scales a whole head, on a square `width` times as wide as its crop."""
    factor = jnp.asarray(factor, jnp.float32)
    away = width * grid(size, size) - jnp.array([[[0, _HEAD_ANCHOR]]])
    x, y = away[..., 0] / _HEAD_ASIDE, away[..., 1]
    y /= jnp.where(y < 0, _HEAD_UP, _HEAD_DOWN)
    outside = jnp.clip((jnp.cbrt(jnp.abs(x) ** 3 + jnp.abs(y) ** 3) - factor) / _HEAD_FADE, 0, 1)
    share = 1 - outside**2 * (3 - 2 * outside)
    return away * share[..., None] * (1 / factor - 1) / width


def head_width(factor: float) -> float:
    """The `width` at which `head_field` is zero all round."""
    return _HEAD_UP * (factor + _HEAD_FADE)


def followed_by(first: Field, second: Field) -> Field:
    """The field that does what these two do, one after the other."""
    combined: Field = second + warp_image(first, second)
    return combined


def _pinned(field: Field, points: Points, places: Points) -> Field:
    weights = jnp.asarray(_WEIGHTS)
    return pin(field, points[_PINNED], places[_PINNED], reaches=_PIN_REACHES, weights=weights)


def _nodes_over(region: Points, field: Field) -> Bool[Array, "h w"]:
    """The nodes that a pixel inside the region's convex hull reads from."""
    height, width, _ = field.shape
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    ways: Float[Array, "2 16"] = jnp.array(np.stack([np.cos(angles), np.sin(angles)]), jnp.float32)
    cell = 0.9 * jnp.array([2 / (width - 1), 2 / (height - 1)])
    limits = jnp.max(region @ ways, axis=0) + cell @ jnp.abs(ways)
    return jnp.all(grid(height, width) @ ways <= limits[None, None], axis=-1)
