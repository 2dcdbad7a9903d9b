"""Caricatures by geometric warping (AutoToon), in JAX.

Names load on first use, so that importing the package, or asking for `--help`, does not load JAX.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxtoon.core.warping import warp_image as warp_image
    from jaxtoon.errors import InputError as InputError
    from jaxtoon.io.weights import load as load
    from jaxtoon.model.predict import Caricature as Caricature
    from jaxtoon.model.predict import Model as Model
    from jaxtoon.model.predict import caricature as caricature
    from jaxtoon.model.predict import predict_field as predict_field

_HOMES = {
    "Caricature": "model.predict",
    "InputError": "errors",
    "Model": "model.predict",
    "caricature": "model.predict",
    "load": "io.weights",
    "predict_field": "model.predict",
    "warp_image": "core.warping",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
