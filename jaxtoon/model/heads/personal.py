"""The shipped model's head: the ensemble gives the artists' style, and the mesh says where it goes.

A caricature enlarges how a face departs from the typical one, once pose and expression are
explained. That departure is added to the style. Then eyes, brows, nose and mouth are put back in
shape, so that the expression stays, and what is typical of a group of people is not enlarged.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtoon.core import meshes, traits
from jaxtoon.core.meshes import VIEW
from jaxtoon.core.pinning import Field, Points, offsets_at, pin
from jaxtoon.model.heads import ensemble
from jaxtoon.model.mesh import MODES, MeshNetwork, Reading, read_aligned
from jaxtoon.model.network import Model

# Gains. Those of eyes, nose and mouth multiply that trait's departure.
_MEAN_GAIN = 0.62  # of the artists' mean warp
_SMILING_MEAN_GAIN = 0.33  # more of it for a smile, since it is mostly a wider grin
_STYLE_GAIN = 0.95  # of what the ensemble adds to that mean for this face
_DEPARTURE_GAIN = 1.4
_EYE_GAIN, _NOSE_GAIN, _MOUTH_GAIN = 0.8, 1.2, 2.0

CIRCUMSTANCES = 5
_USUAL_DEPARTURE = 0.03  # radii; a smaller one is raised toward this, and a larger one lowered
_BIGGER_EYES, _FULLER_MOUTH, _WIDER_MOUTH, _WIDER_SMILE = 0.12, 0.02, 0.08, 0.18
_LEVEL_BROWS = 0.7  # the share of a change in a brow's slant that is undone
_SMILE_LIFTS = (0.02, 0.1)  # radii by which the mouth's corners are raised: no smile, a whole one
_ROUND_MOUTHS = (0.55, 0.8)  # the `roundness` at which a mouth starts to keep its width, and does
_TURNS = (0.35, 1.0)  # radians of yaw: nearly frontal, and nearly a profile
_TURNED_STYLE, _TURNED_DEPARTURE = 0.2, 0.6  # the shares that are left there
_DOUBTFUL = -2  # the mesh's logit at which half of the field is the person's
_UNSEEN_STYLE = 0.4
_REACHES = (0.25, 0.15, 0.1, 0.07, 0.05, 0.035, 0.035, 0.025, 0.025)
# Eyes are hardly a cell of the field high, so their lids are carried with them.
_EYES = (
    (*meshes.LEFT_EYE, 29, 27, 28, 24, 23, 22),
    (*meshes.RIGHT_EYE, 259, 257, 258, 254, 253, 252),
)
_USED = np.unique([*meshes.OUTLINES, *_EYES[0], *_EYES[1]])


def new_constants(key: Array) -> dict[str, Any]:
    """An untrained mesh, which sees no departure."""
    typical = {name: jnp.zeros((MODES, MODES)) for name in ("personal", "guarded")}
    typical["expected"] = jnp.zeros((CIRCUMSTANCES, MODES))
    network = MeshNetwork().init(key, jnp.zeros((1, VIEW, VIEW, 3)))
    return {"faces": {"network": network, "typical": typical}}


def predict(model: Model, face: Float[Array, "y x 3"]) -> Field:
    """Where the mesh sees no face, as on some profiles, there is a gentle style alone."""
    faces, head = model.variables["faces"], model.variables["batch_stats"]["head"]
    style, reading = ensemble.predict(model, face), read_aligned(faces["network"], face)
    field = blend(faces, reading, style, ensemble.with_length(head["mean"], head["length"]))
    seen = jax.nn.sigmoid(reading.logit - _DOUBTFUL)
    return seen * field + (1 - seen) * _UNSEEN_STYLE * style


def circumstances(reading: Reading) -> Float[Array, "*batch 5"]:
    """What changes a mesh but is not the person: pose and expression. The first value is 1."""
    yaw, pitch = reading.angles[..., 0], reading.angles[..., 1]
    known = (jnp.ones_like(yaw), pitch, jnp.minimum(yaw**2, 0.5), *traits.expression(reading.shape))
    return jnp.stack(known, axis=-1)


def departures(faces: dict[str, Any], reading: Reading) -> tuple[Array, Array]:
    """How the shape departs from the typical one; and the same, less what tells groups apart."""
    typical, modes = faces["typical"], faces["network"]["batch_stats"]["modes"]
    own = reading.modes - circumstances(reading) @ typical["expected"]
    whole, guarded = (jnp.tensordot(own @ typical[k], modes, 1) for k in ("personal", "guarded"))
    size = jnp.sqrt(jnp.mean(jnp.sum(whole[:, :2] ** 2, axis=1)) + 1e-8)
    evening = jnp.sqrt(_USUAL_DEPARTURE / size)
    return evening * whole, evening * guarded


def blend(faces: dict[str, Any], reading: Reading, style: Field, mean: Field) -> Field:
    """The style's field, bent so that it exaggerates this face."""
    points, shape = reading.points, reading.shape
    turned = _ramp(jnp.abs(reading.angles[0]), _TURNS)
    frontal, sure = (1 - turned * (1 - left) for left in (_TURNED_STYLE, _TURNED_DEPARTURE))
    whole, guarded = (sure * each for each in departures(faces, reading))
    smile = _ramp(traits.expression(shape)[1], _SMILE_LIFTS)
    field = (_MEAN_GAIN + _SMILING_MEAN_GAIN * smile) * mean + _STYLE_GAIN * (style - mean)
    field *= frontal
    moves = meshes.posed(_DEPARTURE_GAIN * whole, reading.angles, reading.scale)
    moves -= offsets_at(field, points - offsets_at(field, points))

    def growth(departure: Array, trait: str) -> Array:
        before, after = (meshes.span(s, *traits.TRAITS[trait]) for s in (shape, shape + departure))
        return after / before - 1

    eyes = _BIGGER_EYES + _EYE_GAIN * growth(guarded, "eye width")
    nose = _NOSE_GAIN * growth(guarded, "nose width")
    mouth = _MOUTH_GAIN * growth((2 * whole + guarded) / 3, "mouth width")
    mouth += frontal * (_WIDER_MOUTH + _WIDER_SMILE * smile)
    mouth *= 1 - _ramp(traits.roundness(shape), _ROUND_MOUTHS)
    moves = _in_shape(points, moves, eyes=eyes, nose=nose, mouth=mouth)
    return pin(field, points[_USED], (points + moves)[_USED], reaches=_REACHES)


def _in_shape(points: Points, moves: Points, *, eyes: Array, nose: Array, mouth: Array) -> Points:
    """The moves, with each feature carried as a whole and grown by just these shares."""

    def carried(part: tuple[int, ...], growth: Any, undone: tuple[float, float]) -> Points:
        inside = np.isin(np.arange(meshes.POINTS), part).astype(np.float32)[:, None]
        centre, drift = (
            jnp.sum(inside * each, 0, keepdims=True) / len(part) for each in (points, moves)
        )
        wanted = drift + jnp.stack([jnp.asarray(share) for share in growth])[None] * (
            points - centre
        )
        return jnp.array([undone], jnp.float32) * inside * (wanted - moves)

    changes = [
        *(carried(eye, (eyes, eyes), (1, 1)) for eye in _EYES),
        *(carried(b, (0.0, 0.0), (0, _LEVEL_BROWS)) for b in (meshes.LEFT_BROW, meshes.RIGHT_BROW)),
        carried(meshes.NOSE + meshes.NOSE_RIDGE, (nose, 0.0), (1, 0)),
        carried(meshes.OUTER_LIPS + meshes.INNER_LIPS, (mouth, _FULLER_MOUTH), (1, 1)),
    ]
    return sum(changes, moves)


def _ramp(value: Array, ends: tuple[float, float]) -> Array:
    """From 0 at the first end to 1 at the second."""
    return jnp.clip((value - ends[0]) / (ends[1] - ends[0]), 0, 1)
