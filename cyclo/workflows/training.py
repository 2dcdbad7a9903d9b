"""Making a head model: the locator, the parts network, and the projection of its parts."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cyclo.heads.descriptor import Descriptor
from cyclo.io.heads import save_heads
from cyclo.training.faces import Faces, gather_faces
from cyclo.training.locating import locating_lesson
from cyclo.training.loop import learn
from cyclo.training.pairing import pairing_lesson
from cyclo.training.projection import fit_projection
from jaxtoon.errors import FileError
from jaxtoon.faces import load_detector
from jaxtoon.media.files import atomic
from jaxtoon.media.outputs import HEAD_MODEL, check_typed

_LEAST_STEPS = 10
_STEPS_PER_FITTED_BATCH = 14


def train_heads(
    people: Sequence[Path | str],
    portraits: Sequence[Path | str],
    out: Path | str,
    *,
    rooms: Sequence[Path | str] = (),
    steps: int = 1500,
) -> None:
    """Learn from folders of people's sweeps, and folders or zip files of photos. Needs YuNet.

    `rooms` are more people, filmed in another room, whom the descriptor network never sees.
    The work so far is kept in a hidden folder beside `out`, from which the same call goes on.
    """
    out, sources = (
        Path(out),
        [[Path(path).resolve() for path in each] for each in (people, portraits)],
    )
    if not people or not portraits or steps < _LEAST_STEPS:
        raise FileError(out, f"training needs a person, portraits and {_LEAST_STEPS} steps")
    check_typed(out, HEAD_MODEL, [*people, *portraits, *rooms])
    run = hashlib.sha256(ascii((sources, steps, out.name)).encode()).hexdigest()[:12]
    work = out.with_name(f".cyclo-train-{run}")
    elsewhere = [gather_faces(list(map(Path, rooms)), [], load_detector("yunet"))] if rooms else []
    faces = _kept_faces(work / "faces.npz", *sources)
    locator = learn(locating_lesson(faces, elsewhere), work / "locator.msgpack", steps=2 * steps)
    parts = learn(pairing_lesson(faces), work / "parts.msgpack", steps=steps)
    unseen = range(steps, steps + 1 + steps // _STEPS_PER_FITTED_BATCH)
    save_heads(out, locator, Descriptor(parts, fit_projection(parts, faces, elsewhere, unseen)))
    shutil.rmtree(work)


def _kept_faces(path: Path, people: Sequence[Path], portraits: Sequence[Path]) -> Faces:
    if not path.exists():
        faces = gather_faces(people, portraits, load_detector("yunet"))
        with atomic(path) as draft:
            np.savez(draft, *faces)
    with np.load(path) as stored:
        return Faces(*stored.values())
