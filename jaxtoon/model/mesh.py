"""The face mesh network: from a small view of a face to its shape, its pose, and if it is one."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtoon.core.meshes import POINTS, VIEW, VIEW_DROP, VIEW_RADII, VIEW_REACH, posed

MODES = 64  # principal components of shape
_WIDTHS = (48, 80, 128)
_POSE_UNITS = (0.5, 0.25, 0.25, 0.15, 0.15, 0.15)  # yaw, pitch, roll, log scale, x, y
_LOGIT_UNIT = 3
_POSE_PARITY = (
    -1.0,
    1.0,
    -1.0,
    1.0,
    -1.0,
    1.0,
    1.0,
)  # -1 where a mirror negates these and the logit


class Reading(NamedTuple):
    """What the network sees in a view that spans -1 to 1.

    `logit` is above 0 for a face that is roughly centred, and nearer upright than sideways.
    """

    modes: Float[Array, "*batch modes"]
    shape: Float[Array, "*batch points 3"]
    angles: Float[Array, "*batch 3"]
    scale: Float[Array, "*batch"]
    centre: Float[Array, "*batch 2"]
    logit: Float[Array, "*batch"]

    @property
    def points(self) -> Float[Array, "*batch points 2"]:
        return posed(self.shape, self.angles, self.scale) + self.centre[..., None, :]


class MeshNetwork(nn.Module):
    """Three residual stages.

    Its `batch_stats` are constants: the mean shape, the modes, and each mode's `parity`, which is
    1 for a symmetric one and -1 for one that a mirror negates.
    """

    @nn.compact
    def __call__(self, views: Float[Array, "n 80 80 3"], *, mirror: bool = False) -> Reading:
        """`views` are RGB in [0, 1]. `mirror` averages each reading with its mirror image's."""
        mean = self.variable("batch_stats", "mean_shape", jnp.zeros, (POINTS, 3)).value
        basis = self.variable("batch_stats", "modes", jnp.zeros, (MODES, POINTS, 3)).value
        parity = self.variable("batch_stats", "parity", jnp.ones, (MODES,)).value
        if mirror:
            plain, flipped = jnp.split(self._outputs(jnp.vstack([views, views[:, :, ::-1]])), 2)
            out = (plain + flipped * jnp.concatenate([jnp.array(_POSE_PARITY), parity])[None]) / 2
        else:
            out = self._outputs(views)
        pose, modes = out[:, :6] * jnp.array([_POSE_UNITS]), out[:, 7:]
        shape = mean[None] + jnp.einsum("nm,mpd->npd", modes, basis)
        scale = 2 / VIEW_RADII * jnp.exp(pose[:, 3])
        return Reading(modes, shape, pose[:, :3], scale, pose[:, 4:], _LOGIT_UNIT * out[:, 6])

    def _outputs(self, views: Float[Array, "n 80 80 3"]) -> Float[Array, "n outputs"]:
        x = nn.relu(_conv(24, 4, 2, "stem")(_standardised(views)))
        for stage, width in enumerate(_WIDTHS):
            x = nn.relu(_conv(width, 3, 2, f"down{stage}")(x))
            x = nn.relu(x + _conv(width, 3, 1, f"residual{stage}")(x))
        x = nn.relu(nn.Dense(64, name="narrow")(x)).reshape(len(x), 5 * 5 * 64)
        x = nn.LayerNorm(name="norm")(nn.Dense(256, name="wide")(x))
        x = x + nn.Dense(256, name="mix")(nn.relu(x))
        return nn.Dense(7 + MODES, kernel_init=nn.initializers.zeros, name="out")(nn.relu(x))


def read_aligned(variables: dict[str, Any], face: Float[Array, "y x 3"]) -> Reading:
    """The mesh of one aligned crop, whose `points` span that crop from -1 to 1."""
    sides = np.array(face.shape[:2], np.float32)
    zoom = VIEW / (VIEW_REACH * sides)
    shift = VIEW / 2 - zoom * sides * (1 + np.array([VIEW_DROP, 0], np.float32)) / 2
    view = jax.image.scale_and_translate(face, (VIEW, VIEW, 3), (0, 1), zoom, shift, "linear")
    batch: Any = MeshNetwork().apply(variables, view[None], mirror=True)
    reading = Reading(*(part[0] for part in batch))
    centre = VIEW_REACH * reading.centre + jnp.array([0, VIEW_DROP])
    return reading._replace(scale=VIEW_REACH * reading.scale, centre=centre)


def _conv(features: int, size: int, stride: int, name: str) -> nn.Conv:
    return nn.Conv(features, (size, size), stride, padding=1, name=name)


def _standardised(views: Float[Array, "n y x 3"]) -> Float[Array, "n y x 3"]:
    """Exposure and tint, as the middle of each view shows them, are taken out."""
    middle = views[:, VIEW // 4 : -VIEW // 4, VIEW // 4 : -VIEW // 4]
    level = middle.mean(axis=(1, 2), keepdims=True)
    variance = jnp.mean((middle - level) ** 2, axis=(1, 2, 3), keepdims=True)
    return jnp.clip((views - level) * jax.lax.rsqrt(variance + 4e-4), -4, 4)
