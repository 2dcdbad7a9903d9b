"""Ways to train: the paper's, and the default."""

import math
from dataclasses import dataclass
from typing import Any

import optax

from jaxtoon.core.augment import Augmentation
from jaxtoon.errors import InputError
from jaxtoon.model.network import STAGES

_PAPER_JITTER = Augmentation(brightness=0.1, contrast=0.1, saturation=0.1, hue=0.05)


@dataclass(frozen=True)
class Recipe:
    """All that decides a run's result but its data and first weights. Defaults are the paper's."""

    steps: int = 30_000
    batch_size: int = 16
    learning_rate: float = 1e-4
    reconstruction: float = 1.0  # the weights of the paper's three losses
    warp: float = 0.7
    smoothness: float = 1e-6
    field_size: int = 32
    input_size: int = 256
    members: int = 0  # an ensemble head, which brings its own loss and optimiser
    frozen: tuple[str, ...] = ()
    bfloat16: bool = False
    augmentation: Augmentation = _PAPER_JITTER
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "learning_rate"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name}: must be above 0, not {getattr(self, name)}")
        for name in ("reconstruction", "warp", "smoothness", "seed"):
            if not 0 <= getattr(self, name) < 2**32:
                raise InputError(f"{name}: must be from 0 to 2**32, not {getattr(self, name)}")
        if not (self.members or self.reconstruction or self.warp):
            raise InputError("without the reconstruction and the warp loss, nothing is learnt")
        if unknown := set(self.frozen) - set(STAGES):
            raise InputError(f"frozen: the stages are {', '.join(STAGES)}, not {unknown.pop()}")


RECIPES = {
    "paper": Recipe(),
    "default": Recipe(
        steps=400,
        learning_rate=3e-3,
        reconstruction=0,
        warp=0,
        smoothness=0,
        input_size=128,
        members=6,
        frozen=STAGES,
        augmentation=Augmentation(0.35, 0.2, 1, turn=0.08, zoom=0.05, shift=0.05),
    ),
}


def optimiser(recipe: Recipe) -> Any:
    """The recipe's Optax transformation."""
    if not recipe.members:
        rate = optax.exponential_decay(recipe.learning_rate, 500, 0.95, staircase=True)
        return optax.adam(rate, b1=0.5, b2=0.999)

    def adamw(factor: float, decay: float) -> Any:
        peak, warm_up = factor * recipe.learning_rate, recipe.steps // 20
        rate = optax.warmup_cosine_decay_schedule(0, peak, warm_up, recipe.steps)
        return optax.adamw(rate, weight_decay=decay)

    def groups(params: dict[str, Any]) -> dict[str, Any]:
        return dict.fromkeys(params, "trunk") | {"head": {name: name for name in params["head"]}}

    parts = {"trunk": adamw(0.01, 0), "convolutional": adamw(1, 1), "local": adamw(7, 1)}
    return optax.partition(parts, groups)
