"""The locator's lesson: windows that miss a head by a known step."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Float, UInt8

from cyclo.core.refilming import crop_places, refilm, scenes_from
from cyclo.heads.locators import CONTEXT, UNITS, WINDOW
from cyclo.training.faces import Faces

_BATCH = 192
_MISS = (0.14, 0.1, 0.16, 0.24)  # spread of a rough crop: offsets, log scale, roll
_HEADS, _FAR_MISSES = 0.8, 0.12  # shares of the windows; the rest show only a scene
_YAW_BIN = 15  # degrees

Batches = Callable[[int], tuple[Array, Array]]  # from a step's number to windows and answers


def locating_batches(faces: Faces, rooms: Sequence[Faces]) -> Batches:
    """Rare poses and small sets of faces are drawn more often than their numbers would have it."""
    sets = np.concatenate([np.minimum(faces.owners, 0), *(np.ones_like(r.owners) for r in rooms)])
    faces = Faces(*map(np.concatenate, zip(faces, *rooms, strict=True)))
    poses = (faces.yaws // _YAW_BIN).astype(int)
    chances = (_company(sets) * _company(poses)) ** -0.5
    chances /= chances.sum()

    def batch(step: int) -> tuple[Array, Array]:
        chosen = np.random.default_rng(step).choice(len(chances), _BATCH, p=chances)
        windows, answers = _examples(jax.random.key(step), faces.views[chosen], faces.yaws[chosen])
        return windows, answers

    return batch


def locating_loss(outputs: Float[Array, "n 6"], answers: Float[Array, "n 6"]) -> Float[Array, ""]:
    is_head = answers[:, 5]
    misses = optax.huber_loss(outputs[:, :5], answers[:, :5], delta=0.3).sum(axis=1)
    doubts = optax.sigmoid_binary_cross_entropy(outputs[:, 5], is_head)
    return jnp.mean(is_head * misses + doubts)


def _company(labels: np.ndarray) -> np.ndarray:
    """For each label, how many there are of it."""
    _, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return counts[places]


@jax.jit
def _examples(
    key: Array, views: UInt8[Array, "n side side 3"], yaws: Float[Array, " n"]
) -> tuple[Array, Array]:
    scenes = scenes_from(views, WINDOW)
    return jax.vmap(_example)(jax.random.split(key, len(views)), views, scenes, yaws)


def _example(key: Array, view: Array, scene: Array, yaw: Array) -> tuple[Array, Array]:
    keys = jax.random.split(key, 4)
    kind, roughness, side, contrast = jax.random.uniform(keys[0], (4,))
    near = jax.random.normal(keys[1], (4,)) * jnp.array(_MISS) * (0.15 + 1.15 * roughness**1.5)
    miss = jnp.where(kind < _HEADS, near, _far_miss(keys[2]))
    window, yaw = refilm(keys[3], view, scene, crop_places(WINDOW, CONTEXT, miss), yaw)
    window = jnp.where(kind < _HEADS + _FAR_MISSES, window, 60 + jnp.round(contrast**3 * scene))
    answer = jnp.array([*miss, yaw, (kind < _HEADS).astype(jnp.float32)]) / jnp.array(UNITS)
    mirrored = answer * jnp.array([-1.0, 1, 1, -1, -1, 1])
    return jnp.where(side < 0.5, window, window[:, ::-1]), jnp.where(side < 0.5, answer, mirrored)


def _far_miss(key: Array) -> Float[Array, " 4"]:
    """A step too long to take: well to one side of the head, or at quite another scale."""
    kind, way, length, growth, roll = jax.random.uniform(key, (5,), minval=-1)
    aside = kind < 0.4
    length = jnp.where(aside, 0.95 + 0.45 * length, 0.4 + 0.4 * length)
    growth = jnp.where(aside, 0.2 + 0.6 * growth, 0.8 * jnp.sign(growth) + 0.5 * growth)
    return jnp.array(
        [length * jnp.cos(jnp.pi * way), length * jnp.sin(jnp.pi * way), growth, roll / 2]
    )
