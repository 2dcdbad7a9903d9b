"""What is typical of faces: the statistics from which a face's own departure is found."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtoon.core.meshes import VIEW
from jaxtoon.faces import cut
from jaxtoon.media.photos import read_photo
from jaxtoon.model.heads.personal import circumstances
from jaxtoon.model.mesh import MeshNetwork
from jaxtoon.training.mesh.labels import Label

_MOST_YAW = math.radians(35)
_MOST_FACES = 3000
_ERASED = 4  # directions in which the groups' means differ most
# Fine modes are raised against broad ones, by this power of their sizes and at most this much.
_EVENING, _MOST_RAISED, _UNCHANGED_MODE = 0.4, 1.6, 5


class Sample(NamedTuple):
    """What the network reads in a set of faces."""

    files: list[Path]
    modes: Float[np.ndarray, "n modes"]
    circumstances: Float[np.ndarray, "n known"]


def read_sample(network: dict[str, Any], labels: Mapping[Path, Label | None]) -> Sample:
    faces = [
        (f, label) for f, label in labels.items() if label and abs(label.angles[0]) < _MOST_YAW
    ]
    faces = faces[:: math.ceil(len(faces) / _MOST_FACES)]
    network = jax.device_put(network)
    read = [_read(network, cut(read_photo(file), label.view, VIEW)) for file, label in faces]
    return Sample([file for file, _ in faces], *map(np.concatenate, zip(*read, strict=True)))


def fit_typical(
    constants: dict[str, np.ndarray], crowd: Sample, groups: Sequence[str], others: Sequence[Sample]
) -> dict[str, np.ndarray]:
    """A face's departure, in modes, is `(modes - circumstances @ expected) @ personal`.

    `crowd` tells what pose and expression do, and how its `groups` differ. The typical face is the
    mean of its mean and the `others`', since each source has its own lenses and framing.
    `personal` keeps the symmetric modes, and `guarded` also erases what tells the groups apart.
    """
    expected = np.linalg.lstsq(crowd.circumstances, crowd.modes)[0]
    own, *biases = (each.modes - each.circumstances @ expected for each in (crowd, *others))
    expected[0] += sum(bias.mean(axis=0) for bias in biases) / (len(others) + 1)
    sizes = np.linalg.norm(constants["modes"].reshape(len(constants["modes"]), -1), axis=1)
    symmetric = constants["parity"] > 0
    personal = np.diag(
        symmetric * np.minimum((sizes[_UNCHANGED_MODE] / sizes) ** _EVENING, _MOST_RAISED)
    )
    guarded = _eraser(own * symmetric, np.array(groups)) @ personal
    return {"expected": expected, "personal": personal, "guarded": guarded}


def _eraser(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The matrix that makes the groups' means alike with the least change."""
    variances, axes = np.linalg.eigh(np.cov(values.T))
    spreads = np.sqrt(variances + 0.01 * variances.mean())
    white = values @ axes / spreads
    means = np.stack([white[groups == group].mean(axis=0) for group in np.unique(groups)])
    erased = np.linalg.svd(means - means.mean(axis=0))[2][: min(_ERASED, len(means) - 1)]
    return np.asarray(
        axes / spreads @ (np.eye(len(spreads)) - erased.T @ erased) * spreads @ axes.T
    )


@jax.jit
def _read(network: dict[str, Any], view: Array) -> tuple[Array, Array]:
    reading: Any = MeshNetwork().apply(network, view[None].astype(jnp.float32) / 255, mirror=True)
    return reading.modes, circumstances(reading)
