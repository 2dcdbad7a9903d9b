"""Judging a model on held-out pairs, or a way of training by cross-validation."""

import logging
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtoon.core.batches import map_batches
from jaxtoon.core.quality import mean_field
from jaxtoon.errors import InputError
from jaxtoon.evaluation.personality import of_people, trait_changes
from jaxtoon.evaluation.scores import (
    BATCH,
    Fields,
    Scores,
    face_agreements,
    predict_all,
    score,
    stability,
)
from jaxtoon.model.predict import Predictor
from jaxtoon.pictures.controls import mesh_points
from jaxtoon.training.pairs import Pairs, assign_groups, photo_digests

_MOST_GROUPS = 5


class Evaluation(NamedTuple):
    """`scores` has "model", "mean_field", "zero_field" and "artist"; `stability` has cosines.

    `personality` has the measures of `jaxtoon.evaluation.personality`.
    """

    method: str
    warning: str | None
    pairs: Pairs
    fields: Fields
    scores: dict[str, Scores]
    stability: dict[str, Float[np.ndarray, " n"]]
    personality: dict[str, Any]


def judge(model: Predictor, pairs: Pairs, training: Pairs | None) -> Evaluation:
    """Score a model on held-out pairs. The mean field is that of its `training` pairs, if given."""
    together = np.zeros(len(pairs.names), int)
    if training:
        groups, means = together, np.broadcast_to(mean_field(training.fields), pairs.fields.shape)
        method = "The mean field is that of its training pairs."
    else:
        groups = _groups(pairs, min(_MOST_GROUPS, max(2, len(pairs.names) // 2)))
        means = _mean_fields(pairs, groups)
        method = f"The mean field is cross-validated on these pairs, in {groups.max() + 1} folds."
    fields = predict_all(model, pairs.photos)
    scores = {"model": score(fields, pairs, together)} | _baselines(pairs, means, groups)
    steady = stability(model, pairs.photos, fields)
    return Evaluation(method, None, pairs, fields, scores, steady, _personality(pairs, fields))


def cross_validate(pairs: Pairs, train: Callable[[Pairs], Predictor], count: int) -> Evaluation:
    """Score each of `count` groups with the model that `train` makes from the others."""
    groups = _groups(pairs, count)
    predictions, cosines = [], []
    for group in range(count):
        logging.getLogger(__name__).info("fold %d of %d", group + 1, count)
        model, photos = train(pairs.take(groups != group)), pairs.photos[groups == group]
        predictions.append(predict_all(model, photos))
        cosines.append(stability(model, photos, predictions[-1]))
    places = np.argsort(np.argsort(groups, kind="stable"))
    fields = np.concatenate(predictions)[places]
    steady = {name: np.concatenate([part[name] for part in cosines])[places] for name in cosines[0]}
    scores = {"model": score(fields, pairs, groups)}
    scores |= _baselines(pairs, _mean_fields(pairs, groups), groups)
    method = (
        f"Cross-validation of {len(groups)} pairs in {count} folds. Each face is scored by a "
        "model, and a mean field, made from the other folds."
    )
    return Evaluation(method, None, pairs, fields, scores, steady, _personality(pairs, fields))


def as_record(evaluation: Evaluation) -> dict[str, Any]:
    """The evaluation's figures as JSON values."""
    agreements = face_agreements(evaluation.fields, evaluation.pairs.fields).tolist()
    return {
        "method": evaluation.method,
        "warning": evaluation.warning,
        "scores": evaluation.scores,
        "personality": evaluation.personality,
        "stability": {
            change: {"mean": float(cosines.mean()), "least": float(cosines.min())}
            for change, cosines in evaluation.stability.items()
        },
        "faces": [
            {"name": name, "agreement": agreement}
            for name, agreement in zip(evaluation.pairs.names, agreements, strict=True)
        ],
    }


def warn_of_seen(pairs: Pairs, digests: Collection[str], names: Collection[str]) -> str | None:
    """Log and give a warning, if any pair has a training photo's checksum or name."""
    known = zip(photo_digests(pairs), pairs.names, strict=True)
    seen = sum(digest in digests or name in names for digest, name in known)
    if not seen:
        return None
    warning = f"{seen} of these pairs seem to be the model's training pairs, which flatters it"
    logging.getLogger(__name__).warning(warning)
    return warning


def _personality(pairs: Pairs, fields: Fields) -> dict[str, Any]:
    points = map_batches(lambda photos: mesh_points(photos / np.float32(255)), BATCH, pairs.photos)
    return of_people(trait_changes(fields, points))


def _groups(pairs: Pairs, count: int) -> Int[np.ndarray, " n"]:
    if len(pairs.names) < 2:
        raise InputError(f"{pairs.names[0]}: is the only pair; this evaluation takes two or more")
    if not 2 <= count <= len(pairs.names):
        raise InputError(f"folds: must be from 2 to the {len(pairs.names)} pairs, not {count}")
    return assign_groups(pairs.names, count)


def _mean_fields(pairs: Pairs, groups: Int[np.ndarray, " n"]) -> Fields:
    """For each pair, the mean field of the groups that it is not in."""
    means = [mean_field(pairs.fields[groups != group]) for group in range(groups.max() + 1)]
    return np.stack([means[group] for group in groups])


def _baselines(pairs: Pairs, means: Fields, groups: Int[np.ndarray, " n"]) -> dict[str, Scores]:
    rivals = {"mean_field": means, "zero_field": np.zeros_like(means), "artist": pairs.fields}
    return {name: score(fields, pairs, groups) for name, fields in rivals.items()}
