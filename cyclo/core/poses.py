"""Blending views, in whatever order and pace they were filmed, into one strip for each pose."""

import numpy as np
from jaxtyping import Float

POSE_STEP = 15  # degrees
_POSE_BLUR = 12  # degrees


def poses_between(low: float, high: float) -> Float[np.ndarray, " poses"]:
    """The poses that a turn passes, in degrees, left to right as it unrolls."""
    return POSE_STEP * np.arange(np.rint(high / POSE_STEP), np.rint(low / POSE_STEP) - 1, -1)


def pose_weights(
    poses: Float[np.ndarray, " poses"], angles: Float[np.ndarray, " views"]
) -> Float[np.ndarray, "poses views"]:
    """Each view's share in each pose."""
    apart = (angles - poses[:, None]) ** 2
    weights = np.exp((apart.min(axis=1, keepdims=True) - apart) / (2 * _POSE_BLUR**2))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)
