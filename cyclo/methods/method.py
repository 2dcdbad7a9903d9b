"""What a method of recognition is, and the choices that a user has in it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Shaped

from cyclo.core.naming import Naming
from jaxtoon.faces import Detector
from jaxtoon.media.pixels import Pixels

Features = Callable[[Any], Any]  # (views, size, size, 3) uint8 to (views, values)
Strips = Shaped[np.ndarray, "_strips _values"]


class Options(NamedTuple):
    """A user's choices. One left as None follows the gallery, or else the config.

    `features` is "network", "gradients", "colour", "wavelet" or a function from a uint8 volume of
    views to one vector for each view. `detector` is as for `load_detector`, or "none" for a
    turntable. `model` is a file from `cyclo train`.
    """

    config: str | None = None
    detector: str | Path | None = None
    features: str | Features | None = None
    norm: float | None = None
    band: int | None = None
    model: Path | str | None = None


class Drawing(NamedTuple):
    """A cyclograph, and the columns that each strip lies at; NaN for a side that is not shown."""

    pixels: Pixels
    columns: Float[np.ndarray, "strips sides"]


class Method(NamedTuple):
    """`read` takes a clip to a turn, of whatever type the other functions take.

    Attributes:
        settings: All that decides a clip's strips. A gallery records it.
        detector: None for objects.
        read: Tracks a clip. With `to_draw=True` it accepts one that is too poor to match.
        probe: A turn's strips, to identify it.
        enrolled: Its strips, to store.
        draw: Its cyclograph.
        matching: Keywords for `distances`, `search` and `align`.
        unit: What a distance is divided by, given the values in a strip.
        naming: When a turn is named; None where no threshold is calibrated.
        vet: Refuses a turn that should not be enrolled.
    """

    settings: dict[str, str]
    detector: Detector | None
    read: Callable[..., Any]
    probe: Callable[[Any], Strips]
    enrolled: Callable[[Any], Strips]
    draw: Callable[[Any], Drawing]
    matching: dict[str, Any]
    unit: Callable[[int], float] = lambda values: 1.0
    naming: Callable[[Any], Naming | None] = lambda turn: None
    vet: Callable[[Any], None] = lambda turn: None
