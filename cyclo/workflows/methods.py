"""The ways of turning a clip into strips, and what a gallery records of them."""

import functools
import hashlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import jax
import numpy as np
from jax import Array
from jaxtyping import Float, Shaped, UInt8
from numpy.typing import NDArray

from cyclo.core.features import colour_strips, gradient_strips, wavelet_strips
from cyclo.core.normalising import STILL, frame_motion, normalise
from cyclo.core.volumes import middle_slice, xt_slice
from cyclo.core.whitening import Whitening, whiten
from cyclo.io.heads import SHIPPED, load_heads
from cyclo.io.turns import Filmed, Posed, read_filmed, read_posed
from jaxtoon.errors import InputError
from jaxtoon.faces import Detector, load_detector

CONFIGS = ("default", "paper", "normalised", "paced", "view")
_POSE_STEP, _POSE_BLUR, _WIDEST_POSE = 15, 10, 75  # degrees
_NORMAL_WIDTH = 96  # strips
_CHUNK = 16  # views described at once
_LEVELS = 32  # the spread of a stored gradient strip, about the middle of a byte

Features = Callable[[Any], Any]  # (views, size, size, 3) uint8 to (views, values)


class Options(NamedTuple):
    """A user's choices. One left as None follows the gallery, or else the config.

    `features` is "gradients", "colour", "wavelet" or a function from a uint8 volume of views to
    one vector for each view. `detector` is as for `load_detector`, or "none" for a turntable.
    """

    config: str | None = None
    detector: str | None = None
    features: str | Features | None = None
    norm: float = 1
    band: int | None = None
    model: Path = SHIPPED


class Method(NamedTuple):
    """Options with every choice made."""

    config: str
    detector: Detector | None
    features: str | Features
    norm: float
    band: int | None
    model: Path


def choose_method(options: Options) -> Method:
    config = options.config or "default"
    if config not in CONFIGS:
        raise InputError(f"config {config}: not one of {', '.join(CONFIGS)}")
    name = options.detector or ("auto" if config == "default" else "viola-jones")
    detector = None if name == "none" else load_detector(name)
    features = options.features or ("gradients" if config == "default" and detector else "colour")
    if features not in ("gradients", "colour", "wavelet") and not callable(features):
        raise InputError(f"features {features}: not gradients, colour, wavelet or a function")
    return Method(config, detector, features, options.norm, options.band, options.model)


def settings_of(method: Method) -> dict[str, str]:
    """All that decides a clip's strips."""
    features = method.features
    return {
        "config": method.config,
        "detector": method.detector.name if method.detector else "none",
        "features": getattr(features, "__qualname__", type(features).__name__)
        if callable(features)
        else features,
        "model": hashlib.sha256(method.model.read_bytes()).hexdigest()[:12],
    }


def read_turn(clip: Path, method: Method, *, to_draw: bool = False) -> Posed | Filmed:
    if method.config == "default":
        return read_posed(clip, method.detector, load_heads(method.model).layers, to_draw=to_draw)
    return read_filmed(clip, method.detector)


def strips_of(turn: Posed | Filmed, method: Method) -> Shaped[np.ndarray, "n values"]:
    """The sequence that is matched. A whole picture is matched as a sequence of one."""
    if isinstance(turn, Posed):
        rim = turn.volume.shape[1] // 6
        strips = _pose_weights(turn) @ _describe(turn.volume[:, rim:-rim, rim:-rim], method)
    elif method.config == "paper":
        strips = _describe(turn.volume, method)
    elif method.config == "view":
        return np.random.default_rng(turn.volume[0, 0]).choice(turn.volume).reshape(1, -1)
    else:
        return normalised_picture(turn, paced=method.config == "paced").reshape(1, -1)
    if method.features != "gradients":
        return strips
    even = strips / np.maximum(strips.std(axis=1, keepdims=True), 1e-6)
    return np.asarray(np.clip(np.rint(128 + _LEVELS * even), 0, 255), np.uint8)


def matching_of(method: Method) -> dict[str, Any]:
    """Keywords for `distances`, `search` and `align`. The paper sums costs from end to end."""
    open_ended = method.config == "default"
    return {"norm": method.norm, "band": method.band, "partial": open_ended, "mean": open_ended}


def unit_of(method: Method, values: int) -> float:
    """What a distance is divided by: two unrelated gradient strips are then about 1 apart."""
    if method.config != "default":
        return 1.0
    level = 2 * _LEVELS / math.sqrt(math.pi) if method.features == "gradients" else 1.0
    return float(level * values ** (1 / method.norm))


def threshold_of(method: Method, people: int) -> float:
    """The distance from which a clip is a stranger's; infinite where none has been calibrated.

    Each person in a gallery is one more chance of a likeness, so it tightens as they grow.
    """
    calibrated = method.config == "default" and method.features == "gradients" and method.norm == 1
    if not calibrated or method.detector is None:
        return math.inf
    return 0.87 - 0.015 * math.log10(people)


def normalised_picture(turn: Filmed, *, paced: bool) -> UInt8[np.ndarray, "h width 3"]:
    """The paper's normalised cyclograph."""
    volume = _filled(turn.volume, 4 * _CHUNK)  # the added views are still, and so are dropped
    trajectories = cv2.cvtColor(xt_slice(volume, turn.eyes), cv2.COLOR_RGB2GRAY)
    trajectories = cv2.GaussianBlur(trajectories, (0, 0), 1.0)
    motion = jax.jit(frame_motion)(trajectories, cv2.Canny(trajectories, 30, 90) > 0)
    if not (motion >= STILL).any():
        raise InputError(f"{turn.clip}: no turn; the eyes never move by {STILL} pixels a frame")
    picture = normalise(middle_slice(volume), motion, width=_NORMAL_WIDTH, paced=paced)
    return np.asarray(np.rint(picture), np.uint8)


def _describe(volume: NDArray[np.uint8], method: Method) -> Shaped[np.ndarray, "t values"]:
    if callable(method.features):
        return np.asarray(method.features(volume), np.float32).reshape(len(volume), -1)
    if method.features == "colour":
        return np.asarray(colour_strips(volume))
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
