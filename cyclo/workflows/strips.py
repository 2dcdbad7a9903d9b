"""From a clip to the sequence of strips that is matched."""

import functools
from pathlib import Path

import cv2
import jax
import numpy as np
from jax import Array
from jaxtyping import Float, Shaped, UInt8
from numpy.typing import NDArray

from cyclo.core.features import LEVELS, colour_strips, gradient_strips, wavelet_strips
from cyclo.core.normalising import STILL, frame_motion, normalise
from cyclo.core.volumes import middle_slice, xt_slice
from cyclo.core.whitening import Whitening, whiten
from cyclo.io.heads import load_heads
from cyclo.io.turns import Filmed, Posed, read_filmed, read_posed
from cyclo.workflows.methods import Features, Method
from jaxtoon.errors import InputError

_POSE_STEP, _POSE_BLUR, _WIDEST_POSE = 15, 12, 90  # degrees
_NORMAL_WIDTH = 96  # strips
_CHUNK = 16  # views described at once
_normalise = jax.jit(normalise, static_argnames=("width", "paced"))


def read_turn(clip: Path, method: Method, *, to_draw: bool = False) -> Posed | Filmed:
    if method.config == "default":
        return read_posed(clip, method.detector, load_heads(method.model).layers, to_draw=to_draw)
    return read_filmed(clip, method.detector)


def strips_of(turn: Posed | Filmed, method: Method) -> Shaped[np.ndarray, "n values"]:
    """A whole picture is matched as a sequence of one."""
    if isinstance(turn, Posed):
        rim = turn.volume.shape[1] // 6
        faces = turn.volume[:, rim:-rim, rim:-rim]
        strips: np.ndarray = _pose_weights(turn) @ _describe(faces, method)
    elif method.config == "paper":
        strips = _describe(turn.volume, method)
    elif method.config == "view":  # seeded by the clip, so that it always gives the same view
        index = np.random.default_rng(turn.volume[0, 0].ravel()).integers(len(turn.volume))
        return turn.volume[index : index + 1].reshape(1, -1)
    else:
        return normalised_picture(turn, paced=method.config == "paced").reshape(1, -1)
    if method.features != "gradients":
        return strips
    even = strips / np.maximum(strips.std(axis=1, keepdims=True), 1e-6)
    return np.asarray(np.clip(np.rint(128 + LEVELS * even), 0, 255), np.uint8)


def normalised_picture(turn: Filmed, *, paced: bool) -> UInt8[np.ndarray, "h width 3"]:
    """The paper's normalised cyclograph."""
    volume = _filled(turn.volume, 4 * _CHUNK)  # the added views are still, and so are dropped
    trajectories = cv2.cvtColor(xt_slice(volume, turn.eyes), cv2.COLOR_RGB2GRAY)
    trajectories = cv2.GaussianBlur(trajectories, (0, 0), 1.0)
    motion = jax.jit(frame_motion)(trajectories, cv2.Canny(trajectories, 30, 90) > 0)
    if not (motion >= STILL).any():
        raise InputError(f"{turn.clip}: no turn; the eyes never move by {STILL} pixels a frame")
    picture = _normalise(middle_slice(volume), motion, width=_NORMAL_WIDTH, paced=paced)
    return np.asarray(np.rint(picture), np.uint8)


def _describe(volume: NDArray[np.uint8], method: Method) -> Shaped[np.ndarray, "t values"]:
    if callable(method.features):
        values = np.asarray(method.features(volume), np.float32)
        if values.shape[:1] != volume.shape[:1] or not values.size or not np.isfinite(values).all():
            raise InputError(f"features: need finite values for each of the {len(volume)} views")
        return values.reshape(len(volume), -1)
    if method.features == "colour":
        return colour_strips(volume)
    describe: Features = jax.jit(wavelet_strips)
    if method.features == "gradients":
        describe = functools.partial(_personal_strips, load_heads(method.model).whitening)
    chunks = _filled(volume, _CHUNK).reshape(-1, _CHUNK, *volume.shape[1:])
    return np.concatenate([describe(chunk) for chunk in chunks])[: len(volume)]


def _filled(volume: NDArray[np.uint8], multiple: int) -> NDArray[np.uint8]:
    """The last view repeated up to a round length, so that new lengths reuse compiled code."""
    return volume.take(range(len(volume) + -len(volume) % multiple), axis=0, mode="clip")


@jax.jit
def _personal_strips(whitening: Whitening, volume: Array) -> Array:
    return whiten(whitening, gradient_strips(volume))


def _pose_weights(turn: Posed) -> Float[np.ndarray, "poses t"]:
    """For each pose that the turn passes, left to right as unrolled, each view's share in it."""
    ends = turn.angles[[0, -1]]
    if turn.is_head:
        ends = ends.clip(-_WIDEST_POSE, _WIDEST_POSE)
    first, last = np.rint(ends / _POSE_STEP)
    apart = (turn.angles - _POSE_STEP * np.arange(last, first - 1, -1)[:, None]) ** 2
    weights = np.exp((apart.min(axis=1, keepdims=True) - apart) / (2 * _POSE_BLUR**2))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)
