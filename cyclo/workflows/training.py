"""Making a head model: the locator, and then the descriptor."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cyclo.io.heads import save_heads
from cyclo.training.faces import Faces, gather_faces
from cyclo.training.locating import locating_batches
from cyclo.training.loop import learn_locator
from cyclo.training.projection import fit_descriptor
from jaxtoon.errors import FileError
from jaxtoon.faces import load_detector
from jaxtoon.media.files import atomic
from jaxtoon.media.outputs import HEAD_MODEL, check_typed

_LEAST_STEPS = 10
_STEPS_PER_FITTED_BATCH = 20


def train_heads(
    people: Sequence[Path | str],
    portraits: Sequence[Path | str],
    out: Path | str,
    *,
    rooms: Sequence[Path | str] = (),
    steps: int = 5000,
) -> None:
    """Learn from folders of people's sweeps, and folders or zip files of photos.

    `rooms` are more people, filmed in another room, who show what to disregard.
    The work so far is kept in a hidden folder beside `out`, from which the same call goes on.
    """
    out = Path(out)
    sources = [[Path(path).resolve() for path in each] for each in (people, portraits, rooms)]
    if not people or not portraits or steps < _LEAST_STEPS:
        raise FileError(out, f"training needs a person, portraits and {_LEAST_STEPS} steps")
    check_typed(out, HEAD_MODEL, [*people, *portraits, *rooms])
    run = hashlib.sha256(ascii((sources, steps, out.name)).encode()).hexdigest()[:12]
    work = out.with_name(f".cyclo-train-{run}")
    elsewhere = [_kept_faces(work / "rooms.npz", sources[2], [])] if rooms else []
    faces = _kept_faces(work / "faces.npz", *sources[:2])
    batches = locating_batches(faces, elsewhere)
    locator = learn_locator(batches, work / "locator.msgpack", steps=steps)
    seeds = range(1 + steps // _STEPS_PER_FITTED_BATCH)
    save_heads(out, locator, fit_descriptor(faces, elsewhere, seeds))
    shutil.rmtree(work)


def _kept_faces(path: Path, people: Sequence[Path], portraits: Sequence[Path]) -> Faces:
    if not path.exists():
        faces = gather_faces(people, portraits, load_detector("auto"))
        with atomic(path) as draft:
            np.savez(draft, *faces)
    with np.load(path) as stored:
        return Faces(*stored.values())
