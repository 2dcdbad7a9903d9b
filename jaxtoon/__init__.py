"""Caricatures by geometric warping (AutoToon), in JAX.

Names load on first use, so that importing the package, or asking for `--help`, does not load JAX.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxtoon.core.augmentation import Augmentation as Augmentation
    from jaxtoon.core.augmentation import augment as augment
    from jaxtoon.core.losses import LossWeights as LossWeights
    from jaxtoon.core.losses import paper_losses as paper_losses
    from jaxtoon.core.losses import reconstruction_loss as reconstruction_loss
    from jaxtoon.core.losses import smoothness_loss as smoothness_loss
    from jaxtoon.core.losses import total_loss as total_loss
    from jaxtoon.core.losses import warp_loss as warp_loss
    from jaxtoon.core.pairs import Pair as Pair
    from jaxtoon.core.warping import warp_image as warp_image
    from jaxtoon.errors import InputError as InputError
    from jaxtoon.faces import Face as Face
    from jaxtoon.faces import load_detector as load_detector
    from jaxtoon.io.dataset import load_pairs as load_pairs
    from jaxtoon.io.weights import load as load
    from jaxtoon.io.weights import save as save
    from jaxtoon.media.photos import read_photo as read_photo
    from jaxtoon.media.photos import write_photo as write_photo
    from jaxtoon.model.heads import network_of as network_of
    from jaxtoon.model.heads import new_model as new_model
    from jaxtoon.model.network import Architecture as Architecture
    from jaxtoon.model.network import Model as Model
    from jaxtoon.model.predict import predict_field as predict_field
    from jaxtoon.model.recipes import RECIPES as RECIPES
    from jaxtoon.model.recipes import Recipe as Recipe
    from jaxtoon.model.step import State as State
    from jaxtoon.model.step import new_state as new_state
    from jaxtoon.model.step import train_step as train_step
    from jaxtoon.pictures.controls import Caricature as Caricature
    from jaxtoon.pictures.controls import caricature as caricature
    from jaxtoon.training.first_weights import first_model as first_model
    from jaxtoon.training.pairs import Pairs as Pairs
    from jaxtoon.training.pairs import split_pairs as split_pairs
    from jaxtoon.workflows.evaluating import evaluate as evaluate
    from jaxtoon.workflows.photos import warp_photo as warp_photo
    from jaxtoon.workflows.runs import train as train
    from jaxtoon.workflows.videos import warp_frames as warp_frames
    from jaxtoon.workflows.videos import warp_video as warp_video

_HOMES = {
    "Caricature": "pictures.controls",
    "Face": "faces",
    "InputError": "errors",
    "Model": "model.network",
    "caricature": "pictures.controls",
    "load": "io.weights",
    "load_detector": "faces",
    "predict_field": "model.predict",
    "read_photo": "media.photos",
    "warp_frames": "workflows.videos",
    "save": "io.weights",
    "warp_image": "core.warping",
    "warp_photo": "workflows.photos",
    "warp_video": "workflows.videos",
    "write_photo": "media.photos",
}
# `import *` leaves these out, since they load Optax, Orbax or TFDS.
_TRAINING_HOMES = {
    "Architecture": "model.network",
    "Augmentation": "core.augmentation",
    "LossWeights": "core.losses",
    "Pair": "core.pairs",
    "Pairs": "training.pairs",
    "RECIPES": "model.recipes",
    "Recipe": "model.recipes",
    "State": "model.step",
    "augment": "core.augmentation",
    "evaluate": "workflows.evaluating",
    "first_model": "training.first_weights",
    "load_pairs": "io.dataset",
    "network_of": "model.heads",
    "new_model": "model.heads",
    "new_state": "model.step",
    "paper_losses": "core.losses",
    "reconstruction_loss": "core.losses",
    "smoothness_loss": "core.losses",
    "split_pairs": "training.pairs",
    "total_loss": "core.losses",
    "train": "workflows.runs",
    "train_step": "model.step",
    "warp_loss": "core.losses",
}
__all__ = list(_HOMES)
_HOMES |= _TRAINING_HOMES


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
