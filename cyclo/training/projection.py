"""Fitting the descriptor's last step: the directions in which people differ and views agree."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from cyclo.core.features import face_maps
from cyclo.heads.descriptor import Projection, face_features, pose_shares
from cyclo.heads.locators import FACE
from cyclo.methods.features import in_chunks
from cyclo.training.faces import Faces
from cyclo.training.pairing import draw_pairs
from jaxtoon.console import progress

_VALUES = 384  # in a strip
_RIDGE = 0.5  # added to each variance, as a share of their mean
_EVENING = 0.75  # the power of their variance by which directions are damped; 0.5 would whiten
_POSE_BIN, _FEWEST_ALIKE = 22.5, 30  # degrees, and faces that make a set's mean at one pose

Matrix = Float[np.ndarray, "_rows _columns"]
_features = jax.jit(face_features)


def fit_projection(
    params: Any, faces: Faces, rooms: Sequence[Faces], seeds: Iterable[int]
) -> Projection:
    """From the batches of pairs that the seeds draw, then from all faces as they were filmed."""
    batches = (draw_pairs(faces, seed) for seed in progress(seeds, "projection"))
    described = [(_features(params, maps), pose_shares(yaws)) for maps, yaws in batches]
    pairs, shares = map(np.concatenate, zip(*described, strict=True))
    means = np.linalg.solve(shares.T @ shares + np.eye(shares.shape[1]), shares.T @ pairs)
    directions = discriminants(pairs - shares @ means, _VALUES)
    filmed = [
        (
            (_as_filmed(params, each) - np.asarray(pose_shares(each.yaws)) @ means) @ directions,
            each.yaws,
        )
        for each in (*_sets(faces), *rooms)
    ]
    return Projection(means, directions @ without_rooms(filmed, len(filmed) - len(rooms)))


def discriminants(pairs: Matrix, count: int) -> Matrix:
    """Fisher's directions for centred rows that come in pairs; rows spread equally along each."""
    changes = pairs[0::2] - pairs[1::2]
    evening = _damping(changes.T @ changes / len(pairs), 0.5)
    variances, axes = np.linalg.eigh(evening.T @ (pairs.T @ pairs / len(pairs)) @ evening)
    return np.asarray(evening @ axes[:, -count:] / np.sqrt(variances[-count:] + 1e-3))


def without_rooms(sets: Sequence[tuple[Matrix, np.ndarray]], varied: int) -> Matrix:
    """A square matrix that drops what a set's faces share at a pose, and damps what is common.

    Each set is its faces' vectors and their yaws. Without this, strangers who are filmed in one
    room look alike. Only the first `varied` sets show what is common: from a few people, it would
    be what tells them apart.
    """
    groups = (
        vectors[yaws // _POSE_BIN == pose]
        for vectors, yaws in sets
        for pose in np.unique(yaws // _POSE_BIN)
    )
    size = sets[0][0].shape[1]
    shared = np.reshape([g.mean(axis=0) for g in groups if len(g) > _FEWEST_ALIKE], (-1, size))
    dropping = np.eye(size) - np.linalg.pinv(shared) @ shared
    spread = np.zeros((size, size))
    for vectors, _ in sets[:varied]:
        kept = vectors @ dropping
        kept /= np.linalg.norm(kept, axis=1, keepdims=True) + 1e-9
        spread += kept.T @ kept / np.sqrt(len(kept))  # so that a large set does not drown the rest
    return np.asarray(dropping @ _damping(spread * size / np.trace(spread), _EVENING))


def _damping(covariance: Matrix, power: float) -> Matrix:
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(axes / (variances + _RIDGE * variances.mean()) ** power)


def _sets(faces: Faces) -> list[Faces]:
    """The people together, and each set of photos."""
    sets = np.minimum(faces.owners, 0)
    return [Faces(*(part[sets == number] for part in faces)) for number in np.unique(sets)]


def _as_filmed(params: Any, faces: Faces) -> Matrix:
    rim = (faces.views.shape[1] - FACE) // 2
    middles, maps = faces.views[:, rim:-rim, rim:-rim, 0], jax.jit(face_maps)
    return in_chunks(lambda grey: _features(params, maps(grey.astype(np.float32))), middles)
