"""Caricatures of photos."""

import math
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from jax.typing import ArrayLike

from jaxtoon.faces import Crop, Face, cut
from jaxtoon.faces.crops import CROP_SIZE, Portrait, scaled
from jaxtoon.media.photos import Pixels, as_pixels, as_rgb, check_size, on_white, resize
from jaxtoon.media.recording import Layout, record
from jaxtoon.model.predict import Model
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.pasting import Field
from jaxtoon.pictures.settings import AnyDetector, Choice, Settings, make_settings
from jaxtoon.pictures.styles import Style

LOOP_SIDE = 720  # pixels; a larger picture is shrunk for its animation
_LOOP_RATE, _LOOP_STEPS, _LOOP_PAUSE = 25, 18, 10  # frames: a second, one way, at either end
# A large face in a picture of many megapixels has no detail as fine as one pixel.
_LARGE_CROP, _LARGE_PICTURE = 700, 5_000_000


class Toon(NamedTuple):
    """A picture with its faces exaggerated, and those faces, the largest first."""

    image: Pixels
    faces: list[Face]


class Scene(NamedTuple):
    """A picture's chosen faces, the network's input for each, and the crops of all its faces."""

    pixels: Pixels
    chosen: list[Portrait]
    inputs: list[Pixels]
    everyone: list[Crop]


def warp_photo(
    image: ArrayLike,
    *,
    model: Model | Path | str | None = None,
    field: ArrayLike | None = None,
    strength: float = 1.0,
    faces: Choice = "all",
    detector: AnyDetector | Path | str = "auto",
    smallest: float | None = None,
    style: Style | Path | str | None = None,
) -> Toon:
    """Exaggerate the faces of a whole picture, at its own resolution.

    `image` is (height, width, channels): grey or RGB, with or without alpha, as uint8, uint16 or
    floats in [0, 1], which come back as uint8. `field` goes on every face in place of the model's.
    `faces` may be a count of the largest. A picture without a face raises `InputError`.
    """
    settings = make_settings(
        model=model,
        field=field,
        strength=strength,
        faces=faces,
        detector=detector,
        smallest=smallest,
        style=style,
    )
    scene = survey(settings, as_pixels(image).copy())
    exaggerate(settings, scene, exaggeration.predict(settings, scene.inputs))
    return Toon(exaggeration.finish(settings, scene.pixels), [face for face, _ in scene.chosen])


def survey(settings: Settings, pixels: Pixels) -> Scene:
    """Find, choose and cut out the faces."""
    check_size("image", *pixels.shape[:2])
    image = as_rgb(pixels)
    everyone = exaggeration.locate(settings, image)
    if not everyone:
        raise exaggeration.no_face(settings)
    chosen = everyone[: settings.most_faces]
    inputs = [exaggeration.network_input(settings, image, crop) for _, crop in chosen]
    return Scene(pixels, chosen, inputs, [crop for _, crop in everyone])


def exaggerate(settings: Settings, scene: Scene, fields: Sequence[Field]) -> None:
    """Warp the scene's pixels in place, by one field for each chosen face."""
    for (_, crop), field in zip(scene.chosen, fields, strict=True):
        spread = exaggeration.spread(settings, field, crop, scene.everyone)
        soft = crop.side > _LARGE_CROP and math.prod(scene.pixels.shape[:2]) > _LARGE_PICTURE
        exaggeration.warp_face(settings, scene.pixels, crop, spread, sharp=not soft)


def face_alone(pixels: Pixels, crop: Crop) -> Pixels:
    """A face, upright, at the picture's own resolution or, if that is less, the network's."""
    return cut(pixels, crop, max(CROP_SIZE, round(crop.side)))


def write_loop(
    settings: Settings, scene: Scene, fields: Sequence[Field], path: Path, crop: Crop | None
) -> None:
    """Animate a scene, or one `crop` of it, from photo to caricature and back."""
    height, width = scene.pixels.shape[:2]
    scale = min(1, LOOP_SIDE / (crop.side if crop else max(height, width)))
    photo = resize(scene.pixels, (math.ceil(height * scale), math.ceil(width * scale)))
    photo = as_rgb(on_white(photo))
    warps = [
        (scaled(own, scale), exaggeration.spread(settings, field, own, scene.everyone))
        for (_, own), field in zip(scene.chosen, fields, strict=True)
    ]

    def picture(share: float) -> Pixels:
        pixels = photo.copy()
        for place, field in warps:
            exaggeration.warp_face(settings, pixels, place, field * np.float32(share))
        pixels = face_alone(pixels, scaled(crop, scale)) if crop else pixels
        return cv2.addWeighted(pixels, 1 - share, exaggeration.finish(settings, pixels), share, 0)

    there = [picture(math.sin(angle) ** 2) for angle in np.linspace(0, math.pi / 2, _LOOP_STEPS)]
    frames = there[:1] * _LOOP_PAUSE + there + there[-1:] * _LOOP_PAUSE + there[::-1]
    height, width = there[0].shape[:2]
    layout = Layout(height, width, Fraction(_LOOP_RATE), Fraction(1, _LOOP_RATE))
    with record(path, layout) as recorder:
        for time, frame in enumerate(frames):
            recorder.frame(frame, time, 1)
