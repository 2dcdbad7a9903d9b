"""The paper's ablation (section 5.2): each loss dropped in turn, and 16x16 against 32x32."""

import dataclasses
import logging
from pathlib import Path
from typing import Any

import numpy as np

from jaxtoon.core.quality import mean_field
from jaxtoon.evaluation.scores import Scores, predict_all, score
from jaxtoon.io.dataset import load_pairs, split_pairs
from jaxtoon.io.weights import load
from jaxtoon.media.files import atomic
from jaxtoon.media.photos import write_photo
from jaxtoon.model.recipes import Recipe
from jaxtoon.pictures.plots import warped
from jaxtoon.workflows.runs import train

VARIANTS: dict[str, dict[str, Any]] = {
    "all-losses": {},
    "no-warp-loss": {"warp": 0.0},
    "no-reconstruction-loss": {"reconstruction": 0.0},
    "no-smoothness-loss": {"smoothness": 0.0},
    "16x16-field": {"field_size": 16},
}
_COLUMNS = {
    "agreement": ("Agreement", ".3f"),
    "specificity": ("Specificity", ".3f"),
    "magnitude": ("Magnitude", ".2f"),
    "image_l1": ("Image L1", ".2f"),
    "warp_loss": ("Field L1", ".4f"),
    "smoothness_loss": ("Smoothness", ".0f"),
    "folds": ("Folds", ".1f"),
}


def ablate(data: Path, out: Path, recipe: Recipe, *, init: str | None = None) -> str:
    """Train every variant under `out`; write and give the table of their validation scores."""
    seen, pairs = split_pairs(load_pairs(data))
    fields = {}
    for name, changes in VARIANTS.items():
        logging.getLogger(__name__).info("training %s", name)
        train(data, out / name, dataclasses.replace(recipe, **changes), init=init)
        fields[name] = predict_all(load(out / name), pairs.photos)
    panels = [
        np.hstack([photo, *(warped(photo, each[index]) for each in fields.values()), caricature])
        for index, (photo, caricature) in enumerate(zip(*pairs[1:3], strict=True))
    ]
    write_photo(out / "ablation.png", np.vstack(panels[:12]))
    fields["mean field"] = np.broadcast_to(mean_field(seen.fields), pairs.fields.shape)
    fields["zero field"] = np.zeros_like(pairs.fields)
    together = np.zeros(len(pairs.names), int)
    table = _table({name: score(each, pairs, together) for name, each in fields.items()})
    with atomic(out / "ablation.md") as draft:
        draft.write_text(table)
    return table


def _table(rows: dict[str, Scores]) -> str:
    lines = [["Variant", *(title for title, _ in _COLUMNS.values())], ["---"] * (len(_COLUMNS) + 1)]
    for name, scores in rows.items():
        cells = ((scores[key], form) for key, (_, form) in _COLUMNS.items())
        lines.append([name, *("" if value is None else f"{value:{form}}" for value, form in cells)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
