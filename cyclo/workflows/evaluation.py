"""Comparing the methods on a tree of clips: DIR/PERSON/CLIP."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from cyclo.core.metrics import Nearest, named_rates, nearest, precision_recall
from cyclo.io.turns import Filmed, Posed, completed
from cyclo.matching.galleries import make_gallery
from cyclo.matching.scoring import distances
from cyclo.workflows.methods import (
    CONFIGS,
    Method,
    Options,
    choose_method,
    matching_of,
    settings_of,
    threshold_of,
    unit_of,
)
from cyclo.workflows.pictures import picture_of
from cyclo.workflows.strips import read_turn, strips_of
from jaxtoon.console import describe, progress
from jaxtoon.errors import InputError
from jaxtoon.media.photos import Pixels
from jaxtoon.media.videos import VIDEO_SUFFIXES, list_folder

_PAPERS = ("paper", "normalised", "view")
_DEFAULTS = Options()


class Entry(NamedTuple):
    """A clip as a probe, as an enrolled item and as a picture."""

    probe: np.ndarray
    enrolled: np.ndarray
    picture: Pixels


class Trial(NamedTuple):
    """One method on all clips. Rows of `distances` are probes; an unread clip's are infinite."""

    method: Method
    distances: Float[np.ndarray, "clips clips"]
    pictures: dict[int, Pixels]


class Evaluation(NamedTuple):
    """`enrolled` and `probes` mark the clips of the trial with a gallery."""

    clips: list[Path]
    enrolled: Bool[np.ndarray, " clips"]
    probes: Bool[np.ndarray, " clips"]
    trials: dict[str, Trial]

    @property
    def same(self) -> Bool[np.ndarray, "clips clips"]:
        people = np.array([clip.parent.name for clip in self.clips])
        return np.asarray(people[:, None] == people)

    def nearest_enrolled(self, trial: Trial) -> Nearest:
        part = np.ix_(self.probes, self.enrolled)
        return nearest(trial.distances[part], self.same[part])


def evaluate(
    folder: Path | str,
    *,
    enrolled: str | None = None,
    probes: str = "*",
    options: Options = _DEFAULTS,
) -> Evaluation:
    """Match every clip against every other, by each method or by the one config that is chosen.

    Clips whose names fit the pattern `enrolled`, or else each person's first, form a gallery.
    The others that fit `probes` are identified against it.
    """
    people = _find_clips(Path(folder))
    clips = [clip for person in people for clip in person]
    firsts = {person[0] for person in people}
    kept = np.array([clip.match(enrolled) if enrolled else clip in firsts for clip in clips], bool)
    known = {clip.parent for clip, keep in zip(clips, kept, strict=True) if keep}
    probing = ~kept & np.array([c.match(probes) and c.parent in known for c in clips], bool)
    if len(known) < 2 or not probing.any():
        raise InputError(f"{folder}: needs two people to enrol, and another clip of one to probe")
    methods = _methods(options)
    entries = [_entries(clip, methods) for clip in progress(clips, "clips")]
    if not any(entries):
        raise InputError(f"{folder}: none of the clips could be read")
    trials = {
        config: _trial(
            method, {i: e[config] for i, e in enumerate(entries) if config in e}, len(clips)
        )
        for config, method in methods.items()
    }
    return Evaluation(clips, kept, probing, trials)


def summarise(evaluation: Evaluation) -> dict[str, Any]:
    """The figures, as plain values."""
    return {
        "people": len({clip.parent for clip in evaluation.clips}),
        "clips": len(evaluation.clips),
        "enrolled": int(evaluation.enrolled.sum()),
        "probes": int(evaluation.probes.sum()),
        "methods": {name: _figures(evaluation, t) for name, t in evaluation.trials.items()},
    }


def _figures(evaluation: Evaluation, trial: Trial) -> dict[str, Any]:
    clips, settings = evaluation.clips, settings_of(trial.method)
    precision, recall = precision_recall(trial.distances, evaluation.same)
    threshold = threshold_of(trial.method, int(evaluation.enrolled.sum()))
    named, strangers = named_rates(
        evaluation.nearest_enrolled(trial), np.array([np.inf, threshold])
    )
    calibrated = np.isfinite(threshold)
    return {
        "detector": settings["detector"],
        "features": settings["features"],
        "unread": [str(clip) for index, clip in enumerate(clips) if index not in trial.pictures],
        "precision": _plain(precision),
        "recall": _plain(recall),
        "top1": _plain(named[0]),
        "threshold": _plain(threshold) if calibrated else None,
        "named": _plain(named[1]) if calibrated else None,
        "strangers_named": _plain(strangers[1]) if calibrated else None,
    }


def _plain(values: Any) -> Any:
    return np.asarray(values, float).round(4).tolist()


def _find_clips(folder: Path) -> list[list[Path]]:
    people = (
        [
            clip
            for clip in list_folder(person)
            if clip.is_dir() or clip.suffix.lower() in VIDEO_SUFFIXES
        ]
        for person in list_folder(folder)
        if person.is_dir()
    )
    return [clips for clips in people if clips]


def _methods(options: Options) -> dict[str, Method]:
    """The paper's config stands for its three methods. All share one detector."""
    configs = {None: CONFIGS, "paper": _PAPERS}.get(options.config, [str(options.config)])
    shared = options._replace(detector=options.detector or (None if options.config else "auto"))
    methods = {}
    for config in configs:
        own = shared._replace(config=config)
        if len(configs) > 1 and config != "paper":  # each takes only the options that apply to it
            own = own._replace(band=None, features=own.features if config == "default" else None)
        methods[config] = choose_method(own)
    return methods


def _entries(clip: Path, methods: dict[str, Method]) -> dict[str, Entry]:
    """A clip by each method that can read it. The paper's methods share one volume."""
    entries, failures = {}, set()
    turns: dict[bool, Posed | Filmed] = {}
    for config, method in methods.items():
        posed = config == "default"
        try:
            turn = turns[posed] = turns.get(posed) or read_turn(clip, method)
            strips = (strips_of(form, method) for form in (turn, completed(turn)))
            entries[config] = Entry(next(strips), next(strips), picture_of(turn, method))
        except (InputError, OSError) as error:
            failures.add(describe(error))
    for failure in sorted(failures):
        logging.getLogger(__name__).info("%s (counted as a miss)", failure)
    return entries


def _trial(method: Method, entries: dict[int, Entry], clips: int) -> Trial:
    table = np.full((clips, clips), np.inf, np.float32)
    if entries:
        gallery = make_gallery([entry.enrolled for entry in entries.values()])
        for index, entry in progress(entries.items(), method.config):
            found = np.asarray(distances(entry.probe, gallery, **matching_of(method)))
            table[index, list(entries)] = found / unit_of(method, entry.probe.shape[1])
    return Trial(method, table, {index: entry.picture for index, entry in entries.items()})
