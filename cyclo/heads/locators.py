"""Networks that say how a head sits in a window, and how far it is turned."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, UInt8

from cyclo.core.features import edge_maps, face_maps, luma

WINDOW, FACE = 48, 64  # pixels, of what a locator sees and of what strips are made from
CONTEXT = 1.5  # the window's side over the face's height
# Offset right and down in face heights, log scale, roll in radians, yaw in degrees, and a logit.
UNITS = (0.1, 0.1, 0.1, 0.15, 20.0, 1.0)
_MIRRORED = (-1.0, 1.0, 1.0, -1.0, -1.0, 1.0)


class Locator(nn.Module):
    """From grey windows to answers in `UNITS`."""

    @nn.compact
    def __call__(self, windows: Float[Array, "n 48 48"]) -> Float[Array, "n 6"]:
        maps = face_maps(windows)
        for channels, stride in ((48, 2), (64, 1)):
            maps = nn.relu(nn.LayerNorm()(nn.Conv(channels, (3, 3), stride, padding=1)(maps)))
        values = maps.reshape(len(maps), -1)
        for width in (160, 96):
            values = nn.relu(nn.LayerNorm()(nn.Dense(width)(values)))
        return nn.Dense(len(UNITS))(values)


class DenseLocator(nn.Module):
    """The locator of head model 1."""

    @nn.compact
    def __call__(self, windows: Float[Array, "n 48 48"]) -> Float[Array, "n 6"]:
        values = edge_maps(windows).reshape(len(windows), -1)
        for width in (192, 96):
            values = nn.relu(nn.Dense(width)(values))
        return nn.Dense(len(UNITS))(values)


def locate_head(
    network: Callable[[Array], Array], window: UInt8[Array, "48 48 3"]
) -> Float[Array, " 6"]:
    """Offset, log scale and roll that would level the head; its yaw; the chance that it is one."""
    grey = luma(window)
    plain, mirrored = network(jnp.stack([grey, grey[:, ::-1]]))
    answer: Array = (plain + mirrored * jnp.array(_MIRRORED)) / 2 * jnp.array(UNITS)
    return answer.at[5].set(jax.nn.sigmoid(answer[5]))
