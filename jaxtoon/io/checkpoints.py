"""A run's Orbax checkpoints: the latest, and the one that did best on the validation pairs."""

import json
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
_PART = "state"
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
            _check_settings(folder, _latest_notes(checkpoints), settings)
        yield checkpoints


def save_progress(checkpoints: Any, progress: Progress, settings: Mapping[str, Any]) -> None:
    notes = {"version": FORMAT_VERSION, "settings": settings, "records": progress.records}
    notes["marks_files"] = True  # the run's metrics and curves carry the mark of `media.outputs`
    metrics = progress.records[-1] if progress.records else {}
    parts = {_PART: _tree(progress.state)}
    checkpoints.save_checkpointables(
        progress.step, parts, metrics=metrics, custom_metadata=notes, force=True
    )


def latest_progress(checkpoints: Any, like: State) -> Progress:
    """The latest checkpoint, placed on the devices of `like`."""
    step = checkpoints.latest.step
    tree = checkpoints.load_checkpointables(step, {_PART: _tree(like)})[_PART]
    model = like.model.with_variables(**tree["variables"])
    moments = jax.tree.unflatten(jax.tree.structure(like.optimiser_state), tree["optimiser"])
    return Progress(step, State(model, moments, like.frozen), _latest_notes(checkpoints)["records"])


def settings_of(checkpoints: Any) -> dict[str, Any]:
    return dict(_latest_notes(checkpoints)["settings"])


def read_notes(checkpoint: Path) -> dict[str, Any] | None:
    """A checkpoint's notes if it is one of ours. Orbax is not asked: opening a folder tidies it."""
    try:
        notes = json.loads((checkpoint / "_CHECKPOINT_METADATA").read_bytes())["custom_metadata"]
        return dict(notes) if {"version", "settings", "records"} <= notes.keys() else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def _tree(state: State) -> dict[str, Any]:
    """Plain containers, so that the format does not depend on the names of Optax's classes."""
    return {"variables": state.model.variables, "optimiser": jax.tree.leaves(state.optimiser_state)}


def _latest_notes(checkpoints: Any) -> dict[str, Any]:
    return dict(checkpoints.checkpointables_metadata(checkpoints.latest.step).custom_metadata)


def _check_settings(folder: Path, notes: dict[str, Any], settings: Mapping[str, Any]) -> None:
    if notes["version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: has format {notes['version']}; upgrade jaxtoon to read it")
    for name, stored in notes["settings"].items():
        if settings[name] != stored:
            raise InputError(
                f"{folder}: belongs to a run whose {name} is {stored}, not {settings[name]}; "
                "repeat its command to resume it, or choose another folder"
            )
