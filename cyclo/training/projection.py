"""Fitting the descriptor: the directions in which people differ and one person's views agree."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from cyclo.core.poses import pose_weights
from cyclo.heads.descriptor import VALUES, face_features, pose_shares
from cyclo.methods.features import in_chunks
from cyclo.training.faces import Faces, middles
from cyclo.training.pairing import ROOMS, draw_pairs
from jaxtoon.console import progress

_RIDGE = 0.5  # added to each variance, as a share of their mean
_ROOM_WEIGHT = 3  # a room's change is in every view of a clip, so it counts more than noise
_EVENING = 0.6  # the power of their variance by which directions are damped; 0.5 would whiten
_POSE_BIN, _FEWEST_ALIKE = 22.5, 30  # degrees, and faces that make a set's mean at one pose

Matrix = Float[np.ndarray, "_rows _columns"]


class Described(NamedTuple):
    """`Faces`, with a vector in place of each view."""

    vectors: Matrix
    yaws: np.ndarray
    owners: np.ndarray


def fit_descriptor(faces: Faces, rooms: Sequence[Faces], seeds: Iterable[int]) -> Any:
    """Its parameters: from the pairs that the seeds draw, then from the faces as filmed."""
    batches = (draw_pairs(faces, seed) for seed in progress(seeds, "Descriptor"))
    features, yaws = map(np.stack, zip(*batches, strict=True))
    shares = np.asarray(pose_shares(yaws.ravel()))
    usual = np.linalg.lstsq(shares, features.reshape(len(shares), -1), rcond=None)[0]
    features -= (shares @ usual).reshape(features.shape)
    directions = discriminants(features, VALUES)
    varied, others = (
        [_described(each, usual, directions) for each in sets] for sets in (_sets(faces), rooms)
    )
    evening = without_rooms(varied, others)
    projection = directions @ evening
    if others:
        changes = np.concatenate([change for each in others for change in _changes(each)])
        projection = projection @ _damping(_covariance(changes @ evening), 0.5)
    return {"params": {"usual": {"kernel": usual}, "projection": {"kernel": projection}}}


def discriminants(batches: Float[np.ndarray, "batches views features"], count: int) -> Matrix:
    """Fisher's directions for centred views from `draw_pairs`, which spread equally along each."""
    changes = (batches[:, 0::2] - batches[:, 1::2]) / 2**0.5
    of_rooms = changes.reshape(len(changes), -1, ROOMS, changes.shape[-1]).mean(axis=1)
    evening = _damping(_covariance(changes) + _ROOM_WEIGHT * _covariance(of_rooms), 0.5)
    variances, axes = np.linalg.eigh(evening.T @ _covariance(batches) @ evening)
    return np.asarray(evening @ axes[:, -count:] / np.sqrt(variances[-count:] + 1e-3))


def without_rooms(varied: Sequence[Described], others: Sequence[Described]) -> Matrix:
    """A square matrix that drops what a set's faces share at a pose, and damps what is common.

    Without this, strangers who are filmed in one room look alike. Only the `varied` sets show what
    is common: from a few people, it would be what tells them apart.
    """
    size = varied[0].vectors.shape[1]
    shared = np.reshape([mean for each in (*varied, *others) for mean in _means(each)], (-1, size))
    dropping = np.eye(size) - np.linalg.pinv(shared) @ shared
    spread = np.zeros((size, size))
    for each in varied:
        kept = each.vectors @ dropping
        kept /= np.linalg.norm(kept, axis=1, keepdims=True) + 1e-9
        spread += _covariance(kept) * np.sqrt(len(kept))  # so that a large set drowns no other
    return np.asarray(dropping @ _damping(spread * size / np.trace(spread), _EVENING))


def _means(faces: Described) -> Iterator[np.ndarray]:
    poses = faces.yaws // _POSE_BIN
    groups = (faces.vectors[poses == pose] for pose in np.unique(poses))
    return (group.mean(axis=0) for group in groups if len(group) > _FEWEST_ALIKE)


def _changes(faces: Described) -> Iterator[Matrix]:
    """How each person's views differ from their mean at that yaw: real nods, days and glasses."""
    for owner in np.unique(faces.owners):
        vectors, yaws = (part[faces.owners == owner] for part in faces[:2])
        yield vectors - pose_weights(yaws, yaws) @ vectors


def _covariance(centred: np.ndarray) -> Matrix:
    rows = centred.reshape(-1, centred.shape[-1])
    return np.asarray(rows.T @ rows / len(rows))


def _damping(covariance: Matrix, power: float) -> Matrix:
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(axes / (variances + _RIDGE * variances.mean()) ** power)


def _sets(faces: Faces) -> list[Faces]:
    """The people together, and each set of photos."""
    sets = np.minimum(faces.owners, 0)
    return [Faces(*(part[sets == number] for part in faces)) for number in np.unique(sets)]


def _described(faces: Faces, usual: Matrix, directions: Matrix) -> Described:
    features = in_chunks(jax.jit(face_features), middles(faces.views)[..., 0].astype(np.float32))
    vectors = (features - np.asarray(pose_shares(faces.yaws)) @ usual) @ directions
    return Described(vectors, faces.yaws, faces.owners)
