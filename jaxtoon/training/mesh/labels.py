"""From MediaPipe's labels to shapes, poses and the principal components of shape."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from jaxtoon.core.meshes import FIVE_POINTS, VIEW_RADII, rotation
from jaxtoon.faces import Crop
from jaxtoon.model.mesh import MODES

Meshes = Float[np.ndarray, "n points 3"]
_MOST_DISAGREEMENT = 0.075  # radii, between the labels of a photo and of its mirror image
_TRIED_YAWS, _TRIED_PITCHES = np.radians(np.arange(-90, 91, 5)), np.radians([-15, 0, 15])


class Label(NamedTuple):
    """A face's shape, and how it is posed in its photo, in pixels."""

    shape: Float[np.ndarray, "points 3"]
    angles: Float[np.ndarray, " 3"]
    scale: float
    centre: Float[np.ndarray, " 2"]
    exact: bool  # or else it is the mean shape, fitted to a detector's five points

    @property
    def view(self) -> Crop:
        x, y = self.centre
        return Crop(x, y, VIEW_RADII * self.scale, self.angles[2])


class Labels(NamedTuple):
    """`partners[i]` is the mirror image of point i. A photo that is unlabelled has None."""

    faces: dict[Path, Label | None]
    partners: Int[np.ndarray, " points"]
    mean_shape: Float[np.ndarray, "points 3"]
    modes: Float[np.ndarray, "modes points 3"]


def read_labels(path: Path, leave_out: Sequence[str] = ()) -> Labels:
    """What `scripts/label_faces.py` wrote, less the photos that match a pattern of `leave_out`."""
    with np.load(path) as stored:
        files, both = [Path(name) for name in stored["files"]], stored["points"]
    kept = [not any(file.match(pattern) for pattern in leave_out) for file in files]
    files, both = [file for file, keep in zip(files, kept, strict=True) if keep], both[kept]
    plain, mirrored = both[np.isfinite(both).all(axis=(1, 2, 3))][:20].swapaxes(0, 1)
    partners = linear_sum_assignment(np.median([*map(cdist, plain, mirrored)], axis=0))[1]
    plain, mirrored = both[:, 0], both[:, 1][:, partners]
    disagreement = np.linalg.norm((plain - mirrored)[..., :2], axis=2).mean(axis=1) / _radii(plain)
    sound = np.flatnonzero(disagreement < _MOST_DISAGREEMENT)
    meshes = (plain[sound] + mirrored[sound]) / 2
    centres, scales = meshes.mean(axis=1), _radii(meshes)
    shapes, angles = _poses((meshes - centres[:, None]) / scales[:, None, None], partners)
    faces: dict[Path, Label | None] = dict.fromkeys(files)
    for at, index in enumerate(sound):
        faces[files[index]] = Label(shapes[at], angles[at], scales[at], centres[at, :2], True)
    return Labels(faces, partners, *_components(shapes, partners))


def rough_label(mean_shape: np.ndarray, five_points: Float[np.ndarray, "5 2"]) -> Label:
    """The pose in which the mean face best explains a detector's landmarks, as on a profile."""
    tried = np.array([(yaw, pitch, 0) for yaw in _TRIED_YAWS for pitch in _TRIED_PITCHES])
    seen = mean_shape[np.array(FIVE_POINTS)].mean(axis=1) @ np.asarray(rotation(tried)).mT
    ours, theirs = seen[..., 0] + 1j * seen[..., 1], five_points @ (1, 1j)
    centred, wanted = ours - ours.mean(axis=1, keepdims=True), theirs - theirs.mean()
    turns = centred.conj() @ wanted / np.sum(abs(centred) ** 2, axis=1)
    best = np.argmin(np.sum(abs(turns[:, None] * centred - wanted) ** 2, axis=1))
    centre = theirs.mean() - turns[best] * ours[best].mean()
    angles = np.array([*tried[best, :2], np.angle(turns[best])])
    return Label(mean_shape, angles, abs(turns[best]), np.array([centre.real, centre.imag]), False)


def mirror_shapes(shapes: np.ndarray, partners: np.ndarray) -> np.ndarray:
    return np.asarray(shapes[..., partners, :] * np.array([-1, 1, 1], np.float32))


def _radii(meshes: Meshes) -> Float[np.ndarray, " n"]:
    return np.asarray(np.sqrt(meshes.var(axis=1).sum(axis=1)))


def _poses(meshes: Meshes, partners: np.ndarray) -> tuple[Meshes, Float[np.ndarray, "n 3"]]:
    """Procrustes analysis against a symmetric mean. The average head counts as level."""
    shapes = meshes
    for _ in range(3):
        mean = shapes.mean(axis=0)
        left, _, right = np.linalg.svd(meshes.mT @ (mean + mirror_shapes(mean, partners)))
        turns = left @ right
        shapes = meshes @ turns
    yaw, roll = (
        np.arctan2(turns[:, 2, 0], turns[:, 2, 2]),
        np.arctan2(-turns[:, 0, 1], turns[:, 1, 1]),
    )
    return shapes, np.stack([yaw, np.arcsin(turns[:, 2, 1]), roll], axis=1)


def _components(shapes: Meshes, partners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the shapes and their mirror images, and modes as long as their deviations."""
    flat = np.concatenate([shapes, mirror_shapes(shapes, partners)]).reshape(2 * len(shapes), -1)
    variances, axes = np.linalg.eigh(np.cov(flat.T, dtype=np.float32))
    modes = (axes * np.sqrt(np.abs(variances))).T[::-1][:MODES]
    return flat.mean(axis=0).reshape(-1, 3), modes.reshape(MODES, -1, 3)
