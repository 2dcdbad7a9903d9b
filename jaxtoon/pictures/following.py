"""Following one face's mesh from frame to frame, and carrying its field along.

The mesh is read afresh every few frames, so it cannot drift, but its points tremble. Optical flow
does not tremble, but it drifts, and a passing hand drags it away. So the points move with the
flow, and are drawn to the mesh: gently while the two agree, and at once when they do not.
"""

import cmath
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxtoon.core.folds import unfold
from jaxtoon.core.pinning import pin
from jaxtoon.core.warping import warp_image
from jaxtoon.faces import Crop, cut
from jaxtoon.faces.crops import in_crop_units
from jaxtoon.faces.mesh import Mesh, read_mesh, view_around
from jaxtoon.faces.portraits import Portrait
from jaxtoon.media.pixels import Pixels
from jaxtoon.pictures.outlines import Points, points_of
from jaxtoon.pictures.pasting import FEATHERED_SPAN, Field

_VIEW = 128  # pixels, of the crop that the flow sees
_FACE = np.s_[46:102, 42:86]  # its part from brows to chin
_CONTRAST = 40  # grey levels: the deviation that the face is given there
_FLOW_WINDOW = (32, 32)  # OpenCV is twice as fast on a multiple of 8
_FLOW_STRIDE = 4  # the flow is measured at every fourth point, since their windows overlap
_FLOW_SPREAD = 0.03  # of the crop's side: how far a measured point leads the others
_LOST_FLOW = 24  # grey levels: the median error from which the flow has lost the face
_HELD = 0.5  # the score from which the mesh still counts as on the face
_MESH_INTERVAL = 0.06  # seconds between readings of the mesh, while the flow holds the face
_DRAW_TIME = 0.5  # seconds: the time constant with which points are drawn to the mesh
_TOLERANCE = 0.07  # of the crop's side: a point this far from the mesh is put back on it
_STEEPNESS = 3  # of the pull, as a point strays that far
_FACE_REACH = 0.25  # of the crop's side: from a face's middle to its edge
_CARRY_REACHES = (0.15, 0.07, 0.04)


class Followed(NamedTuple):
    """A face's steadied crop and outline points. `mesh` is None while it is not seen.

    For the last `unread` seconds, the mesh has only moved with the flow.
    """

    crop: Crop
    points: Points
    mesh: Mesh | None
    unread: float = 0.0


def start(image: Pixels, portrait: Portrait) -> Followed:
    mesh = portrait.mesh or read_mesh(image, view_around(portrait.crop))
    return Followed(portrait.crop, points_of(mesh), portrait.mesh)


def follow(before: Pixels, after: Pixels, face: Followed, elapsed: float) -> Followed | None:
    """The face in the next frame; None if neither the flow nor the mesh finds it."""
    flow = _flow(before, after, face)
    points = flow(face.points) if flow else face.points
    crop, unread = _moved_with(face.crop, face.points, points), face.unread + elapsed
    mesh = _mesh_moved(face.mesh, flow) if face.mesh and flow else face.mesh
    if not (mesh and flow) or unread > _MESH_INTERVAL:
        view = mesh.view if mesh else view_around(crop)
        mesh, unread = read_mesh(after, view), 0.0
        if mesh.score < _HELD:
            return Followed(crop, points, None) if flow else None
        if not flow or _apart(view, mesh.view) > _TOLERANCE:
            mesh = read_mesh(after, mesh.view)
    aim, gaps = mesh.crop, points_of(mesh) - points
    # Size and roll only ease toward the mesh's: an opening mouth would make the whole warp pulse.
    crop = face.crop._replace(x=crop.x, y=crop.y)
    twist = math.hypot(math.log(aim.side / crop.side), aim.roll - crop.roll)
    astray = max(_apart(crop, aim), twist * _FACE_REACH)
    drawn = points + _pull(abs(gaps) / crop.side, elapsed) * gaps
    return Followed(_towards(crop, aim, float(_pull(astray, elapsed))), drawn, mesh, unread)


def in_crop(face: Followed) -> Field:
    """The points in the units of the face's feathered field."""
    return (in_crop_units(face.points, face.crop) / FEATHERED_SPAN).astype(np.float32)


@jax.jit
def carry(fields: Array, old_points: Array, new_points: Array) -> Array:
    """Feathered fields made for a face whose points have since moved within its crop."""
    motion = pin(jnp.zeros_like(fields[0]), old_points, new_points, reaches=_CARRY_REACHES)
    inner = jnp.pad(motion[1:-1, 1:-1], ((1, 1), (1, 1), (0, 0)))
    carried: Array = warp_image(fields, inner)
    return carried


@jax.jit
def carry_unfolded(field: Array, old_points: Array, new_points: Array) -> Array:
    """Carrying can steepen a field. It is then weakened just enough not to fold."""
    return unfold(carry(field[None], old_points, new_points)[0], steps=0)


def same_place(first: Crop, second: Crop) -> bool:
    """Whether two crops can be of one face."""
    return _apart(first, second) < 0.25 and 0.6 < first.side / second.side < 1 / 0.6


def _pull(gaps: ArrayLike, elapsed: float) -> np.ndarray:
    """The share of each gap, given in sides of the crop, that is closed in one frame."""
    gentle = 1 - math.exp(-elapsed / _DRAW_TIME)
    return np.asarray(np.minimum(gentle + (np.asarray(gaps) / _TOLERANCE) ** _STEEPNESS, 1))


def _apart(first: Crop, second: Crop) -> float:
    return math.dist(first[:2], second[:2]) / min(first.side, second.side)


def _flow(before: Pixels, after: Pixels, face: Followed) -> Callable[[Points], Points] | None:
    """Where any points on the face have gone; None if the flow has lost it."""
    old, new = (_grey_view(frame, face.crop) for frame in (before, after))
    leaders = face.points[::_FLOW_STRIDE]
    starts = ((in_crop_units(leaders, face.crop) + 1) * _VIEW / 2 - 0.5).astype(np.float32)
    flow: Any = cv2.calcOpticalFlowPyrLK(
        old, new, starts, starts.copy(), winSize=_FLOW_WINDOW, maxLevel=2
    )
    moves = (flow[0] - starts) @ (1, 1j) * cmath.rect(face.crop.side / _VIEW, face.crop.roll)
    # Past the frame's edge, the view only repeats that edge, and the flow stays behind.
    found, errors = (flow[1][:, 0] > 0) & _within(after, leaders + moves), flow[2]
    if found.mean() < 0.5 or np.median(errors[found]) > _LOST_FLOW:
        return None

    def moved(points: Points) -> Points:
        gaps = abs(points[:, None] - leaders[found]) / (_FLOW_SPREAD * face.crop.side)
        weights = 1 / (1 + gaps**2) ** 2
        return np.asarray(points + (weights * moves[found]).sum(axis=1) / weights.sum(axis=1))

    return moved


def _within(frame: Pixels, points: Points) -> np.ndarray:
    x, y = points.real, points.imag
    return np.asarray((x >= 0) & (x < frame.shape[1]) & (y >= 0) & (y < frame.shape[0]))


def _mesh_moved(mesh: Mesh, flow: Callable[[Points], Points]) -> Mesh:
    old = mesh.points @ (1, 1j)
    new = flow(old)
    view = _moved_with(mesh.view, old, new)
    radius = mesh.radius * view.side / mesh.view.side
    return mesh._replace(
        points=np.column_stack([new.real, new.imag]), roll=view.roll, radius=radius
    )


def _grey_view(frame: Pixels, crop: Crop) -> Pixels:
    """The face's brightness and contrast are fixed, so that changing light is no motion."""
    grey = cv2.cvtColor(cut(frame, crop, _VIEW, rough=True), cv2.COLOR_RGB2GRAY)
    gain = _CONTRAST / (grey[_FACE].std() + 1)
    return cv2.addWeighted(grey, gain, grey, 0, 128 - gain * grey[_FACE].mean())


def _moved_with(crop: Crop, old: Points, new: Points) -> Crop:
    """The crop after the shift, turn and scaling that best take `old` to `new`."""
    spokes = old - old.mean()
    turn = cmath.rect(new.std() / old.std(), cmath.phase(np.vdot(spokes, new)))
    centre = complex(new.mean() + turn * (complex(crop.x, crop.y) - old.mean()))
    return Crop(centre.real, centre.imag, crop.side * abs(turn), crop.roll + cmath.phase(turn))


def _towards(crop: Crop, aim: Crop, share: float) -> Crop:
    return Crop(*(old + share * (new - old) for old, new in zip(crop, aim, strict=True)))
