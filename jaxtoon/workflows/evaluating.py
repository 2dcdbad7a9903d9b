"""Judging a model, or a recipe, on a folder of pairs."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from jaxtoon.evaluation import held_out
from jaxtoon.evaluation.held_out import Evaluation
from jaxtoon.evaluation.sitters import measure_sitters
from jaxtoon.io.dataset import load_pairs
from jaxtoon.io.weights import load, seen_photos
from jaxtoon.model.predict import Predictor
from jaxtoon.model.recipes import RECIPES
from jaxtoon.training.first_weights import first_model, photos_seen_by
from jaxtoon.training.loop import learn
from jaxtoon.training.pairs import PAPER_VALIDATION_IDS, Pairs, photo_digests, reshaped_pairs

Folder = str | os.PathLike[str]
_PAPER_IDS = range(1, 102)
_SHIPPED_NAMES = {f"{number:05}" for number in set(_PAPER_IDS) - PAPER_VALIDATION_IDS}


def evaluate(
    data: Folder | Pairs,
    *,
    model: Predictor | Folder | None = None,
    trained_on: Folder | Pairs | None = None,
    people: Sequence[Folder] = (),
    groups: Folder | None = None,
    labels: Folder | None = None,
) -> Evaluation:
    """Score a model's fields against an artist's, beside the mean field and the zero field.

    Args:
        data: Pairs that the model has not learnt from, or their folder.
        model: A `Model`, its path, or a callable from `(n, 256, 256, 3)` crops in [0, 1] to
            `(n, h, w, 2)` fields. The default is the shipped model.
        trained_on: The model's training pairs, to take the mean field from.
        people: Folders of portraits, on which sameness and response are measured in place of
            `data`. Those in PERSON/neutral and PERSON/smiling also give steadiness.
        groups: A CSV table with the columns file and group, beside its photos, for group gaps.
        labels: Meshes of those photos from `scripts/label_faces.py`, in place of our own mesh.
    """
    if model is None or isinstance(model, str | os.PathLike):
        predictor: Predictor = load(model)
        title, seen = (str(model), seen_photos(model)) if model else ("The shipped model", set())
    else:
        predictor, title, seen = model, "The given model", set()
    pairs, training = _pairs(data), None if trained_on is None else _pairs(trained_on)
    seen |= set(photo_digests(training)) if training else set()
    warning = held_out.warn_of_seen(pairs, seen, _SHIPPED_NAMES if model is None else ())
    table, meshes = (None if path is None else Path(path) for path in (groups, labels))
    own = measure_sitters(predictor, [*map(Path, people)], table, meshes)
    result = held_out.judge(predictor, pairs, training)
    origin = "" if isinstance(data, Pairs) else f" of {data}"
    method = f"{title} on the {len(pairs.names)} pairs{origin}. {result.method}"
    return result._replace(method=method, warning=warning, personality=result.personality | own)


def evaluate_recipe(
    data: Path, groups: int, config: str, init: str | None, steps: int | None
) -> Evaluation:
    """Cross-validate one of `RECIPES`, for its own number of steps or for `steps`."""
    recipe = RECIPES[config] if steps is None else dataclasses.replace(RECIPES[config], steps=steps)
    pairs, start = _pairs(data), first_model(recipe, init=init)
    names = _SHIPPED_NAMES if init == "default" else ()
    warning = held_out.warn_of_seen(pairs, photos_seen_by(init), names)
    result = held_out.cross_validate(pairs, lambda part: learn(part, recipe, start), groups)
    origin = f", from {init}" if init else ""
    method = f"The {config} recipe for {recipe.steps} steps{origin}, on {data}. {result.method}"
    return result._replace(method=method, warning=warning)


def _pairs(data: Folder | Pairs) -> Pairs:
    return data if isinstance(data, Pairs) else reshaped_pairs(load_pairs(data), data)
