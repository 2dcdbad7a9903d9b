"""A run's Orbax checkpoints: the latest, and the one that did best on the validation pairs."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import jax
from orbax.checkpoint import v1 as ocp

from jaxtoon.errors import InputError
from jaxtoon.model.step import State

FORMAT_VERSION = 1
BEST_BY = "validation_agreement"
Record = dict[str, float]


class Progress(NamedTuple):
    step: int
    state: State
    records: list[Record]


@contextmanager
def open_checkpoints(folder: Path, settings: Mapping[str, Any]) -> Iterator[Any]:
    """The Orbax checkpointer of a run with these settings, which must be JSON values."""
    policies = ocp.training.preservation_policies
    best = policies.BestN(get_metric_fn=lambda record: record.get(BEST_BY, -math.inf), n=1)
    with ocp.training.Checkpointer(
        folder.resolve(),
        preservation_policy=policies.AnyPreservationPolicy([policies.LatestN(1), best]),
        cleanup_tmp_directories=True,
    ) as checkpoints:
        if checkpoints.latest:
            _check_settings(folder, _notes(checkpoints), settings)
        yield checkpoints


def save_progress(checkpoints: Any, progress: Progress, settings: Mapping[str, Any]) -> None:
    notes = {"version": FORMAT_VERSION, "settings": settings, "records": progress.records}
    metrics = progress.records[-1] if progress.records else {}
    checkpoints.save(
        progress.step, _tree(progress.state), metrics=metrics, custom_metadata=notes, force=True
    )


def latest_progress(checkpoints: Any, like: State) -> Progress:
    """The latest checkpoint, placed on the devices of `like`."""
    step = checkpoints.latest.step
    tree = checkpoints.load(step, _tree(like))
    model = type(like.model)(tree["variables"], like.model.architecture)
    moments = jax.tree.unflatten(jax.tree.structure(like.optimiser_state), tree["optimiser"])
    return Progress(step, State(model, moments, like.frozen), _notes(checkpoints)["records"])


def _tree(state: State) -> dict[str, Any]:
    """Plain containers, so that the format does not depend on the names of Optax's classes."""
    return {"variables": state.model.variables, "optimiser": jax.tree.leaves(state.optimiser_state)}


def _notes(checkpoints: Any) -> dict[str, Any]:
    return dict(checkpoints.metadata(checkpoints.latest.step).custom_metadata)


def _check_settings(folder: Path, notes: dict[str, Any], settings: Mapping[str, Any]) -> None:
    if notes["version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: has format {notes['version']}; upgrade jaxtoon to read it")
    for name, stored in notes["settings"].items():
        if settings[name] != stored:
            raise InputError(
                f"{folder}: belongs to a run whose {name} is {stored}, not {settings[name]}; "
                "repeat its command to resume it, or choose another folder"
            )
