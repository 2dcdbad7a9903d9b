"""A face's 468 points, its pose, and whether it is a face at all."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtoon.core.meshes import FIVE_POINTS, VIEW, VIEW_DROP, VIEW_RADII, VIEW_REACH, rotation
from jaxtoon.faces.boxes import Face
from jaxtoon.faces.crops import Crop, cut
from jaxtoon.io.mesh import shipped_mesh
from jaxtoon.io.programs import Program
from jaxtoon.media.pixels import Pixels

SURE = 0.9  # the score from which a settled mesh is taken to lie on a face
_SURE_ASKEW, _UPRIGHT = 0.9995, math.radians(60)  # faces are seldom rolled further than this
_HOPELESS = 0.02  # the score below which a rough view is not looked at again
_MOST_PASSES = 4
_SETTLED = 0.06  # a pass that moves the view by less than this share of its side is the last
_VIEW_PER_BOX = 1.15  # a view's side over that of a detector's box
_EYE_RISE = 0.3  # of the eyes above the middle of a view, in half sides
_HAIRLINE = 0.08  # how far a face's box reaches above its mesh, in heights of the mesh


class Mesh(NamedTuple):
    """`points` are in pixels of the picture, numbered as in `jaxtoon.core.meshes`.

    In radians, `yaw` looks to the picture's right, `pitch` down, and `roll` is clockwise. `radius`
    is the face's size in pixels, whatever its pose. `score` is the chance that this is a face.
    """

    points: Float[np.ndarray, "468 2"]
    yaw: float
    pitch: float
    roll: float
    radius: float
    score: float

    @property
    def view(self) -> Crop:
        """The square in which the network sees this face best."""
        x, y = self.points.mean(axis=0).tolist()
        return Crop(x, y, VIEW_RADII * self.radius, self.roll)

    @property
    def crop(self) -> Crop:
        """The square that shows this face as the caricature network saw faces in training."""
        view = self.view
        return _lowered(view._replace(side=view.side / VIEW_REACH), -VIEW_DROP)

    @property
    def face(self) -> Face:
        """As a detector would give it. The box is that of the upright face."""
        turn = np.exp(1j * self.roll)
        upright = self.points @ (1, 1j) / turn
        left, right, top, bottom = (f(p) for p in (upright.real, upright.imag) for f in (min, max))
        top -= _HAIRLINE * (bottom - top)
        corner = (
            complex(left + right, top + bottom) / 2 * turn - complex(right - left, bottom - top) / 2
        )
        box = (corner.real + 0.5, corner.imag + 0.5, right - left, bottom - top)
        five = self.points[np.array(FIVE_POINTS)].mean(axis=1)
        return Face(tuple(np.array(box).tolist()), self.score, five)


def read_mesh(image: Pixels, view: Crop) -> Mesh:
    """One pass of the network over a square of an RGB picture, such as the last `Mesh.view`."""
    points, values = jax.device_get(_read(shipped_mesh()["network"], cut(image, view, VIEW)))
    yaw, pitch, roll, scale, score = values.tolist()
    placed = points @ (1, 1j) * np.exp(1j * view.roll) * view.side / 2 + complex(view.x, view.y)
    points = np.stack([placed.real, placed.imag], axis=1)
    return Mesh(points, yaw, pitch, view.roll + roll, scale * view.side / 2, score)


def find_mesh(image: Pixels, view: Crop) -> Mesh | None:
    """The mesh of the face that is roughly in `view`, or None if there is none.

    A face that is upside down can pass for an upright one with the same eyes, so both are tried.
    """
    mesh = _settle(image, view)
    if mesh is None:
        return None
    other = _settle(image, upside_down(mesh.view))
    return other if other and other.score > mesh.score else mesh


def usual_face(yaw: float = 0, pitch: float = 0, roll: float = 0) -> Float[np.ndarray, "468 3"]:
    """The mean shape, turned as a `Mesh` is. Its radius is 1."""
    shape = np.asarray(shipped_mesh()["network"]["batch_stats"]["mean_shape"])
    return np.asarray(shape @ np.asarray(_rotation(np.array([yaw, pitch, roll], np.float32))).T)


def view_of(face: Face, roll: float = 0.0) -> Crop:
    """A rough view for `find_mesh`, from a detector's box."""
    return Crop(*face.centre, _VIEW_PER_BOX * face.size, roll)


def view_around(crop: Crop) -> Crop:
    """The view of the face that an aligned crop shows."""
    return _lowered(crop, VIEW_DROP)._replace(side=crop.side * VIEW_REACH)


def upside_down(view: Crop) -> Crop:
    """The view turned half way round about the eyes."""
    return _lowered(view, -2 * _EYE_RISE)._replace(
        roll=math.remainder(view.roll + math.pi, math.tau)
    )


def _settle(image: Pixels, view: Crop) -> Mesh | None:
    """Move the view onto the face, pass by pass."""
    for _ in range(_MOST_PASSES):
        mesh = read_mesh(image, view)
        if mesh.score < _HOPELESS:
            return None
        before, view = view, mesh.view
        moves = (math.dist(before[:2], view[:2]), abs(view.side - before.side))
        if max(max(moves) / view.side, abs(view.roll - before.roll) / 2) < _SETTLED:
            upright = math.cos(mesh.roll) > math.cos(_UPRIGHT)
            return mesh if mesh.score > (SURE if upright else _SURE_ASKEW) else None
    return None


def _lowered(crop: Crop, halves: float) -> Crop:
    """The crop moved toward the chin, by a number of half sides."""
    drop = halves * crop.side / 2
    return crop._replace(
        x=crop.x - drop * math.sin(crop.roll), y=crop.y + drop * math.cos(crop.roll)
    )


@Program
def _read(variables: dict[str, Any], view: Array) -> tuple[Array, Array]:
    from jaxtoon.model.mesh import MeshNetwork  # loads Flax, which a kept trace does without

    seen: Any = MeshNetwork().apply(variables, view[None].astype(jnp.float32) / 255, mirror=True)
    return seen.points[0], jnp.hstack([seen.angles[0], seen.scale, jax.nn.sigmoid(seen.logit)])


_rotation = jax.jit(rotation)
