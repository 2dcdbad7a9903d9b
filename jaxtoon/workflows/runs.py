"""A training run in a folder: checkpoints to resume from, metrics, curves and the model."""

import dataclasses
import hashlib
import json
import logging
import os
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxtoon.errors import InputError
from jaxtoon.evaluation.validation import validation_metrics
from jaxtoon.io import checkpoints as stored
from jaxtoon.io import run_folders
from jaxtoon.io.checkpoints import BEST_BY, Progress, Record
from jaxtoon.io.dataset import load_pairs
from jaxtoon.io.weights import RUN_MODEL, save
from jaxtoon.model.heads import head_of
from jaxtoon.model.network import Model
from jaxtoon.model.recipes import Recipe
from jaxtoon.pictures.plots import write_curves
from jaxtoon.training import loop
from jaxtoon.training.first_weights import first_model, photos_seen_by
from jaxtoon.training.pairs import Pairs, photo_digests, reshaped_pairs, split_pairs
from jaxtoon.training.personalising import finished, is_personal

_RECORD_EVERY = 10  # steps


def train(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    recipe: Recipe,
    *,
    init: str | os.PathLike[str] | None = None,
    validate: bool = True,
    checkpoint_every: int = 100,
) -> list[Record]:
    """Train on a folder of pairs, or go on from `out`'s latest checkpoint. Gives the metrics."""
    if checkpoint_every < 1:
        raise InputError(f"checkpoint_every: must be above 0, not {checkpoint_every}")
    out = Path(out)
    run_folders.check_run_folder(out)
    start = first_model(recipe, init=init)
    everything = reshaped_pairs(load_pairs(data, field_size=recipe.field_size), data)
    pairs, held_out = split_pairs(everything) if validate else (everything, None)
    settings = _settings(recipe, pairs, init, start)
    publish = partial(_publish, out, photos_seen_by(init).union(photo_digests(pairs)))
    with (
        run_folders.claimed(out, jax.process_index()),
        stored.open_checkpoints(out / run_folders.CHECKPOINTS, settings) as checkpoints,
    ):
        if checkpoints.latest and "personal" not in stored.settings_of(checkpoints):
            del settings["personal"]  # a run that began without a face mesh ends without one
        personal = "personal" in settings and is_personal(recipe, pairs)
        if checkpoints.latest:
            like = loop.everywhere(loop.recipe_state(start, recipe))
            done, state, records = stored.latest_progress(checkpoints, like)
            logging.getLogger(__name__).info("%s: going on from step %d", out, done)
        else:
            done, state, records = 0, loop.first_state(pairs, recipe, start), []
        recent = []
        for step, state, losses in loop.train_from(done, state, pairs, recipe):  # noqa: B020
            recent.append(losses)
            due = step % checkpoint_every == 0 or step == recipe.steps
            if due or step % _RECORD_EVERY == 0:
                loop.check_finite((recent, state if due else None), step, out)
                records.append({"step": step, **_means(recent)})
                recent = []
            if due:
                model = finished(loop.local(state.model), personal=personal)
                records[-1] |= validation_metrics(model, held_out, recipe) if held_out else {}
                publish(model, records)
                stored.save_progress(checkpoints, Progress(step, state, records), settings)
        if done == recipe.steps:
            publish(finished(loop.local(state.model), personal=personal), records)
    return records


def _settings(recipe: Recipe, pairs: Pairs, init: object, start: Model) -> Any:
    """What must be the same for a run to go on. Each value is as JSON would give it back."""
    digest = hashlib.sha256(pairs.photos.data)
    digest.update(pairs.caricatures.data)
    data = f"{len(pairs.names)} pairs ({digest.hexdigest()[:8]})"
    settings = {"data": data, "init": str(init)} | dataclasses.asdict(recipe)
    return json.loads(json.dumps(dataclasses.asdict(start.architecture) | settings))


def _means(parts: list[loop.Losses]) -> Record:
    fetched = jax.device_get(parts)
    return {name: float(np.mean([part[name] for part in fetched])) for name in fetched[0]}


def _publish(out: Path, seen: set[str], model: Model, records: list[Record]) -> None:
    """These go before the checkpoint: a run killed between the two writes them again."""
    if jax.process_index() != 0:
        return
    run_folders.write_metrics(out, records)
    write = partial(save, model, half=head_of(model.architecture).half_precision, seen=seen)
    write(out / RUN_MODEL)
    scores = [record[BEST_BY] for record in records if BEST_BY in record]
    if scores and scores[-1] == max(scores):
        write(out / run_folders.BEST_MODEL)
    write_curves(out / run_folders.CURVES, records)
