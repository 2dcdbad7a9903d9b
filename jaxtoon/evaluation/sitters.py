"""Photos without caricatures, on which the measures of `personality` are taken."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from jaxtoon.console import progress
from jaxtoon.errors import FileError
from jaxtoon.evaluation import personality
from jaxtoon.evaluation.personality import Changes
from jaxtoon.evaluation.scores import predict_all
from jaxtoon.faces import cut, load_detector
from jaxtoon.faces.crops import CROP_SIZE, in_crop_units
from jaxtoon.faces.portraits import find_portraits
from jaxtoon.media.photos import FORMATS, read_photo
from jaxtoon.media.pixels import Pixels
from jaxtoon.model.predict import Predictor

_FRONTAL = math.radians(15)
_ADULT = 20  # years
_SMALLEST = 1 / 8  # of a photo's side: the smallest face that is looked for

Meshes = Mapping[Path, np.ndarray]


class Sitter(NamedTuple):
    """A frontal face: its photo, its aligned crop, and its mesh in a field's units."""

    file: Path
    crop: Pixels
    points: np.ndarray


def measure_sitters(
    model: Predictor, people: Sequence[Path], groups: Path | None, labels: Path | None
) -> dict[str, Any]:
    """The measures that these folders of people and this table of groups allow.

    With `labels`, traits are read from those meshes in place of our own.
    """
    meshes = _read_meshes(labels) if labels else None
    found: dict[str, Any] = {}
    if people:
        files = [file for folder in people for file in _photos_under(folder)]
        sitters = _sitters(files, meshes, people[0])
        found |= _of_folders([sitter.file for sitter in sitters], _changes(model, sitters))
    if groups:
        group_of = dict(_adults(groups))
        sitters = _sitters(list(group_of), meshes, groups)
        named = [group_of[sitter.file] for sitter in sitters]
        found |= personality.of_groups(_changes(model, sitters), named)
    return found


def _of_folders(files: list[Path], changes: Changes) -> dict[str, Any]:
    """Photos in PERSON/neutral and PERSON/smiling are that person's; any other stands alone."""
    first: dict[str, dict[Path, int]] = {"neutral": {}, "smiling": {}}
    alone = []
    for index, file in enumerate(files):
        if file.parent.name in first:
            first[file.parent.name].setdefault(file.parent.parent, index)
        else:
            alone.append(index)
    both = [person for person in first["neutral"] if person in first["smiling"]]
    neutral, smiling = (changes.take([each[person] for person in both]) for each in first.values())
    once = changes.take([*alone, *(first["smiling"] | first["neutral"]).values()])
    return personality.of_people(once) | personality.of_expressions(neutral, smiling)


def _changes(model: Predictor, sitters: list[Sitter]) -> Changes:
    _, crops, points = zip(*sitters, strict=True)
    return personality.trait_changes(predict_all(model, np.stack(crops)), np.stack(points))


def _sitters(files: list[Path], meshes: Meshes | None, source: Path) -> list[Sitter]:
    finder, sitters = load_detector().finder, []
    for file in progress(files, "Reading faces", len(files)):
        photo = read_photo(file)
        for _, crop, mesh in find_portraits(finder, photo, smallest=_SMALLEST * len(photo))[:1]:
            points = mesh and (mesh.points if meshes is None else meshes.get(file.resolve()))
            if mesh and points is not None and abs(mesh.yaw) < _FRONTAL:
                local = in_crop_units(points @ (1, 1j), crop) * CROP_SIZE / (CROP_SIZE - 1)
                sitters.append(Sitter(file, cut(photo, crop), local.astype(np.float32)))
    if not sitters:
        raise FileError(source, f"has no photo of a frontal face{' with a label' * bool(meshes)}")
    return sitters


def _photos_under(folder: Path) -> Iterable[Path]:
    if not folder.is_dir():
        raise FileError(folder, "not a folder of photos")
    files = (file for file in sorted(folder.rglob("[!.]*")) if file.is_file())
    return (file for file in files if file.suffix.lower() in FORMATS)


def _adults(table: Path) -> Iterator[tuple[Path, str]]:
    """An age, if the table has one, may be a range such as 20-29."""
    with table.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        for row in csv.DictReader(file):
            if not (row.get("file") and row.get("group")):
                raise FileError(table, "every row needs the columns file and group")
            age = re.search(r"\d+", row.get("age") or "")
            if age is None or int(age[0]) >= _ADULT:
                yield table.parent / row["file"], row["group"]


def _read_meshes(labels: Path) -> Meshes:
    try:
        with np.load(labels) as stored:
            files, points = stored["files"], stored["points"][:, 0, :, :2]
    except (BadZipFile, EOFError, LookupError, TypeError, ValueError):
        raise FileError(labels, "not a file from scripts/label_faces.py") from None
    pairs = zip(files, points, strict=True)
    return {Path(file).resolve(): mesh for file, mesh in pairs if np.isfinite(mesh).all()}
