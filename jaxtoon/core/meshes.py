"""Face meshes: 468 points, numbered as MediaPipe numbers them.

A *shape* is a mesh without its pose: x to the picture's right, y down and z away from the camera,
centred, and with a root-mean-square radius of 1.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

POINTS = 468

# A *view* is the square around a face that the mesh network reads.
VIEW = 80  # pixels
VIEW_RADII = 4.0  # a view's side, in root-mean-square radii of the face that it is settled on
# Where a face's view lies in an aligned crop that spans -1 to 1: its middle's y, and half its side.
VIEW_DROP, VIEW_REACH = 0.17, 0.69

# Closed outlines. Left and right are the picture's.
OVAL: tuple[int, ...] = (
    10,
    338,
    297,
    332,
    284,
    251,
    389,
    356,
    454,
    323,
    361,
    288,
    397,
    365,
    379,
    378,
    400,
    377,
)
OVAL += (152, 148, 176, 149, 150, 136, 172, 58, 132, 93, 234, 127, 162, 21, 54, 103, 67, 109)
LEFT_EYE = (33, 246, 161, 160, 159, 158, 157, 173, 133, 155, 154, 153, 145, 144, 163, 7)
RIGHT_EYE = (263, 466, 388, 387, 386, 385, 384, 398, 362, 382, 381, 380, 374, 373, 390, 249)
LEFT_BROW = (70, 63, 105, 66, 107, 55, 65, 52, 53, 46)
RIGHT_BROW = (300, 293, 334, 296, 336, 285, 295, 282, 283, 276)
NOSE = (168, 193, 122, 174, 198, 49, 129, 98, 97, 2, 326, 327, 358, 279, 420, 399, 351, 417)
OUTER_LIPS: tuple[int, ...] = (61, 185, 40, 39, 37, 0, 267, 269, 270, 409)
OUTER_LIPS += (291, 375, 321, 405, 314, 17, 84, 181, 91, 146)
INNER_LIPS: tuple[int, ...] = (78, 191, 80, 81, 82, 13, 312, 311, 310, 415)
INNER_LIPS += (308, 324, 318, 402, 317, 14, 87, 178, 88, 95)
NOSE_RIDGE = (6, 197, 5, 4, 1)
CHEEKS = (50, 280, 205, 425, 214, 434, 151, 199)  # with the middles of forehead and chin
OUTLINES = OVAL + LEFT_EYE + RIGHT_EYE + LEFT_BROW + RIGHT_BROW + NOSE + NOSE_RIDGE
OUTLINES += OUTER_LIPS + INNER_LIPS + CHEEKS  # enough points to move a face by
FIVE_POINTS = ((33, 133), (263, 362), (4, 4), (61, 61), (291, 291))  # YuNet's, each a mean of two


def rotation(angles: Float[ArrayLike, "*batch 3"]) -> Float[Array, "*batch 3 3"]:
    """The matrix that turns a shape by yaw, then pitch, then roll, given in that order.

    In radians: yaw looks to the picture's right, pitch looks down, and roll is clockwise.
    """
    angles = jnp.asarray(angles)
    (cy, cp, cr), (sy, sp, sr) = (jnp.moveaxis(f(angles), -1, 0) for f in (jnp.cos, jnp.sin))
    rows = [
        [cr * cy + sr * sp * sy, -sr * cp, sr * sp * cy - cr * sy],
        [sr * cy - cr * sp * sy, cr * cp, -cr * sp * cy - sr * sy],
        [cp * sy, sp, cp * cy],
    ]
    return jnp.stack([jnp.stack(row, axis=-1) for row in rows], axis=-2)


def posed(
    shape: Float[ArrayLike, "*batch points 3"],
    angles: Float[ArrayLike, "*batch 3"],
    scale: Float[ArrayLike, "*batch"],
) -> Float[Array, "*batch points 2"]:
    """A shape as a distant camera sees it."""
    to_picture = rotation(angles)[..., :2, :] * jnp.asarray(scale)[..., None, None]
    return jnp.einsum("...pd,...cd->...pc", shape, to_picture, precision="highest")


def span(
    points: Float[Array, "*batch points d"], *pairs: tuple[int, int]
) -> Float[Array, "*batch"]:
    """The mean distance between these pairs of points."""
    first, second = (points[..., np.array(ends), :] for ends in zip(*pairs, strict=True))
    return jnp.sqrt(jnp.sum((first - second) ** 2, axis=-1) + 1e-12).mean(axis=-1)
