"""Whether a trained style gets the personal head."""

import logging

from jaxtoon.core.quality import sameness
from jaxtoon.io.mesh import shipped_mesh
from jaxtoon.model.network import Model, with_mesh
from jaxtoon.model.recipes import Recipe
from jaxtoon.training.pairs import Pairs

_MOST_SAMENESS = 0.3  # the AutoToon artists' is 0.09


def is_personal(recipe: Recipe, pairs: Pairs) -> bool:
    """An artist who does much the same to everybody wants that back, and no departures."""
    if not (recipe.personal and recipe.members and len(pairs.names) > 1):
        return False
    personal = bool(sameness(pairs.fields) < _MOST_SAMENESS)
    if personal:
        logging.getLogger(__name__).info(
            "these caricatures differ from face to face, so the model also enlarges what is "
            "distinctive in each face; --style-only leaves that out"
        )
    return personal


def finished(model: Model, *, personal: bool) -> Model:
    """A model in training is a plain ensemble. This is the one that is used."""
    return with_mesh(model, shipped_mesh()) if personal else model
