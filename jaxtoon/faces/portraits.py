"""Every face of a whole picture, with its crop: a glance at each scale, then a closer look."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from jaxtoon.errors import InputError
from jaxtoon.faces.boxes import FAINT, Face, distinct, moved, overlap
from jaxtoon.faces.crops import Crop, Portrait, cut, face_in, shrink, uncut
from jaxtoon.media.photos import Pixels

SMALLEST_FACE = 24
MAX_FACES = 500
_SEARCHED_WHOLE = 2_200_000  # pixels; larger pictures are searched coarse to fine
_SCALE_STEP = 4
_TILE, _TILE_OVERLAP = 1280, 160
_OVERVIEW = 128
_LARGEST_FAINT = 64  # pixels; a larger face is seen clearly, even when rolled


class Finder(NamedTuple):
    """A detector in two steps.

    `glance` lists candidates of `sees` pixels and more, and is quick on `quick_pixels`.
    `inspect` confirms one of them and frames it.
    """

    glance: Callable[[Pixels], list[Face]]
    inspect: Callable[[Pixels, Face], Portrait | None]
    sees: int
    quick_pixels: int


def find_portraits(
    finder: Finder, image: Pixels, *, smallest: float | None = None
) -> list[Portrait]:
    """The faces of an RGB picture, the largest first.

    Without `smallest`, a large picture is searched at finer scales only while no face, or a small
    one, has been found.
    """
    pixels, least = image.shape[0] * image.shape[1], smallest or SMALLEST_FACE
    factor = finest = max(1.0, least / finder.sees)
    if smallest is None and pixels > _SEARCHED_WHOLE:
        factor = max(finest, math.sqrt(pixels / finder.quick_pixels))
    found = _confirm(finder, image, _glance_from(finder, image, factor), [], least)
    while factor > finest and _smallest_of(found) < 2 * finder.sees * factor:
        factor = finest if factor < 2.5 * finest else factor / 2
        found = _confirm(finder, image, _glance_at(finder, image, factor), found, least)
    return found


def find_in_frame(
    finder: Finder,
    image: Pixels,
    expected: Sequence[Crop],
    *,
    thorough: bool,
    smallest: float | None = None,
) -> list[Portrait]:
    """The faces of a video's frame: those `expected`, and what one glance adds to them.

    A `thorough` glance costs eight times as much, and sees faces a third as large.
    """
    pixels, least = image.shape[0] * image.shape[1], smallest or SMALLEST_FACE
    affordable = math.sqrt(pixels / finder.quick_pixels / (4 if thorough else 0.5))
    factor = max(1.0, least / finder.sees, 0 if thorough and smallest else affordable)
    likely = [face for face in _glance_from(finder, image, factor) if face.score > FAINT]
    return _confirm(finder, image, [*map(face_in, expected), *likely], [], least)


def _smallest_of(found: list[Portrait]) -> float:
    return min((portrait.face.size for portrait in found), default=0)


def _confirm(
    finder: Finder, image: Pixels, candidates: Iterable[Face], known: list[Portrait], least: float
) -> list[Portrait]:
    """`known`, and those candidates that turn out to be other faces, the largest first."""
    found = list(known)

    def is_new(face: Face) -> bool:
        return all(overlap(face.box, portrait.face.box) < 0.5 for portrait in found)

    # A glance at a rolled face gives too small a box.
    large = (face for face in candidates if face.size >= 0.55 * least)
    for face in sorted(large, key=lambda face: -face.score):
        portrait = finder.inspect(image, face) if is_new(face) else None
        if portrait and portrait.face.size >= 0.75 * least and is_new(portrait.face):
            found.append(portrait)
            check_count(len(found))
    return sorted(found, key=lambda portrait: -portrait.face.size)


def _glance_from(finder: Finder, image: Pixels, factor: float) -> Iterator[Face]:
    """Candidates at this scale and the coarser ones, down to a face that overflows the frame."""
    height, width = image.shape[:2]
    yield from _glance_at(finder, image, factor)
    while min(height, width) / factor > _OVERVIEW:
        factor *= _SCALE_STEP
        yield from (face for face in _glance_at(finder, image, factor) if face.score > FAINT)
    overview = Crop((width - 1) / 2, (height - 1) / 2, 1.6 * min(height, width))
    faces = finder.glance(cut(image, overview, _OVERVIEW))
    yield from (uncut(face, overview, _OVERVIEW) for face in faces if face.score > FAINT)


def _glance_at(finder: Finder, image: Pixels, factor: float) -> list[Face]:
    """Tile by tile, so that the detector's memory does not grow with the picture."""
    small, found = shrink(image, factor), []
    starts = (
        range(0, max(1, side - _TILE_OVERLAP), _TILE - _TILE_OVERLAP) for side in small.shape[:2]
    )
    for top, left in itertools.product(*starts):
        faces = finder.glance(small[top : top + _TILE, left : left + _TILE])
        faces = [face for face in faces if face.score > FAINT or face.size < _LARGEST_FAINT]
        found += [moved(face, factor, left * factor, top * factor) for face in faces]
        if len(found) > MAX_FACES:
            check_count(len(distinct(face for face in found if face.score > 0.7)))
    return found


def check_count(count: int) -> None:
    if count > MAX_FACES:
        raise InputError(f"more faces than the limit of {MAX_FACES} in one picture")
