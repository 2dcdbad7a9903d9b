"""The parts network's lesson: each face must pick its own pair out of a batch."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, UInt8

from cyclo.core.features import face_maps
from cyclo.core.refilming import crop_places, refilm, scenes_from, smooth_noise
from cyclo.heads.descriptor import PartsNetwork
from cyclo.heads.locators import FACE
from cyclo.training.faces import Faces
from cyclo.training.loop import Lesson

_PHOTOS, _PEOPLE = 64, 16  # pairs in a batch
_TEMPERATURE = 0.1
_FRONTAL = 12  # degrees within which a view may be mirrored
_POSE_REACH = 12  # degrees; the spread of a batch's poses
_MISS = (0.025, 0.018, 0.035, 0.05)  # spread of a settled crop: offsets, log scale, roll
_OTHER_SHAPE = 0.022  # face heights by which a made-up relative's features lie elsewhere


def pairing_lesson(faces: Faces) -> Lesson:
    return Lesson(PartsNetwork(), lambda step: draw_pairs(faces, step), pairing_loss)


def pairing_loss(parts: Float[Array, "views parts values"], _yaws: object) -> Float[Array, ""]:
    """InfoNCE between even and odd views, for each part alone: together they find it too easy."""
    logits = jnp.einsum("ipv,jpv->pij", parts[0::2], parts[1::2]) / _TEMPERATURE
    chances = jax.nn.log_softmax(logits, axis=1) + jax.nn.log_softmax(logits, axis=2)
    return -jnp.mean(jnp.diagonal(chances, axis1=1, axis2=2)) / 2


def draw_pairs(faces: Faces, seed: int) -> tuple[Array, Array]:
    """The maps of pairs of views, pair after pair, and their yaws. Those of photos come first.

    A photo is paired with itself, and a person's view with another of theirs. All are near one
    pose, so that pose tells nobody apart.
    """
    random = np.random.default_rng(seed)
    pose = 90 * random.random() ** 1.5
    liking = random.gumbel(size=len(faces.yaws)) - 0.5 * ((faces.yaws - pose) / _POSE_REACH) ** 2
    order = np.argsort(-liking)
    owners = faces.owners[order]
    pairs = [[index, index] for index in order[owners < 0][:_PHOTOS]]
    for person in random.permutation(np.unique(owners[owners >= 0]))[:_PEOPLE]:
        pairs.append(np.resize(order[owners == person], 2).tolist())
    views, yaws = faces.views[pairs], faces.yaws[pairs]
    mirrored = (yaws < _FRONTAL) & (random.random(yaws.shape) < 0.5)
    views[mirrored] = views[mirrored][:, :, ::-1]
    maps, yaws = _refilmed_maps(jax.random.key(seed), views, np.where(mirrored, -yaws, yaws))
    return maps, yaws


@jax.jit
def _refilmed_maps(
    key: Array, pairs: UInt8[Array, "n 2 side side 2"], yaws: Float[Array, "n 2"]
) -> tuple[Array, Array]:
    """Both views of a pair are reshaped alike, which makes a new person, and then filmed apart."""
    shape_key, miss_key, film_key = jax.random.split(key, 3)
    views = pairs.reshape(-1, *pairs.shape[2:])
    misses = jax.random.normal(miss_key, (len(views), 4)) * jnp.array([_MISS])
    places = jax.vmap(lambda miss: crop_places(FACE, 1.0, miss))(misses)
    shapes = smooth_noise(shape_key, (len(pairs), 2, FACE, FACE), knots=4)
    places += _OTHER_SHAPE * shapes.repeat(2, axis=0)
    scenes = scenes_from(views, FACE)
    keys = jax.random.split(film_key, len(views))
    filmed, new_yaws = jax.vmap(refilm)(keys, views, scenes, places, yaws.ravel())
    return face_maps(filmed), new_yaws
