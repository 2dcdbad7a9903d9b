"""A training run's folder: the files in it, and whether a run may write them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from jaxtoon.errors import FileError
from jaxtoon.io.checkpoints import read_notes
from jaxtoon.io.weights import RUN_MODEL
from jaxtoon.media.outputs import PHOTO, TEXT, check_typed, check_untyped, is_ours, write_text

BEST_MODEL = "best.safetensors"
METRICS = "metrics.jsonl"
CURVES = "curves.png"
CHECKPOINTS = "checkpoints"
_STEP_FOLDER = re.compile(r"\d+(\.orbax-checkpoint-tmp.*)?")  # whole, half written or half removed


def check_run_folder(out: Path) -> None:
    """Refuse a folder in which a run would replace or delete anything but its own files."""
    notes = [each for entry in _entries(out / CHECKPOINTS) if (each := read_notes(entry))]
    # Metrics are written first, so they show a run that was killed before its first checkpoint.
    begun = bool(notes) or ((out / CHECKPOINTS).is_dir() and is_ours(out / METRICS))
    for entry in _entries(out / CHECKPOINTS):
        if not (begun and (entry.is_file() or _STEP_FOLDER.fullmatch(entry.name))):
            raise FileError(entry, "is no checkpoint of jaxtoon's; choose another folder")
    for name in (RUN_MODEL, BEST_MODEL):
        check_untyped(out / name)
        if (out / name).exists() and not begun:
            raise FileError(out, "already holds a model; choose another folder")
    for name, kind in ((METRICS, TEXT), (CURVES, PHOTO)):
        if all(each.get("marks_files") for each in notes) or is_ours(out / name):
            check_untyped(out / name)
        else:  # release 0.1.0 wrote these without a mark
            check_typed(out / name, kind)


@contextmanager
def claimed(out: Path, process: int) -> Iterator[None]:
    """Make the folder, and keep a second run out of it."""
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(out / f".lock{process}").acquire(timeout=0)
    except filelock.Timeout:
        raise FileError(out, "another run is training in this folder") from None
    with lock:
        yield


def write_metrics(out: Path, records: list[dict[str, float]]) -> None:
    write_text(out / METRICS, "".join(json.dumps(record) + "\n" for record in records))


def _entries(folder: Path) -> list[Path]:
    """What the folder holds, but for the hidden files that file managers leave."""
    entries = sorted(folder.iterdir()) if folder.exists() else []
    return [entry for entry in entries if entry.is_dir() or not entry.name.startswith(".")]
