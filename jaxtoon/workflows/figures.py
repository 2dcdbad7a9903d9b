"""The paper's figures of one face: the network's attention, and a sweep of strengths."""

from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from jaxtoon.errors import InputError, naming
from jaxtoon.media.outputs import PHOTO, check_typed
from jaxtoon.media.photos import output_format, read_photo, write_photo
from jaxtoon.media.pixels import Pixels
from jaxtoon.model.attention import Box, attention_map
from jaxtoon.model.network import Model
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.plots import captioned_row, heat_over, warped
from jaxtoon.pictures.settings import MAX_STRENGTH, Settings
from jaxtoon.workflows.photos import survey

PARTS: dict[str, Box] = {
    "all": (0, 0, 1, 1),
    "forehead": (0.28, 0.2, 0.72, 0.4),
    "eyes": (0.28, 0.4, 0.72, 0.53),
    "nose": (0.41, 0.5, 0.59, 0.64),
    "mouth": (0.36, 0.64, 0.64, 0.76),
    "chin": (0.34, 0.76, 0.66, 0.9),
}
MAX_SAMPLES, MAX_PANELS = 10_000, 64


def write_attention(
    settings: Settings, photo: Path, output: Path, *, box: Box, samples: int
) -> None:
    """The largest face, where the network looks to move what is inside `box`, and the result."""
    if not (0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise InputError(f"box: must be left, top, right and bottom within 0 to 1, not {box}")
    if not 1 <= samples <= MAX_SAMPLES:
        raise InputError(f"samples: must be from 1 to {MAX_SAMPLES}, not {samples}")
    face, field = _largest_face(settings, photo, output)
    assert isinstance(settings.source, Model)
    floats = face / np.float32(255)
    heat = attention_map(jax.random.key(0), settings.source, floats, box=box, samples=samples)
    panels = [face, heat_over(face, np.asarray(heat), box), warped(face, field)]
    write_photo(output, captioned_row(panels, ["photo", "attention", "caricature"]), marked=True)


def write_sweep(settings: Settings, photo: Path, output: Path, strengths: Sequence[float]) -> None:
    """The largest face at each strength, side by side (figure 7)."""
    if not 1 <= len(strengths) <= MAX_PANELS or not np.all(np.abs(strengths) <= MAX_STRENGTH):
        raise InputError(f"strengths: must be 1 to {MAX_PANELS} values within {MAX_STRENGTH} of 0")
    face, field = _largest_face(settings, photo, output)
    panels = [warped(face, field, strength) for strength in strengths]
    write_photo(
        output, captioned_row(panels, [f"strength {value:g}" for value in strengths]), marked=True
    )


def _largest_face(settings: Settings, photo: Path, output: Path) -> tuple[Pixels, np.ndarray]:
    """The crop and its field, once it is clear that `output` can take a figure."""
    output_format(output)
    check_typed(output, PHOTO, [photo])
    with naming(photo):
        face = survey(settings, read_photo(photo)).inputs[0]
    return face, exaggeration.predict(settings, [face])[0]
