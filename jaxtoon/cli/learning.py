"""The commands that train: `train` and `ablate`."""

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from tyro.conf import arg

if TYPE_CHECKING:
    from jaxtoon.model.recipes import Recipe

Folder = Annotated[Path, arg(metavar="DIR")]
Count = Annotated[int | None, arg(metavar="N", help_behavior_hint="")]
Number = Annotated[float | None, arg(metavar="X", help_behavior_hint="")]
Start = Annotated[str | None, arg(metavar="NAME|FILE", help_behavior_hint="")]
Stage = Literal["stem", "layer1", "layer2"]


@dataclasses.dataclass(frozen=True)
class Changes:
    """Changes to the recipe."""

    steps: Count = None
    """The length of the run."""
    batch_size: Count = None
    """Pairs in each step, over all devices."""
    learning_rate: Number = None
    """The head's highest learning rate."""
    reconstruction: Number = None
    """The weight of the image loss; 0 drops it."""
    warp: Number = None
    """The weight of the field loss; 0 drops it."""
    smoothness: Number = None
    """The weight of the cosine smoothness loss; 0 drops it."""
    field_size: Annotated[Literal[16, 32] | None, arg(metavar="16|32", help_behavior_hint="")] = (
        None
    )
    """Points along each side of the field."""
    frozen: Annotated[
        tuple[Stage, ...] | None, arg(metavar="[STAGE...]", help_behavior_hint="")
    ] = None
    """Which of stem, layer1 and layer2 do not learn; name none to train all."""
    bfloat16: bool = False
    """Compute the trunk in bfloat16."""
    seed: Count = None
    """Decides new weights, batches and augmentation."""


def train(
    data: Folder,
    out: Folder,
    changes: Annotated[Changes, arg(name="")],
    config: Literal["default", "paper"] = "default",
    init: Start = None,
    all_pairs: bool = False,
    style_only: bool = False,
    checkpoint_every: Annotated[int, arg(metavar="N")] = 100,
    cluster: Annotated[tuple[str, int, int] | None, arg(metavar="HOST:PORT COUNT RANK")] = None,
) -> None:
    """Teach a model an artist's style. Repeat the command to resume a run that was stopped.

    Example: jaxtoon train --data pairs --init default --out my-style

    Args:
        data: A folder with photos/ and caricatures/, paired by name.
        out: The run's folder, which --model then takes.
        config: The recipe: ours, or the paper's.
        init: default (the shipped model), imagenet, random, or a file. Without it, a new head.
        all_pairs: Learn from every pair, and keep none for validation.
        style_only: Never add the face mesh, which enlarges what is distinctive in each face.
        checkpoint_every: Steps between checkpoints.
        cluster: Be process RANK, from 0, of COUNT. The first one listens at HOST:PORT.
    """
    import jax

    from jaxtoon.training.cluster import join_cluster

    if cluster:
        join_cluster(*cluster)
    from jaxtoon.io.weights import RUN_MODEL
    from jaxtoon.workflows import runs

    recipe = _recipe(config, changes)
    recipe = dataclasses.replace(recipe, personal=recipe.personal and not style_only)
    records = runs.train(
        data, out, recipe, init=init, validate=not all_pairs, checkpoint_every=checkpoint_every
    )
    agreement = records[-1].get("validation_agreement")
    verdict = "" if agreement is None else f" (agreement on validation pairs: {agreement:.2f})"
    if jax.process_index() == 0:
        print(f"wrote {out / RUN_MODEL}{verdict}", file=sys.stderr)


def ablate(
    data: Folder, out: Folder, changes: Annotated[Changes, arg(name="")], init: Start = None
) -> None:
    """Train the paper's recipe without each loss in turn and with a 16x16 field, and compare.

    Example: jaxtoon ablate --data pairs --out ablation --steps 300

    Args:
        data: A folder with photos/ and caricatures/, paired by name.
        out: The folder for the five runs, the table and a picture.
        init: The weights to start from, as for `jaxtoon train`.
    """
    from jaxtoon.workflows import ablation

    print(ablation.ablate(data, out, _recipe("paper", changes), init=init), end="")
    print(f"wrote {out / ablation.TABLE} and {out / ablation.PICTURE}", file=sys.stderr)


def _recipe(config: str, changes: Changes) -> "Recipe":
    from jaxtoon.model.recipes import RECIPES

    given = {name: value for name, value in vars(changes).items() if value is not None}
    return dataclasses.replace(RECIPES[config], **given)
