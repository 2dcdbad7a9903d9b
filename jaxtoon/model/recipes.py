"""Ways to train: the paper's, and the default."""

import math
from dataclasses import dataclass

from jaxtoon.core.augmentation import PAPER_AUGMENTATION, Augmentation
from jaxtoon.core.fields import check_field_size
from jaxtoon.core.losses import PAPER_WEIGHTS, LossWeights
from jaxtoon.errors import InputError
from jaxtoon.model.network import STAGES, check_stages


@dataclass(frozen=True)
class Recipe:
    """All that decides a run's result but its data and first weights. Defaults are the paper's."""

    steps: int = 30_000
    batch_size: int = 16
    learning_rate: float = 1e-4
    reconstruction: float = PAPER_WEIGHTS.reconstruction
    warp: float = PAPER_WEIGHTS.warp
    smoothness: float = PAPER_WEIGHTS.smoothness
    field_size: int = 32
    input_size: int = 256
    members: int = 0  # an ensemble head, which brings its own loss and optimiser
    personal: bool = False  # add the face mesh to an ensemble, unless the style is one for all
    frozen: tuple[str, ...] = ()
    bfloat16: bool = False
    augmentation: Augmentation = PAPER_AUGMENTATION
    seed: int = 0

    @property
    def weights(self) -> LossWeights:
        return LossWeights(self.reconstruction, self.warp, self.smoothness)

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "learning_rate"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name}: must be above 0, not {getattr(self, name)}")
        for name in ("reconstruction", "warp", "smoothness", "seed"):
            if not 0 <= getattr(self, name) < 2**32:
                raise InputError(f"{name}: must be from 0 to 2**32, not {getattr(self, name)}")
        if not (self.members or self.reconstruction or self.warp):
            raise InputError("without the reconstruction and the warp loss, nothing is learnt")
        check_field_size(self.field_size, "field_size")
        check_stages(self.frozen)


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
        personal=True,
        frozen=STAGES,
        augmentation=Augmentation(
            brightness=0.35, contrast=0.2, saturation=1, turn=0.08, zoom=0.05, shift=0.05
        ),
    ),
}
