"""Several models' fields for the same pairs, side by side: as a table, and as a picture."""

import numpy as np

from jaxtoon.core.quality import mean_field
from jaxtoon.evaluation.scores import MEASURES, Fields, score
from jaxtoon.media.pixels import Pixels
from jaxtoon.pictures.plots import warped
from jaxtoon.training.pairs import Pairs

_MOST_ROWS = 12
_COLUMNS = (
    "agreement",
    "specificity",
    "magnitude",
    "image_l1",
    "warp_loss",
    "smoothness_loss",
    "folds",
)


def variants_picture(fields: dict[str, Fields], pairs: Pairs) -> Pixels:
    """A row for each face: the photo, each variant's caricature, and the artist's."""

    def row(index: int) -> Pixels:
        toons = (warped(pairs.photos[index], each[index]) for each in fields.values())
        return np.hstack([pairs.photos[index], *toons, pairs.caricatures[index]])

    return np.vstack([row(index) for index in range(min(len(pairs.names), _MOST_ROWS))])


def variants_table(fields: dict[str, Fields], pairs: Pairs, training: Pairs) -> str:
    """Their scores in Markdown, with those of the training pairs' mean field and the zero field."""
    mean = np.broadcast_to(mean_field(training.fields), pairs.fields.shape)
    rows = fields | {"mean field": mean, "zero field": np.zeros_like(pairs.fields)}
    lines = [["Variant", *(MEASURES[key][0] for key in _COLUMNS)], ["---"] * (len(_COLUMNS) + 1)]
    for name, predicted in rows.items():
        scores = score(predicted, pairs, np.zeros(len(pairs.names), int))
        cells = ((scores[key], MEASURES[key][1]) for key in _COLUMNS)
        lines.append([name, *("" if value is None else f"{value:{form}}" for value, form in cells)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
