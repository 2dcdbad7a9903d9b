"""Pictures of clips: cyclographs, slices of the volume, and alignments."""

from pathlib import Path

import numpy as np

from cyclo.capture.turns import Filmed, read_filmed
from cyclo.core.volumes import xt_slice, yt_slice
from cyclo.matching.pairs import align
from cyclo.methods.choosing import choose_method
from cyclo.methods.links import linked
from cyclo.methods.method import Options
from jaxtoon.media.outputs import PHOTO, check_typed, free_name, is_free
from jaxtoon.media.photos import output_format, write_photo
from jaxtoon.media.pixels import Pixels

_DEFAULTS = Options()


def cyclograph(clip: Path | str, *, options: Options = _DEFAULTS) -> Pixels:
    """The clip's cyclograph, as RGB uint8 pixels."""
    method = choose_method(options)
    return np.ascontiguousarray(method.draw(method.read(Path(clip), to_draw=True)).pixels)


def make_cyclograph(
    clip: Path | str,
    out: Path | str,
    *,
    slices: Path | str | None = None,
    options: Options = _DEFAULTS,
) -> None:
    """Save the clip's cyclograph, and in the folder `slices` its x-t and y-t slices."""
    clip, out, method = Path(clip), Path(out), choose_method(options)
    _check_output(out, clip)
    turn = method.read(clip, to_draw=True)
    pictures = {out: method.draw(turn).pixels}
    if slices:
        filmed = turn if isinstance(turn, Filmed) else read_filmed(method.detector, clip)
        for name, pixels in _slices(filmed).items():
            path = free_name(
                Path(slices, name), lambda p: is_free(p) and p.resolve() != out.resolve()
            )
            pictures[path] = pixels
    for path, pixels in pictures.items():
        write_photo(path, np.ascontiguousarray(pixels), marked=True)


def draw_alignment(
    first: Path | str, second: Path | str, out: Path | str, *, options: Options = _DEFAULTS
) -> float:
    """Save two cyclographs with lines between their matched strips; returns their distance."""
    method = choose_method(options)
    _check_output(Path(out), first, second)
    turns = [method.read(Path(clip)) for clip in (first, second)]
    upper, lower = map(method.probe, turns)
    alignment = align(upper, lower, **method.matching)
    sheet = linked(method.draw(turns[0]), method.draw(turns[1]), np.asarray(alignment.path))
    write_photo(out, sheet, marked=True)
    return float(alignment.distance) / method.unit(upper.shape[1])


def _check_output(out: Path, *clips: Path | str) -> None:
    output_format(out)
    check_typed(out, PHOTO, clips)


def _slices(filmed: Filmed) -> dict[str, Pixels]:
    pictures = {"xt-eyes.png": xt_slice(filmed.volume, filmed.eyes)}
    for tenth in range(1, 10):
        pictures[f"xt-0.{tenth}.png"] = xt_slice(filmed.volume, tenth / 10)
        pictures[f"yt-0.{tenth}.png"] = yt_slice(filmed.volume, tenth / 10)
    return pictures
