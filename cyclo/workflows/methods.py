"""The methods of recognition: how one is chosen, recorded in a gallery, and matched."""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from cyclo.core.features import LEVELS
from cyclo.core.metrics import Strangers, stranger_threshold
from cyclo.io.heads import SHIPPED
from jaxtoon.errors import InputError
from jaxtoon.faces import Detector, load_detector

CONFIGS = ("default", "paper", "normalised", "paced", "view")
# Among people whom a head model never saw, by benchmarks/accuracy.py: the wider half's spread.
STRANGERS = Strangers(mean=0.94, spread=0.034)

Features = Callable[[Any], Any]  # (views, size, size, 3) uint8 to (views, values)


class Options(NamedTuple):
    """A user's choices. One left as None follows the gallery, or else the config.

    `features` is "gradients", "colour", "wavelet" or a function from a uint8 volume of views to
    one vector for each view. `detector` is as for `load_detector`, or "none" for a turntable.
    `model` is a file from `cyclo train`.
    """

    config: str | None = None
    detector: str | None = None
    features: str | Features | None = None
    norm: float | None = None
    band: int | None = None
    model: Path | None = None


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
    features = options.features or ("gradients" if config == "default" else "colour")
    if features not in ("gradients", "colour", "wavelet") and not callable(features):
        raise InputError(f"features {features}: not built in; pass that function in Python")
    if features != "colour" and config not in ("default", "paper"):
        raise InputError(f"config {config}: compares whole pictures, so only by colour")
    norm = (2 if features == "gradients" else 1) if options.norm is None else options.norm
    if options.band is not None and config == "default":
        raise InputError("band: only for --config paper; the default orders its strips by pose")
    return Method(config, detector, features, norm, options.band, Path(options.model or SHIPPED))


def settings_of(method: Method) -> dict[str, str]:
    """All that decides a clip's strips."""
    features = method.features
    if callable(features):
        features = getattr(features, "__qualname__", type(features).__name__)
    learnt = features == "gradients" or (method.config == "default" and method.detector)
    return {
        "config": method.config,
        "detector": method.detector.name if method.detector else "none",
        "features": str(features),
        "model": hashlib.sha256(method.model.read_bytes()).hexdigest()[:12] if learnt else "none",
    }


def matching_of(method: Method) -> dict[str, Any]:
    """Keywords for `distances`, `search` and `align`. The paper sums costs from end to end."""
    open_ended = method.config == "default"
    return {"norm": method.norm, "band": method.band, "partial": open_ended, "mean": open_ended}


def unit_of(method: Method, values: int) -> float:
    """What a distance is divided by: two unrelated gradient strips are then about 1 apart."""
    if method.config != "default":
        return 1.0
    level = math.sqrt(2) * LEVELS if method.features == "gradients" else 1.0
    return float(level * values ** (1 / method.norm))


def threshold_of(method: Method, clips: int) -> float:
    """The distance from which a clip is a stranger's; infinite where none has been calibrated."""
    calibrated = (method.config, method.features, method.norm) == ("default", "gradients", 2)
    return stranger_threshold(STRANGERS, clips) if calibrated and method.detector else math.inf
