"""Pictures of clips: cyclographs, slices of the volume, and alignments."""

from pathlib import Path

import cv2
import jax
import numpy as np

from cyclo.core.volumes import middle_slice, unroll, xt_slice, yt_slice
from cyclo.io.turns import Filmed, Posed, read_filmed
from cyclo.matching.pairs import align
from cyclo.workflows.methods import Method, Options, choose_method, matching_of, unit_of
from cyclo.workflows.strips import normalised_picture, read_turn, strips_of
from jaxtoon.errors import InputError
from jaxtoon.media.photos import Pixels, output_format, write_photo

_BEYOND = 70, 30  # degrees that the end views add on either side: of no turn, and of half a circle
_BLOCK = 64  # views and columns come in blocks, so that new lengths reuse compiled code
_HEAD_SETBACK = 0.09  # from the centre of a face back to the axis of the neck, in views
_GAP, _LINKS = 64, 40  # of an alignment: pixels between its cyclographs, and lines at most
_INK = (214, 69, 33)
_DEFAULTS = Options()


def make_cyclograph(
    clip: Path | str, out: Path | str, *, slices: Path | None = None, options: Options = _DEFAULTS
) -> None:
    """Save the clip's cyclograph, and in the folder `slices` its x-t and y-t slices."""
    clip, method = Path(clip), choose_method(options)
    check_output(Path(out), clip)
    turn = read_turn(clip, method, to_draw=True)
    pictures = {Path(out): picture_of(turn, method)}
    if slices:
        filmed = turn if isinstance(turn, Filmed) else read_filmed(clip, method.detector)
        pictures[slices / "xt-eyes.png"] = xt_slice(filmed.volume, filmed.eyes)
        for tenth in range(1, 10):
            pictures[slices / f"xt-0.{tenth}.png"] = xt_slice(filmed.volume, tenth / 10)
            pictures[slices / f"yt-0.{tenth}.png"] = yt_slice(filmed.volume, tenth / 10)
    for path, pixels in pictures.items():
        write_photo(path, np.ascontiguousarray(pixels))


def draw_alignment(
    first: Path | str, second: Path | str, out: Path | str, *, options: Options = _DEFAULTS
) -> float:
    """Save two cyclographs with lines between their matched strips; returns their distance."""
    clips, method = (Path(first), Path(second)), choose_method(options)
    check_output(Path(out), *clips)
    upper, lower = (strips_of(read_turn(clip, method), method) for clip in clips)
    turns = [read_turn(clip, method, to_draw=True) for clip in clips]
    alignment = align(upper, lower, **matching_of(method))
    places = (np.asarray(alignment.path) + 0.5) / (len(upper), len(lower))
    write_photo(out, _linked([picture_of(turn, method, wide=False) for turn in turns], places))
    return float(alignment.distance) / unit_of(method, upper.shape[1])


def picture_of(turn: Posed | Filmed, method: Method, *, wide: bool = True) -> Pixels:
    """The cyclograph. A posed turn is unrolled evenly, and if `wide` on past its end views."""
    if isinstance(turn, Filmed):
        if method.config in ("normalised", "paced"):
            return normalised_picture(turn, paced=method.config == "paced")
        return middle_slice(turn.volume)
    beyond = wide * np.interp(np.ptp(turn.angles), (0, 180), _BEYOND)
    step = np.degrees(1 / (turn.radius * turn.volume.shape[2]))
    # As a subject turns right, what faces the camera lies further and further to its left.
    columns = np.arange(turn.angles[-1] + beyond, turn.angles[0] - beyond, -step)
    blocks = np.pad(columns, (0, -len(columns) % _BLOCK)).reshape(-1, _BLOCK)
    spare = (0, -len(turn.angles) % _BLOCK)
    volume = jax.device_put(np.pad(turn.volume, (spare, (0, 0), (0, 0), (0, 0))))
    angles = np.pad(turn.angles, spare, constant_values=1e6)  # too far away to be used
    shape = {"radius": turn.radius, "setback": _HEAD_SETBACK if turn.is_head else 0.0}
    picture = np.hstack([jax.jit(unroll)(volume, angles, block, **shape) for block in blocks])
    return np.asarray(np.rint(picture[:, : len(columns)]), np.uint8)


def check_output(out: Path, *clips: Path) -> None:
    output_format(out)
    inputs = [clip for clip in clips if clip.exists()]
    if out.exists() and any(out.samefile(clip) or out.parent.samefile(clip) for clip in inputs):
        raise InputError(f"{out}: the output would replace its input")


def _linked(pictures: list[Pixels], places: np.ndarray) -> Pixels:
    """One picture above the other, joined at `places`: pairs of shares of their widths."""
    upper, lower = pictures
    widths, height = np.array([upper.shape[1], lower.shape[1]]), len(upper)
    sheet = np.full((2 * height + _GAP, widths.max(), 3), 255, np.uint8)
    lefts = (widths.max() - widths) // 2
    for picture, top, left in zip(pictures, (0, height + _GAP), lefts, strict=True):
        sheet[top : top + height, left : left + picture.shape[1]] = picture
    for above, below in (
        (lefts + places[:: -(-len(places) // _LINKS)] * widths).astype(int).tolist()
    ):
        cv2.line(sheet, (above, height), (below, height + _GAP), _INK, 1, cv2.LINE_AA)
    return sheet
