"""A looping animation of a photo: from its caricature to the photo, and back."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from jaxtoon.faces import Crop
from jaxtoon.faces.crops import CROP_SIZE, scaled
from jaxtoon.media.animations import write_animation
from jaxtoon.media.pixels import Pixels, as_rgb, on_white, resize
from jaxtoon.media.sizes import Size, at_size, fitting_shape, square_side
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.framing import face_alone, inside
from jaxtoon.pictures.pasting import Field
from jaxtoon.pictures.settings import Settings
from jaxtoon.workflows.photos import Scene, draw_shrunk, scene_warps

# Without a size, a whole picture and a face alone are shrunk to at most these sides.
LOOP_SIDE, AVATAR_SIDE = 720, 512
_RATE = 25  # frames a second
# In frames: the rest on the caricature, the rest on the photo, and the way between them.
_ON_CARICATURE, _ON_PHOTO, _WAY = 20, 12, 14
_GIF_STEP = 2  # frames for which a GIF shows each picture on the way; every picture costs bytes


def write_loop(
    settings: Settings,
    scene: Scene,
    fields: Sequence[Field],
    path: Path,
    crop: Crop | None,
    size: Size | None = None,
) -> None:
    """Animate a scene, or one `crop` of it. It starts on the caricature, which previews show."""
    draw = _drawer(settings, scene, fields, crop, size or _own_size(scene.pixels, crop))
    step = _GIF_STEP if path.suffix.lower() == ".gif" else 1
    angles = np.linspace(0, math.pi / 2, _WAY // step + 1)
    caricature, *between, photo = (draw(math.cos(angle) ** 2) for angle in angles)
    way = [(picture, step) for picture in between]
    write_animation(
        path, [(caricature, _ON_CARICATURE), *way, (photo, _ON_PHOTO), *way[::-1]], _RATE
    )


def _own_size(pixels: Pixels, crop: Crop | None) -> int:
    if crop is None:
        return min(LOOP_SIDE, max(pixels.shape[:2]))
    return min(AVATAR_SIDE, max(CROP_SIZE, round(inside(crop, pixels.shape).side)))


def _drawer(
    settings: Settings, scene: Scene, fields: Sequence[Field], crop: Crop | None, size: Size
) -> Callable[[float], Pixels]:
    """A function from a share of the caricature, 0 to 1, to the loop's picture."""
    height, width = scene.pixels.shape[:2]
    shown = (inside(crop, (height, width)).side,) * 2 if crop else (height, width)
    scale = min(1, max(fitting_shape((round(shown[0]), round(shown[1])), size)) / max(shown))
    photo = resize(scene.pixels, (max(1, round(height * scale)), max(1, round(width * scale))))
    small = scene._replace(pixels=as_rgb(on_white(photo)))
    warps = scene_warps(settings, scene, fields)

    def draw(share: float) -> Pixels:
        pixels, faces = draw_shrunk(settings, small, [w.weakened(share) for w in warps], scale)
        if crop:
            pixels, faces = face_alone(pixels, faces, scaled(crop, scale), square_side(size))
        styled = exaggeration.finish(settings, pixels, faces)
        return at_size(cv2.addWeighted(pixels, 1 - share, styled, share, 0), size)

    return draw
