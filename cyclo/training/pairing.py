"""Pairs of views of one person, filmed anew in two made-up rooms."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, UInt8

from cyclo.core.refilming import crop_places, refilm, scenes_from, smooth_noise
from cyclo.heads.descriptor import face_features
from cyclo.heads.locators import FACE
from cyclo.training.faces import Faces

_PHOTOS, _PEOPLE = 59, 16  # pairs in a batch; together a multiple of `ROOMS`
ROOMS = 15  # ways of filming, which the views of a batch take in turn
_FRONTAL = 12  # degrees within which a view may be mirrored
_POSE_REACH = 12  # degrees; the spread of a batch's poses
# The spread of a settled crop, from the front and from the side: offsets, log scale and roll.
_MISSES = ((0.03, 0.025, 0.05, 0.06), (0.06, 0.035, 0.065, 0.15))
_OTHER_SHAPE = 0.015  # face heights by which a made-up relative's features lie elsewhere


def draw_pairs(faces: Faces, seed: int) -> tuple[Array, Array]:
    """The features of pairs of views, pair after pair, and their yaws.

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
    chosen = np.resize(pairs, (_PHOTOS + _PEOPLE, 2))
    views, yaws = faces.views[chosen], faces.yaws[chosen]
    mirrored = (yaws < _FRONTAL) & (random.random(yaws.shape) < 0.5)
    views[mirrored] = views[mirrored][:, :, ::-1]
    yaws = np.where(mirrored, -yaws, yaws)
    features, new_yaws = _refilmed_features(jax.random.key(seed), views, yaws)
    return features, new_yaws


@jax.jit
def _refilmed_features(
    key: Array, pairs: UInt8[Array, "n 2 side side 3"], yaws: Float[Array, "n 2"]
) -> tuple[Array, Array]:
    """Both views of a pair are reshaped alike, which makes a new person, and then filmed apart."""
    shape_key, miss_key, film_key = jax.random.split(key, 3)
    views = pairs.reshape(-1, *pairs.shape[2:])
    front, side = jnp.array(_MISSES)[:, None]
    spreads = front + (side - front) * jnp.abs(jnp.sin(jnp.radians(yaws.reshape(-1, 1))))
    misses = jax.random.normal(miss_key, spreads.shape) * spreads
    places = jax.vmap(lambda miss: crop_places(FACE, 1.0, miss))(misses)
    shapes = smooth_noise(shape_key, (len(pairs), 2, FACE, FACE), knots=4)
    places += _OTHER_SHAPE * shapes.repeat(2, axis=0)
    scenes = scenes_from(views, FACE)
    keys = jax.random.split(film_key, ROOMS)[np.arange(len(views)) % ROOMS]
    filmed, new_yaws = jax.vmap(refilm)(keys, views, scenes, places, yaws.ravel())
    return face_features(filmed), new_yaws
