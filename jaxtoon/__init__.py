"""Caricatures by geometric warping (AutoToon), in JAX.

Names load on first use, so that importing the package, or asking for `--help`, does not load JAX.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxtoon.core.warping import warp_image as warp_image
    from jaxtoon.errors import InputError as InputError
    from jaxtoon.faces import Face as Face
    from jaxtoon.faces import load_detector as load_detector
    from jaxtoon.io.weights import load as load
    from jaxtoon.media.photos import read_photo as read_photo
    from jaxtoon.media.photos import write_photo as write_photo
    from jaxtoon.model.network import Model as Model
    from jaxtoon.model.predict import Caricature as Caricature
    from jaxtoon.model.predict import caricature as caricature
    from jaxtoon.model.predict import predict_field as predict_field
    from jaxtoon.workflows.photos import warp_photo as warp_photo
    from jaxtoon.workflows.videos import warp_frames as warp_frames
    from jaxtoon.workflows.videos import warp_video as warp_video

_HOMES = {
    "Caricature": "model.predict",
    "Face": "faces",
    "InputError": "errors",
    "Model": "model.network",
    "caricature": "model.predict",
    "load": "io.weights",
    "load_detector": "faces",
    "predict_field": "model.predict",
    "read_photo": "media.photos",
    "warp_frames": "workflows.videos",
    "warp_image": "core.warping",
    "warp_photo": "workflows.photos",
    "warp_video": "workflows.videos",
    "write_photo": "media.photos",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
