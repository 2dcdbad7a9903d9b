"""Caricatures of photos."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jax.typing import ArrayLike

from jaxtoon.errors import InputError
from jaxtoon.faces import Crop, Face
from jaxtoon.faces.crops import scaled
from jaxtoon.faces.portraits import Portrait
from jaxtoon.media.photos import check_size
from jaxtoon.media.pixels import Pixels, as_pixels, as_rgb
from jaxtoon.media.sizes import Size, at_size, parse_size
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.outlines import Outline, points_of
from jaxtoon.pictures.pasting import Field, Warp
from jaxtoon.pictures.settings import AnyDetector, AnyModel, Choice, Settings, make_settings
from jaxtoon.pictures.styles import Style

# A large face in a picture of many megapixels has no detail as fine as one pixel.
_LARGE_CROP, _LARGE_PICTURE = 700, 5_000_000


class Toon(NamedTuple):
    """A picture with its faces exaggerated, and those faces, the largest first."""

    image: Pixels
    faces: list[Face]


class Scene(NamedTuple):
    """A picture's chosen faces, the network's input for each, and all its faces."""

    pixels: Pixels
    chosen: list[Portrait]
    inputs: list[Pixels]
    everyone: list[Crop]
    outlines: list[Outline]


def warp_photo(
    image: ArrayLike,
    *,
    model: AnyModel = None,
    field: ArrayLike | None = None,
    strength: float = 1.0,
    faces: Choice = "all",
    detector: AnyDetector | Path | str = "auto",
    smallest: float | None = None,
    style: Style | Path | str | None = None,
    size: Size | None = None,
    resize: Mapping[str, float] | None = None,
    spare: Iterable[str] = (),
    pick: Iterable[int] = (),
) -> Toon:
    """Exaggerate the faces of a whole picture, at its own resolution.

    `image` is (height, width, channels): grey or RGB, with or without alpha, as uint8, uint16 or
    floats in [0, 1], which come back as uint8. `field` goes on every face in place of the model's.
    `model` may be any callable from `(n, H, W, 3)` crops in [0, 1] to `(n, h, w, 2)` fields.
    `faces` may be a count of the largest, or `pick` their numbers from the left, from 1. `resize`
    and `spare` are `caricature`'s. `size` is the result's longer side, or its width and height.
    A picture without a face raises `InputError`.
    """
    settings = make_settings(
        model=model,
        field=field,
        strength=strength,
        faces=faces,
        detector=detector,
        smallest=smallest,
        style=style,
        resize=resize,
        spare=spare,
        pick=pick,
    )
    scene = survey(settings, as_pixels(image).copy())
    outlines = exaggerate(settings, scene, exaggeration.predict(settings, scene.inputs))
    pixels = at_size(exaggeration.finish(settings, scene.pixels, outlines), parse_size(size))
    return Toon(pixels, [portrait.face for portrait in scene.chosen])


def survey(settings: Settings, pixels: Pixels) -> Scene:
    """Find, choose and cut out the faces."""
    check_size("image", *pixels.shape[:2])
    image = as_rgb(pixels)
    everyone = exaggeration.locate(settings, image)
    if not everyone:
        raise exaggeration.no_face(settings)
    if max(settings.pick, default=0) > len(everyone):
        raise InputError(f"pick: there is no face {settings.pick[-1]}; {len(everyone)} found")
    chosen = exaggeration.choose(settings, everyone)
    inputs = [exaggeration.network_input(settings, image, portrait.crop) for portrait in chosen]
    outlines = [Outline(points_of(portrait.mesh)) for portrait in everyone if portrait.mesh]
    return Scene(pixels, chosen, inputs, [portrait.crop for portrait in everyone], outlines)


def scene_warps(settings: Settings, scene: Scene, fields: Sequence[Field]) -> list[Warp]:
    """What is pasted into the scene, in order, given one field for each chosen face."""
    return [
        warp
        for portrait, face, field in zip(scene.chosen, scene.inputs, fields, strict=True)
        for warp in exaggeration.warps_of(settings, field, face, portrait.crop, scene.everyone)
    ]


def exaggerate(settings: Settings, scene: Scene, fields: Sequence[Field]) -> list[Outline]:
    """Warp the scene's pixels in place, by one field for each chosen face; gives its outlines."""
    warps = scene_warps(settings, scene, fields)
    for warp in warps:
        soft = warp.crop.side > _LARGE_CROP and math.prod(scene.pixels.shape[:2]) > _LARGE_PICTURE
        exaggeration.paste_warp(settings, scene.pixels, warp, sharp=not soft)
    return exaggeration.outlines_after(settings, scene.outlines, warps)


def draw_shrunk(
    settings: Settings, scene: Scene, warps: Sequence[Warp], scale: float
) -> tuple[Pixels, list[Outline]]:
    """A warped copy of a scene whose pixels alone have been shrunk by `scale`, and its outlines."""
    pixels = scene.pixels.copy()
    for crop, field in warps:
        exaggeration.paste_warp(settings, pixels, Warp(scaled(crop, scale), field))
    outlines = exaggeration.outlines_after(settings, scene.outlines, warps)
    return pixels, [outline.scaled(scale) for outline in outlines]
