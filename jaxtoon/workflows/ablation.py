"""The paper's ablation (section 5.2): each loss dropped in turn, and 16x16 against 32x32."""

import dataclasses
import logging
from pathlib import Path
from typing import Any

from jaxtoon.evaluation.scores import predict_all
from jaxtoon.evaluation.variants import variants_picture, variants_table
from jaxtoon.io.dataset import load_pairs
from jaxtoon.io.run_folders import check_run_folder
from jaxtoon.io.weights import load
from jaxtoon.media.outputs import check_untyped, write_text
from jaxtoon.media.photos import write_photo
from jaxtoon.model.recipes import Recipe
from jaxtoon.training.pairs import reshaped_pairs, split_pairs
from jaxtoon.workflows.runs import train

VARIANTS: dict[str, dict[str, Any]] = {
    "all-losses": {},
    "no-warp-loss": {"warp": 0.0},
    "no-reconstruction-loss": {"reconstruction": 0.0},
    "no-smoothness-loss": {"smoothness": 0.0},
    "16x16-field": {"field_size": 16},
}
TABLE, PICTURE = "ablation.md", "ablation.png"


def ablate(data: Path, out: Path, recipe: Recipe, *, init: str | None = None) -> str:
    """Train every variant under `out`; write and give the table of their validation scores."""
    for name in (TABLE, PICTURE):
        check_untyped(out / name)
    for name in VARIANTS:
        check_run_folder(out / name)
    recipes = {name: dataclasses.replace(recipe, **changes) for name, changes in VARIANTS.items()}
    training, pairs = split_pairs(reshaped_pairs(load_pairs(data), data))
    fields = {}
    for name, variant in recipes.items():
        logging.getLogger(__name__).info("training %s", name)
        train(data, out / name, variant, init=init)
        fields[name] = predict_all(load(out / name), pairs.photos)
    write_photo(out / PICTURE, variants_picture(fields, pairs), marked=True)
    table = variants_table(fields, pairs, training)
    write_text(out / TABLE, table)
    return table
