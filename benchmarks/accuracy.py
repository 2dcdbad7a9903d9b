"""Recognition of people whom training never saw: `python -m benchmarks.accuracy FOLDER TABLE...`.

FOLDER keeps the remade clips and the peer's vectors. The tables are those of docs/recognition.md:
default, peer, room, orl, crowd and gradients.
`peer` and `orl` run dlib in the Python that DLIB_PYTHON names.
`room` needs FOLDER/no-rooms.safetensors, from the manual's `cyclo train` without `--rooms`.
`orl` needs the ORL faces, as s1/1.pgm and so on, in the folder that ORL names.
"""

import csv
import functools
import json
import logging
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import cyclo
from benchmarks import cameras
from benchmarks.harness import SHARED
from cyclo.capture.turns import Posed
from cyclo.core.naming import threshold_for
from cyclo.methods.choosing import choose_method
from cyclo.methods.posed import NETWORK
from cyclo.training.faces import gather_faces, middles
from jaxtoon.errors import InputError
from jaxtoon.faces import load_detector
from jaxtoon.media.photos import read_photo, write_photo
from jaxtoon.media.videos import list_folder, list_frames

LONDON, POINTING = (list_folder(SHARED / "data" / name) for name in ("london", "pointing04"))
UNSEEN = slice(1, None, 2)
SIZES, DRAWS = (1, 2, 4, 16, 33), 100  # people enrolled, and random galleries of each size


class Trial(NamedTuple):
    """Pairs of an enrolled clip's name and a probe's, and the cameras that remake each."""

    people: list[Path]
    pairs: list[tuple[str, str]]
    probe_camera: str | None = None
    gallery_camera: str | None = None


def trials(london, pointing):
    def series(*tilts):
        return [(f"series{3 - s}_tilt+00", f"series{s}_tilt{t:+03}") for s in (1, 2) for t in tilts]

    smiling = functools.partial(Trial, london, [("neutral", "smiling")])
    level = functools.partial(Trial, pointing, series(0))
    found = {
        "London, smiling": smiling(),
        "London, dim": smiling("dim"),
        "London, grey": smiling("grey"),
        "London, tight": smiling("tight"),
        "London, both tight": smiling("tight", "tight"),
        "London, side only": smiling("side"),
        "Pointing'04, tilts to 15": Trial(pointing, series(0, 15, -15)),
        "Pointing'04, tilts of 30": Trial(pointing, series(30, -30)),
        "Pointing'04, dim": level("dim"),
        "Pointing'04, tight": level("tight"),
        "Pointing'04, both tight": level("tight", "tight"),
        "Pointing'04, side only": level("side"),
        "Pointing'04, front only": level("front"),
    }
    return {name: trial for name, trial in found.items() if trial.people}


def clips_of(folder, trial):
    """For each pair, the people's enrolled clips and their probes."""
    cameras_used = (trial.gallery_camera, trial.probe_camera)
    return [
        [
            [remade(folder, p / n, c) for p in trial.people]
            for n, c in zip(pair, cameras_used, strict=True)
        ]
        for pair in trial.pairs
    ]


def remade(folder, clip, camera):
    if camera is None:
        return clip
    copy = folder / camera / clip.parent.name / clip.name
    if not copy.exists():
        frames = [read_photo(file) for file in list_frames(clip)]
        random = np.random.default_rng(list(f"{clip.parent.name}/{clip.name}".encode()))
        for index, pixels in enumerate(getattr(cameras, camera)(frames, random)):
            write_photo(copy / f"{index}.png", pixels)
    return copy


def orl_trial(folder, method):
    """Each half of a person's photos, with their mirror images, is a clip."""
    people = []
    for source in filter(Path.is_dir, list_folder(Path(os.environ["ORL"]))):
        person = folder / "orl" / source.name
        photos = [cv2.imread(str(source / f"{number}.pgm")) for number in range(1, 11)]
        for name, half in (("first", photos[:5]), ("second", photos[5:])):
            for index, pixels in enumerate(half + [cv2.flip(photo, 1) for photo in half]):
                write_photo(person / name / f"{index}.png", pixels)
        try:
            for clip in list_folder(person):
                method.vet(method.read(clip))
            people.append(person)
        except InputError as error:
            print(error, file=sys.stderr)
    return Trial(people, [("first", "second"), ("second", "first")])


def crowd_strips(method):
    """FairFace's photos, each as if enrolled from that one view."""
    faces = gather_faces([], [SHARED / "data" / "fairface" / "faces.zip"], load_detector("yunet"))
    views = middles(faces.views)[..., :1].repeat(3, axis=-1)
    turns = (Posed(v[None], y[None], Path(), {}) for v, y in zip(views, faces.yaws, strict=True))
    return [method.enrolled(turn) for turn in turns]


class Scores(NamedTuple):
    """A row for each probe: its distance to each person, which is its own, and its threshold."""

    distances: np.ndarray
    own: np.ndarray
    thresholds: list


def aligned(method, probe, gallery):
    return cyclo.distances(probe, gallery, **method.matching)


def nearest_strips(_, probe, gallery):
    """Each strip takes the nearest strip of the item, in any order."""
    apart = (np.linalg.norm(probe[:, None] - item.astype(float), axis=-1) for item in gallery)
    return [costs.min(axis=1).mean() for costs in apart]


def scorer(folder, options, naming=None):
    """A function from a trial to its scores. A probe that is refused is infinitely far away."""
    method = choose_method(options)
    read = functools.cache(method.read)
    enrolled = functools.cache(lambda clip: method.enrolled(read(clip)))

    def row(clip, gallery, match):
        try:
            probe = method.probe(turn := read(clip))
        except InputError:
            return np.full(len(gallery), np.inf), None
        found = np.asarray(match(method, probe, gallery)) / method.unit(probe.shape[1])
        rule = naming or method.naming(turn)
        return found, functools.partial(threshold_for, rule, strips=len(probe))

    def scores(trial, match=aligned, crowd=()):
        rows = []
        for stored, probes in clips_of(folder, trial):
            gallery = cyclo.make_gallery([enrolled(clip) for clip in stored] + list(crowd))
            rows += [row(clip, gallery, match) for clip in probes]
        distances, limits = zip(*rows, strict=True)
        return Scores(np.array(distances), np.arange(len(rows)) % len(trial.people), list(limits))

    return scores


def peer_scores(folder, trial):
    pairs = clips_of(folder, trial)
    vectors = peer_vectors(folder, [clip for pair in pairs for part in pair for clip in part])
    rows = [
        np.linalg.norm(np.array([vectors[str(c)] for c in stored]) - vectors[str(probe)], axis=1)
        for stored, probes in pairs
        for probe in probes
    ]
    return Scores(np.array(rows), np.arange(len(rows)) % len(trial.people), [])


def peer_vectors(folder, clips):
    def box(file):
        face = cameras.largest_face(read_photo(file))
        return face and [round(c + way * 0.4 * face.size) for way in (-1, 1) for c in face.centre]

    jobs, new, kept = (folder / f"dlib{part}.json" for part in ("-jobs", "-new", ""))
    vectors = json.loads(kept.read_text()) if kept.exists() else {}
    if missing := {clip for clip in clips if str(clip) not in vectors}:
        frames = {str(clip): [(str(f), box(f)) for f in list_frames(clip)] for clip in missing}
        jobs.write_text(json.dumps(frames))
        script = Path(__file__).with_name("dlib_peer.py")
        subprocess.run([os.environ["DLIB_PYTHON"], script, jobs, new], check=True)
        vectors |= json.loads(new.read_text())
        kept.write_text(json.dumps(vectors))
    return vectors


def apart(scores):
    """Each probe's distance to its own person, and those to the others."""
    is_own = scores.own[:, None] == np.arange(scores.distances.shape[1])
    return scores.distances[is_own], scores.distances[~is_own].reshape(len(is_own), -1)


def first(scores):
    own, others = apart(scores)
    return own < others.min(axis=1)


def named_before_strangers(scores):
    """With the laxest fixed threshold that names no stranger."""
    own, others = apart(scores)
    return own < others.min()


def outcomes(scores, size):
    """For each probe, how often it is named among `size` people, and how often as a stranger."""
    random, rates = np.random.default_rng(0), []
    for own, others, limit in zip(*apart(scores), scores.thresholds, strict=True):
        drawn = [random.permutation(others)[:size].tolist() for _ in range(DRAWS)]
        named = [(own, sorted(each[: size - 1])) for each in drawn]
        strangers = [(min(each), sorted(each)[1:]) for each in drawn]
        rates.append([np.mean([passes(limit, *case) for case in c]) for c in (named, strangers)])
    return np.array(rates)


def passes(threshold, distance, rivals):
    return threshold is not None and distance < min([threshold(rivals), *rivals])


def show(*cells, rule=False):
    texts = (f"{np.sum(c)} of {len(c)}" if isinstance(c, np.ndarray) else str(c) for c in cells)
    line = "| " + " | ".join(texts) + " |"
    print(f"\n{line}\n{'|---' * len(cells)}|" if rule else line, flush=True)


def by_size(results, sizes=SIZES):
    """Named, and strangers named, in galleries of each size that the people can fill."""
    sizes = [s for s in sizes if any(s < scores.distances.shape[1] for scores in results.values())]
    show("Probes", "Top 1", *(f"{size} enrolled" for size in sizes), rule=True)
    for name, scores in results.items():
        rates = {
            s: outcomes(scores, s).mean(axis=0) for s in sizes if s < scores.distances.shape[1]
        }
        show(
            name,
            first(scores),
            *("{:.0%}, {:.1%}".format(*rates[s]) if s in rates else "" for s in sizes),
        )


def by_group(results):
    """All London trials together, with everybody else enrolled."""
    with (SHARED / "data" / "london.csv").open() as file:
        reports = {row["person"]: row for row in csv.DictReader(file)}
    london = [scores for name, scores in results.items() if name.startswith("London")]
    rates = np.array([outcomes(scores, len(LONDON[UNSEEN]) - 1) > 0.5 for scores in london])
    show("Group", "People", "Not named", "Named as a stranger", rule=True)
    for column in ("gender", "group"):
        groups = np.array([reports[person.name][column] for person in LONDON[UNSEEN]])
        for group in np.unique(groups):
            named, strangers = rates[:, groups == group].reshape(-1, 2).T
            show(group, np.sum(groups == group), ~named, strangers)


def against_peer(folder, scores, named_trials):
    show("Probes", "Top 1: ours", "dlib", "Named: ours", "without the DP", "dlib", rule=True)
    for name, trial in named_trials.items():
        ours, plain, peer = scores(trial), scores(trial, nearest_strips), peer_scores(folder, trial)
        show(name, first(ours), first(peer), *map(named_before_strangers, (ours, plain, peer)))


def main(folder: Path, tables: list[str]) -> None:
    logging.disable(logging.INFO)
    os.environ["JAXTOON_YUNET"] = str(SHARED / "models" / "face_detection_yunet_2023mar.onnx")
    unseen, default = trials(LONDON[UNSEEN], POINTING[UNSEEN]), scorer(folder, cyclo.Options())
    if "default" in tables:
        by_size(results := {name: default(trial) for name, trial in unseen.items()})
        by_group(results)
    if "peer" in tables:
        against_peer(folder, default, unseen)
    if "orl" in tables:
        trial = orl_trial(folder, choose_method(cyclo.Options()))
        by_size({"ORL": default(trial)})
        against_peer(folder, default, {"ORL": trial})
    if "crowd" in tables:
        crowd = crowd_strips(choose_method(cyclo.Options()))
        wanted = [name for name in unseen if name.endswith(("smiling", "dim", "15", "30"))]
        by_size({name: default(unseen[name], crowd=crowd) for name in wanted}, (100, 1000, 10_000))
    if "room" in tables:
        scores = scorer(folder, cyclo.Options(model=folder / "no-rooms.safetensors"), NETWORK)
        by_size({name: scores(trial) for name, trial in trials([], POINTING).items()})
    if "gradients" in tables:
        scores = scorer(folder, cyclo.Options(features="gradients"))
        wanted = [name for name in unseen if name.endswith(("smiling", "15", "both tight"))]
        by_size({name: scores(trials(LONDON, POINTING)[name]) for name in wanted})


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
