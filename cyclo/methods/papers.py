"""The methods that take a turn as it was filmed: the paper's three, and `paced`."""

import functools
from collections.abc import Callable

import cv2
import jax
import numpy as np
from jaxtyping import UInt8

from cyclo.capture.turns import Filmed, read_filmed
from cyclo.core.normalising import STILL, frame_motion, normalise
from cyclo.core.volumes import middle_slice, xt_slice
from cyclo.methods.features import Feature, filled
from cyclo.methods.method import Drawing, Method, Strips
from cyclo.methods.vetting import vet_by_clip
from jaxtoon.errors import FileError
from jaxtoon.faces import Detector
from jaxtoon.media.pixels import Pixels

_NORMAL_WIDTH = 96  # strips
_ROUND_LENGTH = 64  # views
_CANNY = (30, 90)
_normalise = jax.jit(normalise, static_argnames=("width", "paced"))


def paper_method(detector: Detector | None, feature: Feature) -> Method:
    """Section 4.2: a strip for each frame, and equation 2's sum from end to end."""

    def strips(turn: Filmed) -> Strips:
        return feature.store(feature.describe(turn.volume, np.zeros(len(turn.volume))))

    def draw(turn: Filmed) -> Drawing:
        return Drawing(middle_slice(turn.volume), np.arange(len(turn.volume), dtype=float)[:, None])

    return _as_filmed(detector, strips, draw)


def normalised_method(detector: Detector | None, _: Feature, *, paced: bool = False) -> Method:
    """Section 4.3: the whole normalised picture, matched as a sequence of one."""
    picture = functools.partial(normalised_picture, paced=paced)
    return _as_filmed(
        detector, lambda turn: picture(turn).reshape(1, -1), lambda turn: _whole(picture(turn))
    )


def view_method(detector: Detector | None, _: Feature) -> Method:
    """Section 5.2's baseline: one random view, seeded by the clip."""

    def view(turn: Filmed) -> Strips:
        index = np.random.default_rng(turn.volume[0, 0].ravel()).integers(len(turn.volume))
        return turn.volume[index : index + 1].reshape(1, -1)

    return _as_filmed(detector, view, lambda turn: _whole(middle_slice(turn.volume)))


def normalised_picture(turn: Filmed, *, paced: bool) -> UInt8[np.ndarray, "h width 3"]:
    """The paper's normalised cyclograph."""
    volume = filled(turn.volume, _ROUND_LENGTH)  # the added views are still, and so are dropped
    trajectories = cv2.cvtColor(xt_slice(volume, turn.eyes), cv2.COLOR_RGB2GRAY)
    trajectories = cv2.GaussianBlur(trajectories, (0, 0), 1.0)
    motion = jax.jit(frame_motion)(trajectories, cv2.Canny(trajectories, *_CANNY) > 0)
    if not (motion >= STILL).any():
        raise FileError(turn.clip, f"no turn; the eyes never move by {STILL} pixels a frame")
    picture = _normalise(middle_slice(volume), motion, width=_NORMAL_WIDTH, paced=paced)
    return np.asarray(np.rint(picture), np.uint8)


def _as_filmed(
    detector: Detector | None, strips: Callable[[Filmed], Strips], draw: Callable[[Filmed], Drawing]
) -> Method:
    method = Method(
        {}, detector, functools.partial(read_filmed, detector), strips, strips, draw, {}
    )
    return method._replace(vet=functools.partial(vet_by_clip, detector)) if detector else method


def _whole(pixels: Pixels) -> Drawing:
    return Drawing(pixels, np.array([[pixels.shape[1] / 2]]))
