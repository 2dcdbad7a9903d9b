"""Comparing the methods on a tree of clips: DIR/PERSON/CLIP."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from cyclo.core.metrics import Nearest, nearest, precision_recall
from cyclo.core.naming import Naming, threshold_for
from cyclo.matching.galleries import make_gallery
from cyclo.matching.scoring import distances
from cyclo.methods.choosing import compared_methods
from cyclo.methods.method import Method, Options
from jaxtoon.console import describe, progress
from jaxtoon.errors import FileError, InputError
from jaxtoon.media.videos import VIDEO_SUFFIXES, list_folder


class Entry(NamedTuple):
    """A clip as a probe and as an enrolled item, and when it is named."""

    probe: np.ndarray
    enrolled: np.ndarray
    naming: Naming | None


class Trial(NamedTuple):
    """One method on all clips. Rows of `distances` are probes; an unread clip's are infinite.

    `strips` counts those that each pair matches. `namings` has an entry for each clip read.
    """

    method: Method
    distances: Float[np.ndarray, "clips clips"]
    strips: Int[np.ndarray, "clips clips"]
    namings: dict[int, Naming | None]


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


def run_trials(folder: Path, options: Options, *, enrolled: str | None, probes: str) -> Evaluation:
    """Match every clip against every other, by each method that `options` leave open.

    Clips whose names fit the pattern `enrolled`, or else each person's first, form a gallery.
    The others that fit `probes` are identified against it.
    """
    people = _find_clips(folder)
    clips = [clip for person in people for clip in person]
    firsts = {person[0] for person in people}
    kept = np.array([clip.match(enrolled) if enrolled else clip in firsts for clip in clips], bool)
    known = {clip.parent for clip, keep in zip(clips, kept, strict=True) if keep}
    probing = ~kept & np.array([c.match(probes) and c.parent in known for c in clips], bool)
    if len(known) < 2 or not probing.any():
        raise FileError(folder, "needs two people to enrol, and another clip of one to probe")
    methods = compared_methods(options)
    entries = [_entries(clip, methods) for clip in progress(clips, "clips")]
    if not any(entries):
        raise FileError(folder, "none of the clips could be read")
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
    precision, recall = precision_recall(trial.distances, evaluation.same)
    own, other = evaluation.nearest_enrolled(trial)
    figures = {
        "detector": trial.method.settings["detector"],
        "features": trial.method.settings["features"],
        "unread": [str(c) for i, c in enumerate(evaluation.clips) if i not in trial.namings],
        "precision": _plain(precision),
        "recall": _plain(recall),
        "top1": _plain(np.mean(own < other)),
    }
    outcomes = [
        _outcome(evaluation, trial, probe, naming)
        for probe, naming in trial.namings.items()
        if naming and evaluation.probes[probe]
    ]
    if not outcomes:
        return figures | dict.fromkeys(("threshold", "named", "strangers_named"))
    thresholds, named, strangers = np.array(outcomes).T
    return figures | {
        "threshold": _plain(np.median(thresholds)),
        "named": _plain(named.sum() / len(own)),
        "strangers_named": _plain(strangers.sum() / len(own)),
    }


def _outcome(
    evaluation: Evaluation, trial: Trial, probe: int, naming: Naming
) -> tuple[float, bool, bool]:
    """A probe's threshold, whether it is rightly named, and whether it is named as a stranger."""
    row = trial.distances[probe]
    people: dict[Path, tuple[float, int]] = {}  # the distance and strips of each one's best match
    for index in sorted(np.flatnonzero(evaluation.enrolled & np.isfinite(row)), key=row.item):
        match = float(row[index]), int(trial.strips[probe, index])
        people.setdefault(evaluation.clips[index].parent, match)
    own, own_strips = people.pop(evaluation.clips[probe].parent, (np.inf, 0))
    rivals = [distance for distance, _ in people.values()]
    other, other_strips = next(iter(people.values()), (np.inf, 0))
    threshold = threshold_for(naming, rivals, strips=own_strips)
    named_wrongly = other < threshold_for(naming, rivals[1:], strips=other_strips)
    return threshold, own < min(threshold, other), named_wrongly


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


def _entries(clip: Path, methods: dict[str, Method]) -> dict[str, Entry]:
    """A clip by each method that can read it. Methods that read it alike share the turn."""
    entries, failures = {}, set()
    turns: dict[object, Any] = {}
    for config, method in methods.items():
        reader = getattr(method.read, "func", method.read)
        try:
            turn = turns[reader] = turns.get(reader) or method.read(clip)
            entries[config] = Entry(method.probe(turn), method.enrolled(turn), method.naming(turn))
        except (InputError, OSError) as error:
            failures.add(describe(error))
    for failure in sorted(failures):
        logging.getLogger(__name__).info("%s (counted as a miss)", failure)
    return entries


def _trial(method: Method, entries: dict[int, Entry], clips: int) -> Trial:
    table, lengths = np.full((clips, clips), np.inf, np.float32), np.zeros((2, clips), int)
    if entries:
        gallery = make_gallery([entry.enrolled for entry in entries.values()])
        for index, entry in progress(entries.items(), method.settings["config"]):
            found = np.asarray(distances(entry.probe, gallery, **method.matching))
            table[index, list(entries)] = found / method.unit(entry.probe.shape[1])
            lengths[:, index] = len(entry.probe), len(entry.enrolled)
    namings = {index: entry.naming for index, entry in entries.items()}
    return Trial(method, table, np.minimum.outer(*lengths), namings)
