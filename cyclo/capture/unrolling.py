"""An object's cyclograph."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from cyclo.capture.frames import full_frames
from cyclo.capture.settling import widened
from cyclo.capture.turns import Posed, spaced_frames
from cyclo.core.volumes import unroll
from cyclo.heads.locators import CONTEXT
from jaxtoon.faces import cut
from jaxtoon.media.pixels import Pixels

_BEYOND = 70, 30  # degrees that the end views add on either side: of no turn, and of half a circle
_BLOCK = 64  # views and columns come in blocks, so that new lengths reuse compiled code
_SIZES = (256, 384, 512, 768, 1024)  # pixels, of a view; the nearest to its own size is taken


class Unrolled(NamedTuple):
    """A picture, and the angle of the turn at which each column faces the camera."""

    pixels: Pixels
    angles: Float[np.ndarray, " columns"]


def unroll_object(turn: Posed) -> Unrolled:
    """Unroll evenly, and on past the end views."""
    crops = {index: widened(turn.track[index].crop) for index in spaced_frames(turn.track)}
    views = {}
    for frame, pixels, crop in full_frames(turn.clip, crops):  # the crop is the same in all
        size = _SIZES[np.abs(np.subtract(_SIZES, crop.side)).argmin()]
        views[frame] = cut(pixels, crop, size)
    beyond, radius = np.interp(np.ptp(turn.angles), (0, 180), _BEYOND), turn.radius / CONTEXT
    step = np.degrees(1 / (radius * size))
    # As a subject turns right, what faces the camera lies further and further to its left.
    columns = np.arange(turn.angles[-1] + beyond, turn.angles[0] - beyond, -step)
    blocks = np.pad(columns, (0, -len(columns) % _BLOCK)).reshape(-1, _BLOCK)
    spare = (0, -len(turn.angles) % _BLOCK)
    volume = jax.device_put(np.pad([views[i] for i in crops], (spare, (0, 0), (0, 0), (0, 0))))
    angles = np.pad(turn.angles, spare, constant_values=1e6)  # too far away to be used
    picture = np.hstack([jax.jit(unroll)(volume, angles, block, radius=radius) for block in blocks])
    return Unrolled(np.asarray(np.rint(picture[:, : len(columns)]), np.uint8), columns)
