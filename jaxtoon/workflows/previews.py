"""Quick, small caricatures of one photo or frame, for trying many settings on it."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from jaxtoon.core.parts import PIECES
from jaxtoon.errors import naming
from jaxtoon.faces.portraits import Portrait
from jaxtoon.media.photos import read_original
from jaxtoon.media.pixels import Photo, Pixels, as_rgb, on_white
from jaxtoon.media.sizes import at_size
from jaxtoon.media.videos import read_frames
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.destinations import is_video_file
from jaxtoon.pictures.pasting import Field, Warp
from jaxtoon.pictures.settings import Settings
from jaxtoon.workflows.photos import Scene, draw_shrunk, survey

SIDE = 768  # pixels, of a preview's longer side at most
_FIRST_GAP = 0.2  # seconds between the frames that are searched for a face
_GAP_GROWTH = 0.1  # and, later on, as a share of the time


class Preview(NamedTuple):
    """A scene with all its faces and their fields. Only its pixels are shrunk, by `scale`."""

    scene: Scene
    fields: list[Field]
    scale: float
    profile: bytes | None


def open_preview(settings: Settings, source: Path) -> Preview:
    """Do all the work that strength, parts, style and the choice of faces do not change.

    A clip is shown by an early frame that has a face.
    """
    settings = settings._replace(most_faces=None, pick=())
    with naming(source):
        photo = (
            _frame_with_face(settings, source) if is_video_file(source) else read_original(source)
        )
        scene = survey(settings, photo.pixels)
    side = max(photo.pixels.shape[:2])
    small = as_rgb(on_white(at_size(photo.pixels, min(SIDE, side))))
    profile = photo.profile if photo.pixels.shape[2] > 2 else None
    fields = exaggeration.predict(settings, scene.inputs)
    return Preview(scene._replace(pixels=small), fields, min(1, SIDE / side), profile)


def draw_preview(settings: Settings, preview: Preview) -> Pixels:
    """The caricature that these settings give, at the preview's size."""
    scene, settings = preview.scene, compiling_once(settings)
    wanted = exaggeration.choose(settings, scene.chosen)

    def warps_of(portrait: Portrait, face: Pixels, field: Field) -> list[Warp]:
        if not any(portrait is one for one in wanted):
            return []
        return exaggeration.warps_of(settings, field, face, portrait.crop, scene.everyone)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        warps = [*chain(*pool.map(warps_of, scene.chosen, scene.inputs, preview.fields))]
    pixels, faces = draw_shrunk(settings, scene, warps, preview.scale)
    return exaggeration.finish(settings, pixels, faces, quick=True)


def chins_from_left(preview: Preview) -> list[tuple[float, float]]:
    """Where each face ends in the preview, in the order in which `pick` counts them."""
    faces = sorted((portrait.face for portrait in preview.scene.chosen), key=lambda f: f.centre[0])
    return [
        (face.centre[0] * preview.scale, (face.box[1] + face.box[3]) * preview.scale)
        for face in faces
    ]


def compiling_once(settings: Settings) -> Settings:
    """The same settings. Each set of resized parts is compiled anew, so all are named or none."""
    if not PIECES.keys() & settings.resize.keys():
        return settings
    return settings._replace(resize=dict.fromkeys(PIECES, 1.0) | settings.resize)


def _frame_with_face(settings: Settings, clip: Path) -> Photo:
    due = 0.0
    for frame in read_frames(clip):
        if frame.time >= due:
            if exaggeration.locate(settings, frame.pixels):
                return Photo(frame.pixels)
            due = frame.time + max(_FIRST_GAP, _GAP_GROWTH * frame.time)
    raise exaggeration.no_face(settings)
