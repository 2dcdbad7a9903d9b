"""What a caricature run is asked to do."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from jax.typing import ArrayLike

from jaxtoon.core.fields import check_field
from jaxtoon.core.folds import SAFE_STRENGTHS
from jaxtoon.errors import InputError
from jaxtoon.faces import Detector, Face, load_detector
from jaxtoon.io.weights import load
from jaxtoon.media.pixels import Pixels
from jaxtoon.model.network import Model
from jaxtoon.model.predict import Predictor
from jaxtoon.pictures.controls import check_factors, check_parts
from jaxtoon.pictures.pasting import Field
from jaxtoon.pictures.styles import Style, load_style

MAX_STRENGTH = 100

Choice = Literal["all", "largest"] | int
AnyDetector = Detector | Callable[[Pixels], Sequence[Face]]
AnyModel = Predictor | Path | str | None


class Settings(NamedTuple):
    """`source` is a model, a network, or one field for all. Aligned input has no `detector`."""

    source: Predictor | Field
    strength: float
    most_faces: int | None
    detector: AnyDetector | None
    smallest: float | None
    style: Style | None
    crop: bool
    resize: dict[str, float]
    spare: tuple[str, ...]
    pick: tuple[int, ...]


def make_settings(
    *,
    model: AnyModel = None,
    field: ArrayLike | None = None,
    strength: float = 1.0,
    faces: Choice = "all",
    detector: AnyDetector | Path | str = "auto",
    smallest: float | None = None,
    style: Style | Path | str | None = None,
    crop: bool = False,
    aligned: bool = False,
    resize: Mapping[str, float] | None = None,
    spare: Iterable[str] = (),
    pick: Iterable[int] = (),
) -> Settings:
    """Check the options, and load whatever they name."""
    _check_strength(strength)
    if faces not in ("all", "largest") and not (isinstance(faces, int) and faces > 0):
        raise InputError(f"faces: must be all, largest or a positive number, not {faces}")
    if smallest is not None and not 0 < smallest < math.inf:
        raise InputError(f"smallest: must be a positive number of pixels, not {smallest}")
    return Settings(
        source=_source(model, field),
        strength=strength,
        most_faces=None if faces == "all" else 1 if faces == "largest" else faces,
        detector=None if aligned else detector if callable(detector) else load_detector(detector),
        smallest=smallest,
        style=style if style is None or callable(style) else load_style(style),
        crop=crop and not aligned,
        resize={part: float(by) for part, by in check_factors(resize).items() if by != 1},
        spare=check_parts(spare),
        pick=_check_pick(pick, faces),
    )


def _source(model: AnyModel, field: ArrayLike | None) -> Predictor | Field:
    if field is None:
        return model if isinstance(model, Model) or callable(model) else load(model)
    given = np.asarray(check_field(field), np.float32)
    if model is not None or given.ndim != 3 or not np.isfinite(given).all():
        raise InputError("field: must be finite, of shape (h, w, 2), and given without a model")
    return given


def _check_pick(pick: Iterable[int], faces: Choice) -> tuple[int, ...]:
    numbers = tuple(pick) if isinstance(pick, Iterable) else (pick,)
    if not all(isinstance(number, int | np.integer) and number > 0 for number in numbers):
        raise InputError(f"pick: faces are counted from 1, from the left; not {numbers}")
    if numbers and faces != "all":
        raise InputError("pick: chooses the faces itself, so leave out faces")
    return tuple(sorted(set(numbers)))


def _check_strength(strength: float) -> None:
    if not abs(strength) <= MAX_STRENGTH:
        raise InputError(f"strength: must be within {MAX_STRENGTH} of 0, not {strength}")
    if not SAFE_STRENGTHS[0] <= strength <= SAFE_STRENGTHS[1]:
        notice = "at a strength outside %g to %g the picture may fold over itself"
        logging.getLogger(__name__).warning(notice, *SAFE_STRENGTHS)
