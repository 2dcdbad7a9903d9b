"""How like an artist's a set of predicted fields is.

The losses cannot tell: doing nothing scores nearly as well on them as any model. These measures
look at the face box of the 32x32 field. Fields of other sizes are resized to that first.
"""

import chex
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtoon.core.fields import mirror_field, resize_field


def face_box(field: Float[Array, "*batch h w 2"]) -> Float[Array, "*batch 22 18 2"]:
    """The part of the field that lies on the face: rows 6:28 and columns 7:25 of 32."""
    return resize_field(field, (32, 32))[..., 6:28, 7:25, :]


def cosines(a: Float[Array, "n h w 2"], b: Float[Array, "n i j 2"]) -> Float[Array, " n"]:
    """The cosine between each field of `a` and its partner in `b`. A zero field scores 0."""
    chex.assert_equal_shape_prefix([a, b], 1)
    return jnp.sum(_directions(a) * _directions(b), axis=-1)


def agreement(fields: Float[Array, "n h w 2"], artist: Float[Array, "n i j 2"]) -> Float[Array, ""]:
    """The mean cosine between each face's predicted field and its artist's."""
    return jnp.mean(cosines(fields, artist))


def specificity(
    fields: Float[Array, "n h w 2"], artist: Float[Array, "n i j 2"]
) -> Float[Array, ""]:
    """Agreement, less the mean cosine with the other faces' artist fields.

    One warp for everybody scores 0. It takes two faces or more; one gives NaN.
    """
    theirs = _directions(artist)
    others = (jnp.sum(theirs, axis=0) - theirs) / (len(theirs) - 1)
    return agreement(fields, artist) - jnp.mean(jnp.sum(_directions(fields) * others, axis=-1))


def magnitude(fields: Float[Array, "n h w 2"], artist: Float[Array, "n i j 2"]) -> Float[Array, ""]:
    """The mean length of the predicted offsets over that of the artist's."""
    ours, theirs = (jnp.mean(jnp.linalg.norm(face_box(f), axis=-1)) for f in (fields, artist))
    ratio: Array = ours / theirs
    return ratio


def mean_field(artist: Float[Array, "n h w 2"]) -> Float[Array, "h w 2"]:
    """One warp for everybody: the mean of the artist's fields and of their mirror images."""
    mean = jnp.mean(artist, axis=0)
    return (mean + mirror_field(mean)) / 2


def _directions(fields: Float[Array, "n h w 2"]) -> Float[Array, "n values"]:
    flat = face_box(fields).reshape(len(fields), -1)
    return flat / jnp.sqrt(jnp.sum(flat**2, axis=-1, keepdims=True) + 1e-20)
