"""The steps from a picture to its caricature, which photos and video share."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxtoon.core.folds import limit_stretch, unfold
from jaxtoon.core.parts import head_field, head_width
from jaxtoon.core.warping import warp_image
from jaxtoon.errors import InputError
from jaxtoon.faces import Crop, Detector, Face, crop_of, cut
from jaxtoon.faces.crops import CROP_SIZE
from jaxtoon.faces.mesh import find_mesh, view_around, view_of
from jaxtoon.faces.portraits import Portrait, check_count, find_portraits
from jaxtoon.io.programs import Program
from jaxtoon.media.pixels import Pixels, as_rgb, resize
from jaxtoon.model.network import Model
from jaxtoon.model.predict import predict_crops, predict_field
from jaxtoon.pictures.controls import controlled
from jaxtoon.pictures.outlines import Outline, points_of, warped
from jaxtoon.pictures.pasting import Field, Warp, feather, paste
from jaxtoon.pictures.settings import Settings
from jaxtoon.pictures.styles import stylize

_HEAD_FIELD_SIZE = 32
_predict_field = Program(predict_field)


def locate(
    settings: Settings, image: Pixels, find: Callable[..., list[Portrait]] = find_portraits
) -> list[Portrait]:
    """Every face of an RGB picture, the largest first. An aligned picture is its own one face."""
    detector, (height, width) = settings.detector, image.shape[:2]
    if detector is None:
        return [Portrait(Face((0, 0, width, height), 1.0), _whole(image))]
    if isinstance(detector, Detector):
        return find(detector.finder, image, smallest=settings.smallest)
    faces = sorted(detector(image), key=lambda face: -face.size)
    check_count(len(faces))
    meshes = (find_mesh(image, view_of(face)) for face in faces)
    return [
        Portrait(face, mesh.crop if mesh else crop_of(face), mesh)
        for face, mesh in zip(faces, meshes, strict=True)
    ]


def choose(settings: Settings, everyone: Sequence[Portrait]) -> list[Portrait]:
    """Those that are picked, counting from the left; or else the first few."""
    if not settings.pick:
        return list(everyone[: settings.most_faces])
    from_left = sorted(everyone, key=lambda portrait: portrait.face.centre[0])
    return [face for number, face in enumerate(from_left, 1) if number in settings.pick]


def no_face(settings: Settings) -> InputError:
    frontal = isinstance(settings.detector, Detector) and settings.detector.name == "viola-jones"
    return InputError("no face found" + " (Viola-Jones sees only frontal faces)" * frontal)


def network_input(settings: Settings, image: Pixels, crop: Crop) -> Pixels:
    if settings.detector is None:
        return resize(image, (CROP_SIZE, CROP_SIZE))
    return cut(image, crop)


def compile_ahead(settings: Settings, batch: int = 1) -> None:
    """Start compiling what `predict` and `warps_of` will need, while faces are being found."""
    model = settings.source
    if not isinstance(model, Model):
        return
    if settings.detector is not None:
        size = model.architecture.field_size
        still = np.zeros((size, size, 2), np.float32)
        _limit_feathered.compile_ahead(feather(still, Crop(0, 0, CROP_SIZE)))
    _predict_field.compile_ahead(model, np.zeros((batch, CROP_SIZE, CROP_SIZE, 3), np.float32))


def predict(settings: Settings, faces: Sequence[Pixels], batch: int = 1) -> list[Field]:
    """A field for each face. The network only ever sees `batch` of them, so it compiles once."""
    source = settings.source
    if isinstance(source, np.ndarray):
        return [source] * len(faces)
    network = partial(_predict_field, source) if isinstance(source, Model) else source
    fields: list[Field] = []
    for start in range(0, len(faces), batch):
        padded = np.stack([faces[min(i, len(faces) - 1)] for i in range(start, start + batch)])
        fields.extend(predict_crops(network, padded))
    return fields[: len(faces)]


def applied_field(settings: Settings, field: Field, face: Pixels) -> Field:
    """A crop's field with every control applied: what `caricature` would give."""
    if not (settings.resize or settings.spare):
        return field * np.float32(settings.strength)
    floats = face / np.float32(255)
    return np.asarray(controlled(field, floats, settings.strength, settings.resize, settings.spare))


def warps_of(
    settings: Settings, field: Field, face: Pixels, crop: Crop, everyone: Sequence[Crop]
) -> list[Warp]:
    """What is pasted for one face: its own warp, then its head's if that is resized.

    A model's warp cannot fold, nor can one that is resized. A given field is kept as it is.
    """
    if settings.detector is None:
        return [Warp(crop, applied_field(settings, field, face))]
    parts = {part: factor for part, factor in settings.resize.items() if part != "head"}
    if parts or settings.spare:
        field = applied_field(settings._replace(resize=parts), field, face)
        warps = [Warp(crop, np.asarray(unfold(feather(field, crop, _near(crop, everyone)))))]
    else:
        field = feather(field, crop, _near(crop, everyone))
        if not isinstance(settings.source, np.ndarray):
            field = np.asarray(_limit_feathered(field))
        warps = [Warp(crop, field).weakened(settings.strength)]
    if "head" in settings.resize:
        warps.append(_head_warp(settings.resize["head"], crop, everyone))
    return warps


def paste_warp(
    settings: Settings,
    pixels: Pixels,
    warp: Warp,
    *,
    sharp: bool = True,
    chroma: Sequence[Pixels] = (),
) -> None:
    """Warp a picture in place, by one of the results of `warps_of`."""
    if settings.detector is None:
        for plane in (pixels, *chroma):
            plane[:] = np.rint(warp_image(plane, warp.field))
    else:
        paste(pixels, *warp, sharp=sharp, chroma=chroma)


def outlines_after(
    settings: Settings, outlines: Sequence[Outline], warps: Sequence[Warp]
) -> list[Outline]:
    """Where the faces lie once the warps are pasted, for a style to read."""
    return [warped(outline, warps) for outline in outlines] if settings.style else []


def finish(
    settings: Settings, pixels: Pixels, faces: Iterable[Outline], *, quick: bool = False
) -> Pixels:
    """Apply the style. An aligned picture is searched for its face only if the style asks."""
    if settings.style is None:
        return pixels
    faces = faces if settings.detector else _aligned_face(pixels)
    return stylize(settings.style, pixels, faces, quick=quick)


@Program
def _limit_feathered(field: ArrayLike) -> Array:
    limited: Array = limit_stretch(field, hold_zeros=True)
    return limited


def _aligned_face(pixels: Pixels) -> Iterator[Outline]:
    if mesh := find_mesh(as_rgb(pixels), view_around(_whole(pixels))):
        yield Outline(points_of(mesh))


def _whole(pixels: Pixels) -> Crop:
    height, width = pixels.shape[:2]
    return Crop((width - 1) / 2, (height - 1) / 2, max(height, width))


def _near(crop: Crop, everyone: Sequence[Crop]) -> list[Crop]:
    """The other crops that this one's warp could reach."""
    return [o for o in everyone if 0 < math.dist(crop[:2], o[:2]) < crop.side + o.side]


def _head_warp(factor: float, crop: Crop, everyone: Sequence[Crop]) -> Warp:
    width = head_width(factor)
    wide, grown = (crop._replace(side=crop.side * times) for times in (width, factor))
    field = np.asarray(head_field(factor, _HEAD_FIELD_SIZE, width=width))
    return Warp(wide, np.asarray(unfold(feather(field, wide, _near(wide, everyone), own=grown))))
