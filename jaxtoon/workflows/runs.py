"""A training run in a folder: checkpoints to resume from, metrics, curves and the model."""

import dataclasses
import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import filelock
import jax
import numpy as np
from jaxtyping import Array

from jaxtoon.core import quality
from jaxtoon.core.losses import weighted_losses
from jaxtoon.core.pairs import Pair
from jaxtoon.errors import InputError
from jaxtoon.evaluation.scores import predict_all
from jaxtoon.io import checkpoints as stored
from jaxtoon.io.checkpoints import BEST_BY, Progress, Record
from jaxtoon.io.dataset import Pairs, load_pairs, split_pairs
from jaxtoon.io.weights import RUN_MODEL, save_model
from jaxtoon.media.files import atomic
from jaxtoon.model.heads import head_of
from jaxtoon.model.network import Model
from jaxtoon.model.recipes import Recipe
from jaxtoon.pictures.plots import write_curves
from jaxtoon.training import loop
from jaxtoon.training.first_weights import first_model

_RECORD_EVERY = 10


def train(
    data: Path,
    out: Path,
    recipe: Recipe,
    *,
    init: str | None = None,
    validate: bool = True,
    checkpoint_every: int = 100,
) -> list[Record]:
    """Train on a folder of pairs, or go on from `out`'s latest checkpoint. Gives the metrics."""
    if checkpoint_every < 1:
        raise InputError(f"checkpoint_every: must be above 0, not {checkpoint_every}")
    start = first_model(recipe, init)
    everything = load_pairs(data, field_size=recipe.field_size)
    pairs, held_out = split_pairs(everything) if validate else (everything, None)
    settings = _settings(recipe, pairs, init, start)
    with _claimed(out), stored.open_checkpoints(out / "checkpoints", settings) as checkpoints:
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
                model = loop.local(state.model)
                records[-1] |= _validate(model, held_out, recipe) if held_out else {}
                if jax.process_index() == 0:
                    _publish(out, model, records)
                stored.save_progress(checkpoints, Progress(step, state, records), settings)
        if done == recipe.steps and jax.process_index() == 0:
            _publish(out, loop.local(state.model), records)
    return records


@contextmanager
def _claimed(out: Path) -> Iterator[None]:
    """Keep a second run out of the folder, and a new run off a model that is already there."""
    if (out / RUN_MODEL).exists() and not (out / "checkpoints").exists():
        raise InputError(f"{out}: already holds a model; choose another folder")
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(out / f".lock{jax.process_index()}").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"{out}: another run is training in this folder") from None
    with lock:
        yield


def _settings(recipe: Recipe, pairs: Pairs, init: str | None, start: Model) -> Any:
    """What must be the same for a run to go on. Each value is as JSON would give it back."""
    digest = hashlib.sha256(pairs.photos.data)
    digest.update(pairs.caricatures.data)
    data = f"{len(pairs.names)} pairs ({digest.hexdigest()[:8]})"
    settings = {"data": data, "init": str(init)} | dataclasses.asdict(recipe)
    return json.loads(json.dumps(settings | dataclasses.asdict(start.architecture)))


def _means(parts: list[dict[str, Array]]) -> Record:
    fetched = jax.device_get(parts)
    return {name: float(np.mean([part[name] for part in fetched])) for name in fetched[0]}


def _validate(model: Model, pairs: Pairs, recipe: Recipe) -> Record:
    faces = zip(predict_all(model, pairs.photos), *pairs[1:], strict=True)
    means = _means([_judge(field, Pair(*pair), recipe) for field, *pair in faces])
    if "smoothness" in means:  # a sum over the batch, so bring it to the training batch's scale
        means["smoothness"] *= recipe.batch_size
    return {f"validation_{name}": value for name, value in means.items() if name != "loss"}


@partial(jax.jit, static_argnames="recipe")
def _judge(field: Array, pair: Pair, recipe: Recipe) -> dict[str, Array]:
    losses = weighted_losses(field, pair, weights=recipe.weights)
    return losses | {"agreement": quality.agreement(field[None], pair.field[None])}


def _publish(out: Path, model: Model, records: list[Record]) -> None:
    """These go before the checkpoint: a run killed between the two writes them again."""
    save = partial(save_model, model, half=head_of(model.architecture).half_precision)
    save(out / RUN_MODEL)
    scores = [record[BEST_BY] for record in records if BEST_BY in record]
    if scores and scores[-1] == max(scores):
        save(out / "best.safetensors")
    with atomic(out / "metrics.jsonl") as draft:
        draft.write_text("".join(json.dumps(record) + "\n" for record in records))
    write_curves(out / "curves.png", records)
