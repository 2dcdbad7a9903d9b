"""Judging a model on held-out pairs, or a way of training by cross-validation."""

import dataclasses
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtoon.core.quality import mean_field
from jaxtoon.errors import InputError
from jaxtoon.evaluation.scores import Fields, Scores, face_agreements, predict_all, score, stability
from jaxtoon.io.dataset import PAPER_VALIDATION_IDS, Pairs, assign_folds, load_pairs
from jaxtoon.io.weights import load
from jaxtoon.model.network import Model
from jaxtoon.model.recipes import RECIPES
from jaxtoon.training.first_weights import first_model
from jaxtoon.training.loop import learn

_SHIPPED_NAMES = {f"{number:05}" for number in set(range(1, 102)) - PAPER_VALIDATION_IDS}


class Evaluation(NamedTuple):
    """`scores` has "model", "mean_field", "zero_field" and "artist"; `stability` has cosines."""

    method: str
    warning: str | None
    pairs: Pairs
    fields: Fields
    scores: dict[str, Scores]
    stability: dict[str, Float[np.ndarray, " n"]]


def evaluate_model(data: Path, model: Path | None, trained_on: Path | None) -> Evaluation:
    """Score a model, or the shipped one, on a folder of pairs that it should never have seen."""
    loaded, pairs = load(model), load_pairs(data)
    count = len(pairs.names)
    method = f"{model or 'The shipped model'} on the {count} pairs of {data}. The mean field is "
    if trained_on:
        training = load_pairs(trained_on)
        known = {photo.tobytes() for photo in training.photos}
        seen = sum(photo.tobytes() in known for photo in pairs.photos)
        folds = np.zeros(count, int)
        means = np.broadcast_to(mean_field(training.fields), pairs.fields.shape)
        method += f"that of {trained_on}."
    else:
        seen = 0 if model else len(_SHIPPED_NAMES.intersection(pairs.names))
        folds = _folds(pairs, min(5, max(2, count // 2)))
        means = _mean_fields(pairs, folds)
        method += f"cross-validated on these pairs, in {folds.max() + 1} folds."
    warning = _warn_of(seen)
    fields = predict_all(loaded, pairs.photos)
    scores = {"model": score(fields, pairs, np.zeros(count, int))} | _baselines(pairs, means, folds)
    steady = stability(loaded, pairs.photos, fields)
    return Evaluation(method, warning, pairs, fields, scores, steady)


def evaluate_recipe(
    data: Path, folds: int, config: str, init: str | None, steps: int | None
) -> Evaluation:
    """Cross-validate one of `RECIPES`, for its own number of steps or for `steps`."""
    recipe = RECIPES[config] if steps is None else dataclasses.replace(RECIPES[config], steps=steps)
    pairs = load_pairs(data)
    warning = _warn_of(len(_SHIPPED_NAMES.intersection(pairs.names)) if init == "default" else 0)
    result = cross_validate(
        pairs, lambda part: learn(part, recipe, first_model(recipe, init)), folds
    )
    origin = f", from {init}" if init else ""
    method = f"The {config} recipe for {recipe.steps} steps{origin}, on {data}. {result.method}"
    return result._replace(method=method, warning=warning)


def cross_validate(pairs: Pairs, train: Callable[[Pairs], Model], count: int) -> Evaluation:
    """Score each of `count` folds with the model that `train` makes from the others."""
    folds = _folds(pairs, count)
    predictions, cosines = [], []
    for fold in range(count):
        logging.getLogger(__name__).info("fold %d of %d", fold + 1, count)
        model, photos = train(pairs.take(folds != fold)), pairs.photos[folds == fold]
        predictions.append(predict_all(model, photos))
        cosines.append(stability(model, photos, predictions[-1]))
    places = np.argsort(np.argsort(folds, kind="stable"))
    fields = np.concatenate(predictions)[places]
    steady = {name: np.concatenate([part[name] for part in cosines])[places] for name in cosines[0]}
    scores = {"model": score(fields, pairs, folds)}
    scores |= _baselines(pairs, _mean_fields(pairs, folds), folds)
    method = (
        f"Cross-validation of {len(folds)} pairs in {count} folds. Each face is scored by a "
        "model, and a mean field, made from the other folds."
    )
    return Evaluation(method, None, pairs, fields, scores, steady)


def as_record(evaluation: Evaluation) -> dict[str, Any]:
    """The evaluation's figures as JSON values."""
    agreements = face_agreements(evaluation.fields, evaluation.pairs.fields).tolist()
    return {
        "method": evaluation.method,
        "warning": evaluation.warning,
        "scores": evaluation.scores,
        "stability": {
            change: {"mean": float(cosines.mean()), "least": float(cosines.min())}
            for change, cosines in evaluation.stability.items()
        },
        "faces": [
            {"name": name, "agreement": agreement}
            for name, agreement in zip(evaluation.pairs.names, agreements, strict=True)
        ],
    }


def _warn_of(seen: int) -> str | None:
    if not seen:
        return None
    warning = f"{seen} of these pairs seem to be the model's training pairs, which flatters it"
    logging.getLogger(__name__).warning(warning)
    return warning


def _folds(pairs: Pairs, count: int) -> Int[np.ndarray, " n"]:
    if len(pairs.names) < 2:
        raise InputError(f"{pairs.names[0]}: is the only pair; this evaluation takes two or more")
    if not 2 <= count <= len(pairs.names):
        raise InputError(f"folds: must be from 2 to the {len(pairs.names)} pairs, not {count}")
    return assign_folds(pairs.names, count)


def _mean_fields(pairs: Pairs, folds: Int[np.ndarray, " n"]) -> Fields:
    """For each pair, the mean field of the folds that it is not in."""
    means = [mean_field(pairs.fields[folds != fold]) for fold in range(folds.max() + 1)]
    return np.stack([means[fold] for fold in folds])


def _baselines(pairs: Pairs, means: Fields, folds: Int[np.ndarray, " n"]) -> dict[str, Scores]:
    rivals = {"mean_field": means, "zero_field": np.zeros_like(means), "artist": pairs.fields}
    return {name: score(fields, pairs, folds) for name, fields in rivals.items()}
