"""The steps from a picture to its caricature, which photos and video share."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from jaxtoon.core.folds import limit_stretch
from jaxtoon.core.warping import warp_image
from jaxtoon.errors import InputError
from jaxtoon.faces import Crop, Detector, Face, crop_of, cut
from jaxtoon.faces.crops import CROP_SIZE, Portrait
from jaxtoon.faces.portraits import check_count, find_portraits
from jaxtoon.media.photos import Pixels, resize
from jaxtoon.model.network import Model
from jaxtoon.model.predict import predict_field
from jaxtoon.pictures.pasting import Field, feather, paste
from jaxtoon.pictures.settings import Settings
from jaxtoon.pictures.styles import stylize


def locate(
    settings: Settings, image: Pixels, find: Callable[..., list[Portrait]] = find_portraits
) -> list[Portrait]:
    """Every face of an RGB picture, the largest first. An aligned picture is its own one face."""
    detector, (height, width) = settings.detector, image.shape[:2]
    if detector is None:
        whole = Crop((width - 1) / 2, (height - 1) / 2, max(height, width))
        return [Portrait(Face((0, 0, width, height), 1.0), whole)]
    if isinstance(detector, Detector):
        return find(detector.finder, image, smallest=settings.smallest)
    faces = sorted(detector(image), key=lambda face: -face.size)
    check_count(len(faces))
    return [Portrait(face, crop_of(face)) for face in faces]


def no_face(settings: Settings) -> InputError:
    frontal = isinstance(settings.detector, Detector) and settings.detector.name == "viola-jones"
    return InputError("no face found" + " (Viola-Jones sees only frontal faces)" * frontal)


def network_input(settings: Settings, image: Pixels, crop: Crop) -> Pixels:
    if settings.detector is None:
        return resize(image, (CROP_SIZE, CROP_SIZE))
    return cut(image, crop)


def predict(settings: Settings, faces: Sequence[Pixels], batch: int = 1) -> list[Field]:
    """A field for each face. The network only ever sees `batch` of them, so it compiles once."""
    if not isinstance(settings.source, Model):
        return [settings.source] * len(faces)
    fields: list[Field] = []
    for start in range(0, len(faces), batch):
        padded = np.stack([faces[min(i, len(faces) - 1)] for i in range(start, start + batch)])
        fields.extend(np.asarray(predict_field(settings.source, padded / np.float32(255))))
    return fields[: len(faces)]


def spread(settings: Settings, field: Field, crop: Crop, everyone: Sequence[Crop]) -> Field:
    """A face's field as `warp_face` takes it. A model's cannot fold; a given one is kept."""
    if settings.detector is None:
        return field
    near = [o for o in everyone if 0 < math.dist(crop[:2], o[:2]) < crop.side + o.side]
    feathered = feather(field, crop, near)
    if isinstance(settings.source, Model):
        return np.asarray(limit_stretch(feathered, hold_border=True))
    return feathered


def warp_face(
    settings: Settings, pixels: Pixels, crop: Crop, field: Field, *, sharp: bool = True
) -> None:
    """Warp one face in place, by the result of `spread` at the chosen strength."""
    if settings.detector is None:
        pixels[:] = np.rint(warp_image(pixels, field, settings.strength))
    else:
        paste(pixels, crop, field * np.float32(settings.strength), sharp=sharp)


def finish(settings: Settings, pixels: Pixels) -> Pixels:
    return pixels if settings.style is None else stylize(settings.style, pixels)
