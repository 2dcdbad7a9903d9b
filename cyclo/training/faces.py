"""The faces that a head model learns from. Their crops and relief are model-labelled."""

import io
import math
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int, UInt8
from PIL import Image, UnidentifiedImageError

from cyclo.core.refilming import SURROUNDINGS
from cyclo.heads.locators import FACE
from cyclo.training.relief import relief
from jaxtoon.console import progress
from jaxtoon.errors import InputError
from jaxtoon.faces import Crop, Detector, cut
from jaxtoon.faces.crops import in_crop_units, shrink
from jaxtoon.faces.mesh import SURE, Mesh, read_mesh, usual_face, view_of
from jaxtoon.media.photos import is_photo, read_photo
from jaxtoon.media.pixels import Pixels
from jaxtoon.media.videos import list_folder, read_frames

_SIDE, _WORKING_SIDE = round(FACE * SURROUNDINGS), 256  # pixels
# In face heights: a mesh's radius, and how far its middle lies ahead of a crop's, and below it.
_MESH_RADIUS, _MESH_AHEAD, _MESH_LEVEL = 0.272, 0.18, 0.065
_HIDDEN = 0.35  # mesh radii behind its middle, from which a point may be out of sight
_MESH_YAWS, _TRUE_YAWS = (-72, -41, 41, 72), (-90, -45, 45, 90)  # the mesh reads a profile short
_MOST_CUT_OFF = 0.35  # of a crop
_PLAIN = 28  # levels by which a plain backdrop varies


class Faces(NamedTuple):
    """Level views that look to the right, with the channels that `refilm` takes.

    `owners` count people from 0 up, and sets of single photos from -1 down.
    """

    views: UInt8[np.ndarray, "n side side 3"]
    yaws: Float[np.ndarray, " n"]
    owners: Int[np.ndarray, " n"]


def gather_faces(people: Sequence[Path], portraits: Sequence[Path], detector: Detector) -> Faces:
    """Every frame of the people's sweeps, and every photo in the folders and zip files."""
    found = []
    for owner, source in progress(
        [*enumerate(people), *enumerate(portraits, -len(portraits))], "faces"
    ):
        views = list(_sweeps(source, detector) if owner >= 0 else _portraits(source, detector))
        if not views:
            raise InputError(f"{source}: no faces found in it")
        found += [(view[:, :: -1 if yaw < 0 else 1], abs(yaw), owner) for view, yaw in views]
    views, yaws, owners = zip(*found, strict=True)
    return Faces(np.stack(views), np.array(yaws, np.float32), np.array(owners))


def middles(views: UInt8[np.ndarray, "*batch side side 3"]) -> UInt8[np.ndarray, "*batch 64 64 3"]:
    """The part of each view that is described."""
    rim = (_SIDE - FACE) // 2
    return views[..., rim:-rim, rim:-rim, :]


def plain_backdrop(pixels: Pixels, crop: Crop) -> Bool[np.ndarray, "height width"]:
    """The smooth wall that reaches from the top of the picture down beside the head."""
    height, width = pixels.shape[:2]
    mask = np.zeros((height + 2, width + 2), np.uint8)
    centre, axes = (round(crop.x), round(crop.y)), (round(crop.side / 4), round(crop.side / 2))
    cv2.ellipse(mask, centre, axes, 0, 0, 360, (2,), -1)
    for x in (8, width - 8):
        flags = 4 | cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE
        cv2.floodFill(pixels, mask, (x, 4), (0,), (_PLAIN,) * 3, (_PLAIN,) * 3, flags)
    return np.asarray(mask[1:-1, 1:-1] == 1)


def _sweeps(person: Path, detector: Detector) -> Iterator[tuple[np.ndarray, float]]:
    """Each clip goes in even steps from one profile to the other."""
    for clip in list_folder(person):
        frames = [_working_copy(frame.pixels) for frame in read_frames(clip)]
        meshes = [_largest_face(pixels, detector) for pixels in frames]
        yaws = np.linspace(-90, 90, len(frames))
        yaws *= np.sign(yaws @ [mesh.yaw if mesh else 0 for mesh in meshes])
        for pixels, mesh, yaw in zip(frames, meshes, yaws.tolist(), strict=True):
            if mesh:
                crop = _level_crop(mesh, yaw)
                yield _view(pixels, crop, mesh, plain_backdrop(pixels, crop)), yaw


def _portraits(source: Path, detector: Detector) -> Iterator[tuple[np.ndarray, float]]:
    """Faces that their photo cuts off too much are left out."""
    for pixels in map(_working_copy, _photos(source)):
        if mesh := _largest_face(pixels, detector):
            yaw = float(np.interp(math.degrees(mesh.yaw), _MESH_YAWS, _TRUE_YAWS))
            view = _view(pixels, _level_crop(mesh, yaw), mesh, np.zeros(pixels.shape[:2], bool))
            if middles(view)[..., 1].mean() < 255 * _MOST_CUT_OFF:
                yield view, yaw


def _photos(source: Path) -> Iterator[Pixels]:
    if source.is_dir():
        yield from map(read_photo, filter(is_photo, list_folder(source)))
        return
    try:
        with zipfile.ZipFile(source) as archive:
            for name in sorted(name for name in archive.namelist() if name.endswith(".jpg")):
                yield np.asarray(Image.open(io.BytesIO(archive.read(name))).convert("RGB"))
    except (zipfile.BadZipFile, UnidentifiedImageError):
        raise InputError(f"{source}: not a folder of photos, or a zip file of JPEGs") from None


def _working_copy(pixels: Pixels) -> Pixels:
    return shrink(pixels, max(1, min(pixels.shape[:2]) / _WORKING_SIDE))


def _largest_face(pixels: Pixels, detector: Detector) -> Mesh | None:
    if not (faces := detector(pixels, smallest=min(pixels.shape[:2]) / 6)):
        return None
    rough = read_mesh(pixels, view_of(max(faces, key=lambda face: face.size)))
    mesh = read_mesh(pixels, rough.view)
    return mesh if mesh.score > SURE else None


def _level_crop(mesh: Mesh, yaw: float) -> Crop:
    """The crop in which the near side of the face lies most like that of a level one."""
    seen, level = usual_face(mesh.yaw, mesh.pitch, mesh.roll), usual_face(mesh.yaw)
    near = level[:, 2] < _HIDDEN
    there, here = (face[near, :2] @ (1, 1j) for face in (seen, level))
    turn = np.vdot(here - here.mean(), there) / np.sum(np.abs(here - here.mean()) ** 2)
    middle = turn * (_MESH_AHEAD * math.sin(math.radians(yaw)) + 1j * _MESH_LEVEL)
    middle += _MESH_RADIUS * (turn * here.mean() - there.mean())
    height = mesh.radius / _MESH_RADIUS
    x, y = mesh.points.mean(axis=0) - height * np.array([middle.real, middle.imag])
    return Crop(float(x), float(y), float(height * abs(turn)), float(np.angle(turn)))


def _view(
    pixels: Pixels, crop: Crop, mesh: Mesh, backdrop: np.ndarray
) -> UInt8[np.ndarray, "side side 3"]:
    """What lies beyond the picture counts as backdrop."""
    wide = crop._replace(side=crop.side * SURROUNDINGS)
    backdrop = np.pad(backdrop[2:-2, 2:-2], 2, constant_values=True)
    both = np.dstack([cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), backdrop * np.uint8(255)])
    places = (in_crop_units(mesh.points @ (1, 1j), wide) + 1) * _SIDE / 2 - 0.5
    depths = -_MESH_RADIUS * usual_face(mesh.yaw, mesh.pitch, mesh.roll)[:, 2]
    return np.dstack([cut(both, wide, _SIDE), relief(np.column_stack([places, depths]), _SIDE)])
