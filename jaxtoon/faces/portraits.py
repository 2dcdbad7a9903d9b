"""Every face of a whole picture, with its crop: a detector proposes, and the mesh decides."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from jaxtoon.errors import InputError
from jaxtoon.faces.boxes import FAINT, Face, distinct, moved, overlap
from jaxtoon.faces.crops import Crop, crop_of, cut, shrink, uncut
from jaxtoon.faces.mesh import Mesh, find_mesh, view_of
from jaxtoon.media.pixels import Pixels

SMALLEST_FACE = 24
MAX_FACES = 500
_SEARCHED_WHOLE = 2_200_000  # pixels; larger pictures are searched coarse to fine
_SCALE_STEP = 4
_TILE, _TILE_OVERLAP = 1280, 160
_OVERVIEW = 128
_LARGEST_FAINT = 64  # pixels; a larger face is seen clearly, even when rolled
_QUARTER_TURNS = (0, math.pi / 2, -math.pi / 2, math.pi)
_SURE_OF_A_BOX = 0.997  # the mesh's score for a candidate without landmarks: most are no face
_PROFILE_SCORE = 0.55
_PROFILE_EYES = 0.18  # of a face's size: in profile, its eyes are nearer than this
_PORTRAIT_SIZES = (1.0, 0.7, 0.5)  # of a lone face, in shares of the picture's shorter side


class Portrait(NamedTuple):
    """A face, the square that shows it as the network saw faces in training, and its mesh.

    There is no mesh where a detector vouches for a face that the mesh does not see.
    """

    face: Face
    crop: Crop
    mesh: Mesh | None = None


class Finder(NamedTuple):
    """`glance` lists candidates of `sees` pixels and more, and is quick on `quick_pixels`.

    If it `sees_sideways`, a candidate may be a face on its side or upside down. If it misses
    rolled faces, `glance_rolled` lists those.
    """

    glance: Callable[[Pixels], list[Face]]
    sees: int
    quick_pixels: int
    sees_sideways: bool = False
    glance_rolled: Callable[[Pixels], list[Face]] | None = None


def portrait_of(mesh: Mesh) -> Portrait:
    return Portrait(mesh.face, mesh.crop, mesh)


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
    candidates = [*_glance_from(finder, image, factor), *_rolled(finder, image, finest)]
    found = _confirm(finder, image, candidates, [], least)
    while factor > finest and _smallest_of(found) < 2 * finder.sees * factor:
        factor = finest if factor < 2.5 * finest else factor / 2
        found = _confirm(finder, image, _glance_at(finder, image, factor), found, least)
    return found or _confirm(finder, image, _portrait_places(image), [], least)


def find_in_frame(
    finder: Finder,
    image: Pixels,
    known: Sequence[Portrait],
    *,
    thorough: bool,
    smallest: float | None = None,
) -> list[Portrait]:
    """The faces of a video's frame: those `known`, and what one glance adds to them.

    A `thorough` glance costs eight times as much, and sees faces a third as large. Only it looks
    for faces that overflow the frame or are far from upright.
    """
    pixels, least = image.shape[0] * image.shape[1], smallest or SMALLEST_FACE
    affordable = math.sqrt(pixels / finder.quick_pixels / (4 if thorough else 0.5))
    factor = max(1.0, least / finder.sees, 0 if thorough and smallest else affordable)
    glance = _glance_from if thorough else _glance_at
    likely = [face for face in glance(finder, image, factor) if face.score > FAINT]
    if thorough:
        likely += _rolled(finder, image, 2 * factor)
    else:
        finder = finder._replace(sees_sideways=False)
    return _confirm(finder, image, likely, list(known), least)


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
        portrait = _inspect(finder, image, face) if is_new(face) else None
        if portrait and portrait.face.size >= 0.75 * least and is_new(portrait.face):
            found.append(portrait)
            check_count(len(found))
    return sorted(found, key=lambda portrait: -portrait.face.size)


def _inspect(finder: Finder, image: Pixels, face: Face) -> Portrait | None:
    """A candidate's portrait, if the mesh finds a face there, whichever way up."""
    for roll in _QUARTER_TURNS if finder.sees_sideways and face.score > FAINT else (0,):
        mesh = find_mesh(image, view_of(face, roll))
        if mesh and (face.landmarks is not None or mesh.score > _SURE_OF_A_BOX):
            return portrait_of(mesh)
    return _vouched_profile(finder, image, face) if _is_profile(face) else None


def _vouched_profile(finder: Finder, image: Pixels, face: Face) -> Portrait | None:
    """The mesh knows few profiles, so one that it doubts counts if the detector insists."""
    view = crop_of(face)
    close = cut(image, view, _OVERVIEW)
    plain, flipped = (
        [
            found
            for found in finder.glance(side)
            if _is_profile(found) and found.size > _OVERVIEW / 3
        ]
        for side in (close, close[:, ::-1].copy())
    )
    if not (plain and flipped):
        return None
    face = uncut(plain[0], view, _OVERVIEW)
    return Portrait(face, crop_of(face))


def _is_profile(face: Face) -> bool:
    if face.landmarks is None or face.score < _PROFILE_SCORE:
        return False
    return math.dist(*face.landmarks[:2]) < _PROFILE_EYES * face.size


def _rolled(finder: Finder, image: Pixels, least_factor: float) -> list[Face]:
    """Rolled candidates cost several glances, so they are sought at one quick scale."""
    if finder.glance_rolled is None:
        return []
    factor = max(least_factor, math.sqrt(image.shape[0] * image.shape[1] / finder.quick_pixels))
    return [moved(face, factor) for face in finder.glance_rolled(shrink(image, factor))]


def _portrait_places(image: Pixels) -> Iterator[Face]:
    """Where a lone large face would be. Detectors miss some that the mesh knows."""
    height, width = image.shape[:2]
    for share in _PORTRAIT_SIZES:
        side = share * min(height, width)
        for x, y in itertools.product((0,) if share == 1 else (0, -1, 1), (0, -1)):
            left, top = (width - side) / 2 + x * side / 4, (height - side) / 2 + y * side / 4
            yield Face((left, top, side, side), 0.0)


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
