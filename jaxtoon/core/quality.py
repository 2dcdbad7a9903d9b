"""How like an artist's a set of predicted fields is.

The losses cannot tell: doing nothing scores nearly as well on them as any model. These measures
look at the face box of the 32x32 field. Fields of other sizes are resized to that first.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtoon.core.fields import mirror_field, resize_field
from jaxtoon.errors import InputError

FACE_GRID = (32, 32)
FACE_BOX = (..., slice(6, 28), slice(7, 25), slice(None))


def face_box(field: Float[Array, "*batch h w 2"]) -> Float[Array, "*batch 22 18 2"]:
    """The part of the field that lies on the face: rows 6:28 and columns 7:25 of 32."""
    return resize_field(field, FACE_GRID)[FACE_BOX]


def cosines(a: Float[Array, "n h w 2"], b: Float[Array, "n i j 2"]) -> Float[Array, " n"]:
    """The cosine between each field of `a` and its partner in `b`. A zero field scores 0."""
    if len(a) != len(b):
        raise InputError(f"fields: {len(a)} cannot be paired with {len(b)}")
    return jnp.sum(_directions(a) * _directions(b), axis=-1)


def agreement(fields: Float[Array, "n h w 2"], artist: Float[Array, "n i j 2"]) -> Float[Array, ""]:
    """The mean cosine between each face's predicted field and its artist's."""
    return jnp.mean(cosines(fields, artist))


def specificity(
    fields: Float[Array, "n h w 2"],
    artist: Float[Array, "n i j 2"],
    *,
    groups: Int[Array, " n"] | None = None,
) -> Float[Array, ""]:
    """Agreement, less the mean cosine with the other faces' artist fields.

    One warp for everybody scores 0. With `groups`, numbered from 0, the others are those of a
    face's own group. A face without others is left out; if all are, the answer is NaN.
    """
    ours, theirs = _directions(fields), _directions(artist)
    groups = jnp.zeros(len(ours), int) if groups is None else groups
    totals = jax.ops.segment_sum(theirs, groups, len(ours))[groups]
    peers = jnp.bincount(groups, length=len(ours))[groups] - 1
    others = (totals - theirs) / jnp.maximum(peers, 1)[:, None].astype(theirs.dtype)
    return jnp.mean(jnp.sum(ours * (theirs - others), axis=-1), where=peers > 0)


def sameness(fields: Float[ArrayLike, "n h w 2"]) -> Float[Array, ""]:
    """The mean cosine between different people's fields. One warp for everybody scores 1."""
    directions = _directions(jnp.asarray(fields))
    count = len(directions)
    return (jnp.sum(directions.sum(axis=0) ** 2) - jnp.sum(directions**2)) / (count * (count - 1))


def magnitude(fields: Float[Array, "n h w 2"], artist: Float[Array, "n i j 2"]) -> Float[Array, ""]:
    """The mean length of the predicted offsets over that of the artist's."""
    ours, theirs = (jnp.mean(jnp.linalg.norm(face_box(f), axis=-1)) for f in (fields, artist))
    ratio: Array = ours / theirs
    return ratio


def mean_field(artist: Float[ArrayLike, "n h w 2"]) -> Float[Array, "h w 2"]:
    """One warp for everybody: the mean of the artist's fields and of their mirror images."""
    mean = jnp.mean(artist, axis=0)
    return (mean + mirror_field(mean)) / 2


def _directions(fields: Float[Array, "n h w 2"]) -> Float[Array, "n values"]:
    flat = face_box(fields).reshape(len(fields), -1)
    return flat / jnp.sqrt(jnp.sum(flat**2, axis=-1, keepdims=True) + 1e-20)
