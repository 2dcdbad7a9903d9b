"""Traits of a face, and whether a warp enlarges those that are the person's own.

A trait is the log of a distance between mesh points, over the mesh's root-mean-square radius.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtoon.core.meshes import span

SHAPE_TRAITS = {
    "face width": ((234, 454),),
    "jaw width": ((172, 397),),
    "chin width": ((149, 378),),
    "chin length": ((17, 152),),
    "nose length": ((168, 2),),
    "mouth width": ((61, 291),),
    "nose to lip": ((2, 0),),
    "eye width": ((33, 133), (263, 362)),
    "eye gap": ((133, 362),),
    "brow height": ((105, 159), (334, 386)),
    "forehead": ((10, 9),),
}
# Enlarging what is typical of a group in these would draw a stereotype.
GUARDED_TRAITS = {
    "lips": ((0, 13), (14, 17)),
    "nose width": ((129, 358),),
    "eye opening": ((159, 145), (386, 374)),
}
TRAITS = SHAPE_TRAITS | GUARDED_TRAITS
_MOUTH_CORNERS, _LIP_GAP, _LIP_EDGES = (61, 291), (13, 14), (0, 17)


def traits(points: Float[Array, "*batch points 2"]) -> dict[str, Float[Array, "*batch"]]:
    radius = jnp.sqrt(points.var(axis=-2).sum(axis=-1))
    return {name: jnp.log(span(points, *pairs) / radius) for name, pairs in TRAITS.items()}


def expression(shape: Float[Array, "*batch points 3"]) -> tuple[Array, Array]:
    """How far the mouth is open, and how far its corners are raised, in radii."""
    middle, corners = (shape[..., a, 1] + shape[..., b, 1] for a, b in (_LIP_GAP, _MOUTH_CORNERS))
    return span(shape, _LIP_GAP), (middle - corners) / 2


def roundness(shape: Float[Array, "*batch points 3"]) -> Float[Array, "*batch"]:
    """The mouth's height over its width: about 0.35 at rest, and 0.8 in an "oo"."""
    return span(shape, _LIP_EDGES) / span(shape, _MOUTH_CORNERS)
