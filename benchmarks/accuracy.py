"""Recognition on people whom the head model never saw: `python -m benchmarks.accuracy FOLDER`.

The Pointing'04 people are split in two, and each half probes with a head model trained on the
other. FOLDER keeps the two models. A gallery holds one level sweep of each person, from the
series that the probe is not from. The tables are those of docs/recognition.md.
"""

import itertools
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
from cyclo.workflows.methods import CONFIGS, STRANGERS

import cyclo
from benchmarks.harness import SHARED
from benchmarks.turning import HABITS
from cyclo.core.metrics import Strangers, precision_recall, stranger_threshold
from cyclo.workflows.evaluation import evaluate
from cyclo.workflows.training import train_heads
from jaxtoon.errors import InputError
from jaxtoon.media.photos import write_photo
from jaxtoon.media.videos import list_folder, read_frames

DATA = SHARED / "data" / "pointing04"
DETECTORS = ("yunet", "viola-jones")
PEOPLE = list_folder(DATA)
CLIPS = [clip for person in PEOPLE for clip in list_folder(person)]
PERSON = np.array([PEOPLE.index(clip.parent) for clip in CLIPS])
SERIES, TILT = np.array([clip.name[6:].split("_tilt") for clip in CLIPS], int).T
HALF, NEAR_LEVEL = PERSON % 2, abs(TILT) <= 15
SAME, UNSEEN = PERSON[:, None] == PERSON, HALF[:, None] == HALF
GALLERY = (TILT == 0) & (SERIES[:, None] != SERIES)


def main(folder: Path) -> None:
    logging.disable(logging.INFO)
    models = [folder / f"without-half-{half}.safetensors" for half in (0, 1)]
    for half, model in enumerate(models):
        if not model.exists():
            train_heads(PEOPLE[1 - half :: 2], SHARED / "data" / "autotoon" / "photos", model)
    tables = {detector: left_out(models, detector) for detector in DETECTORS}
    show("Method", "Detector", "All pairs: top 1", "top 2", "Tilt to 15", "Tilt 30", rule=True)
    for detector, table in tables.items():
        show("default", detector, *ranking(table))
    for detector in DETECTORS:
        trials = evaluate(DATA, options=cyclo.Options(detector=detector)).trials
        for config in CONFIGS[1:]:
            show(config, detector, *ranking(trials[config].distances))
    for detector, table in tables.items():
        strangers(detector, table)
    show(
        "Habit",
        *(f"{d}: {m}" for d in DETECTORS for m in ("top 1", "named", "strangers")),
        rule=True,
    )
    habits(models)


def show(*cells, rule=False):
    texts = (f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in cells)
    line = "| " + " | ".join(texts) + " |"
    print(f"\n{line}\n{'|---' * len(cells)}|" if rule else line, flush=True)


def left_out(models, detector):
    """Distances between all clips; each row is by the model that never saw the row's person."""
    options = (cyclo.Options("default", detector, model=model) for model in models)
    first, second = (evaluate(DATA, options=o).trials["default"].distances for o in options)
    return np.where(HALF[:, None], second, first)


def nearest(table, mask):
    return np.where(mask, table, np.inf).min(axis=1)


def ranking(table):
    """All pairs among the sweeps tilted by 15 degrees or less; top 1 among all the people."""
    part = np.ix_(NEAR_LEVEL, NEAR_LEVEL)
    precision, _ = precision_recall(table[part], SAME[part])
    right = nearest(table, GALLERY & SAME) < nearest(table, GALLERY & ~SAME)
    return *precision[:2].tolist(), right[NEAR_LEVEL].mean(), right[~NEAR_LEVEL].mean()


def strangers(detector, table):
    """Every gallery of each size that a half's people can form."""
    pairs = GALLERY & UNSEEN & ~SAME & NEAR_LEVEL[:, None] & np.isfinite(table)
    apart = [table[pairs & (half == HALF)[:, None]] for half in (0, 1)]
    fitted = [Strangers(float(each.mean()), float(each.std())) for each in apart]
    print(f"\n{detector}: {table[pairs].mean():.3f} +- {table[pairs].std():.3f}; halves: {fitted}")
    columns = ("Named: tilt to 15", "tilt 30", "Strangers named: tilt to 15", "tilt 30")
    show("Threshold", "People", *columns, rule=True)
    for source, by_half in {"shipped": [STRANGERS] * 2, "other half's": fitted[::-1]}.items():
        for size in (1, 2, 4):
            limits = (stranger_threshold(by_half[half], size) for half in HALF)
            rates = np.array([named(table, i, size, limit) for i, limit in enumerate(limits)]).T
            show(source, size, *(r[t].mean() for r in rates for t in (NEAR_LEVEL, ~NEAR_LEVEL)))
    own = nearest(table, GALLERY & SAME)
    for size in (10, 100, 10_000):  # too few people to count strangers; only the threshold's cost
        within = own < stranger_threshold(STRANGERS, size)
        show("shipped", size, within[NEAR_LEVEL].mean(), within[~NEAR_LEVEL].mean(), "", "")


def named(table, probe, size, limit):
    """How often a probe is named with its person among `size` enrolled, and without."""
    (own,), others = (table[probe, (GALLERY & UNSEEN & m)[probe]] for m in (SAME, ~SAME))
    right = [own < min((limit, *rest)) for rest in itertools.combinations(others, size - 1)]
    return np.mean(right), np.mean([min(g) < limit for g in itertools.combinations(others, size)])


def habits(models):
    """The level sweeps, remade, against galleries of their half of the people."""
    level = np.flatnonzero(TILT == 0)
    sweeps = {i: np.stack([frame.pixels for frame in read_frames(CLIPS[i])]) for i in level}
    with tempfile.TemporaryDirectory() as scratch:
        for detector, i in itertools.product(DETECTORS, level):
            gallery = Path(scratch, f"{detector}-{HALF[i]}-{3 - SERIES[i]}")
            options = cyclo.Options(detector=detector, model=models[HALF[i]])
            cyclo.enroll(gallery, CLIPS[i].parent.name, [CLIPS[i]], options=options)
        for name, habit in HABITS.items():
            outcomes = []
            for i, other in zip(level, np.roll(level, 4), strict=True):
                clip = Path(scratch, name, str(i))
                for index, pixels in enumerate(habit(sweeps[i], sweeps[other])):
                    write_photo(clip / f"{index}.jpg", pixels)
                galleries = (Path(scratch, f"{d}-{HALF[i]}-{SERIES[i]}") for d in DETECTORS)
                person, model = CLIPS[i].parent.name, models[HALF[i]]
                outcomes.append([outcome(g, clip, person, model) for g in galleries])
            show(name, *np.mean(outcomes, axis=0).ravel())


def outcome(gallery, clip, person, model):
    """Whether the person is nearest, is named, and would be given another's name if unenrolled."""
    with cyclo.identifier(gallery, options=cyclo.Options(model=model)) as identify:
        try:
            name, matches = identify(clip)
        except InputError:
            return False, False, False
    other = next(match.distance for match in matches if match.name != person)
    limit = stranger_threshold(STRANGERS, len(matches) - 1)
    return matches[0].name == person, name == person, other < limit


if __name__ == "__main__":
    main(Path(sys.argv[1]))
