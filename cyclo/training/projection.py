"""Fitting the descriptor's last step: the directions in which people differ and views agree."""

from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import solve_triangular
from jaxtyping import Float

from cyclo.heads.descriptor import Projection, face_features, pose_shares
from cyclo.training.faces import Faces
from cyclo.training.pairing import draw_pairs
from jaxtoon.console import progress

_VALUES = 384  # in a strip
_RIDGE = 0.5  # of the mean variance within a person


def fit_projection(params: Any, faces: Faces, seeds: Iterable[int]) -> Projection:
    """From the batches of pairs that these seeds draw."""
    describe = jax.jit(face_features)
    batches = (draw_pairs(faces, seed) for seed in progress(seeds, "projection"))
    described = [(describe(params, maps), pose_shares(yaws)) for maps, yaws in batches]
    features, shares = map(np.concatenate, zip(*described, strict=True))
    means = np.linalg.solve(shares.T @ shares + np.eye(shares.shape[1]), shares.T @ features)
    features -= shares @ means.astype(np.float32)
    changes = features[0::2] - features[1::2]
    within, total = changes.T @ changes / len(features), features.T @ features / len(features)
    return Projection(jnp.asarray(means), discriminants(within, total, _VALUES))


def discriminants(
    within: Float[np.ndarray, "features features"],
    total: Float[np.ndarray, "features features"],
    count: int,
) -> Float[Array, "features count"]:
    """Fisher's directions, scaled so that faces spread equally along each."""
    ridge = _RIDGE * np.trace(within) / len(within) * np.eye(len(within), dtype=np.float32)
    root = jnp.linalg.cholesky(within + ridge)
    evened = solve_triangular(root, solve_triangular(root, total, lower=True).T, lower=True)
    variances, axes = jnp.linalg.eigh(evened)
    scaled = axes[:, -count:] / jnp.sqrt(jnp.maximum(variances[-count:], 1))
    return solve_triangular(root.T, scaled)
