"""Caricatures of video, a frame at a time."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from jax.typing import ArrayLike

from jaxtoon.errors import InputError, naming
from jaxtoon.faces import Crop
from jaxtoon.media.clock import NOMINAL_RATE
from jaxtoon.media.pixels import Pixels, as_pixels, as_rgb
from jaxtoon.media.planes import Planes
from jaxtoon.media.rewriting import Drawing, rewrite
from jaxtoon.media.sizes import Size, at_size, parse_size, square_side
from jaxtoon.media.videos import STREAM, Frame
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.framing import face_alone
from jaxtoon.pictures.outlines import Outline
from jaxtoon.pictures.settings import AnyDetector, AnyModel, Choice, Settings, make_settings
from jaxtoon.pictures.styles import BUILT_IN, Style
from jaxtoon.pictures.tracks import Appearance, Track, track_faces, warps_now

CROP_SIDE = 512  # pixels, of a video of the face alone
_REAL_TIME_SIDE = 720  # pixels; up to this shorter side, a style gives up detail for speed
_LARGE_CROP = 300  # pixels; a larger face in compressed video has no detail as fine as one pixel


def warp_video(
    source: Path | str,
    output: Path | str,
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
) -> list[Appearance]:
    """Write `source` to `output` with its faces exaggerated. The options are `warp_photo`'s."""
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
    return write_video(settings, Path(source), Path(output), parse_size(size))


def warp_frames(
    frames: Iterable[ArrayLike | tuple[ArrayLike, float]],
    *,
    rate: float = NOMINAL_RATE,
    size: Size | None = None,
    **options: Any,
) -> Iterator[Pixels]:
    """Exaggerate frames as they come: each is yielded, as RGB uint8, before the next is asked for.

    A frame is a picture, of which `rate` come a second, or a pair of a picture and its time in
    seconds. One without a face passes unwarped. The other options are `warp_photo`'s.
    """
    if not 0 < rate < math.inf:
        raise InputError(f"rate: must be a positive number of frames a second, not {rate}")
    return exaggerate_frames(make_settings(**options), _as_frames(frames, rate), parse_size(size))


def _as_frames(
    frames: Iterable[ArrayLike | tuple[ArrayLike, float]], rate: float
) -> Iterator[Frame]:
    """Copies, since a camera may fill one buffer again and again; all at the first one's size."""
    size, last = None, -math.inf
    for index, frame in enumerate(frames):
        image, time = frame if isinstance(frame, tuple) else (frame, index / rate)
        if not last <= time < math.inf:
            raise InputError(f"frames: times must not fall, but {time} follows {last}")
        pixels = as_rgb(as_pixels(image))
        size, last = size or (pixels.shape[1], pixels.shape[0]), time
        yield Frame(at_size(pixels, size).copy(), float(time))


def write_video(
    settings: Settings,
    source: Path,
    output: Path,
    size: Size | None = None,
    *,
    watch: Callable[[Frame], Frame] = lambda frame: frame,
) -> list[Appearance]:
    """Each frame passes through `watch`, which may raise to end the work and leave no file."""
    appearances: list[Appearance] = []
    built_in = settings.style in BUILT_IN.values()

    def edit(frames: Iterable[Frame]) -> Iterator[Drawing]:
        with naming(source):
            for frame, drawing, new in _drawings(settings, map(watch, frames), size):
                appearances.extend(new)
                # A user's style may depend on the thread that it is called in.
                yield _done_now(drawing, frame) if settings.style and not built_in else drawing
            if not appearances and STREAM not in (source, output):
                raise exaggeration.no_face(settings)

    only_warps = not (settings.crop or settings.style or size)
    rewrite(source, output, edit, yuv=only_warps, exact=not built_in)
    return appearances


def exaggerate_frames(
    settings: Settings, frames: Iterable[Frame], size: Size | None = None
) -> Iterator[Pixels]:
    """Each frame's caricature."""
    for frame, drawing, _ in _drawings(settings, frames, size):
        yield drawing([frame.pixels.copy()])[0]


def _drawings(
    settings: Settings, frames: Iterable[Frame], size: Size | None
) -> Iterator[tuple[Frame, Drawing, list[Appearance]]]:
    """Each frame, what makes its caricature, and the faces that are new in it."""
    shown = None
    if settings.crop:
        settings = settings._replace(most_faces=1, pick=settings.pick[:1])
    for frame, tracks in track_faces(settings, frames):
        shown = tracks[-1].face.crop if tracks else shown
        new = [track.first for track in tracks if track.first.time == frame.time]
        yield frame, partial(_draw, settings, tracks, shown, size), new


def _done_now(drawing: Drawing, frame: Frame) -> Drawing:
    result = drawing([frame.pixels.copy()])
    return lambda _: result


def _draw(
    settings: Settings, tracks: list[Track], shown: Crop | None, size: Size | None, planes: Planes
) -> Planes:
    pixels, *chroma = planes
    warps = [warp for track in tracks for warp in warps_now(settings, track)]
    for warp in warps:
        sharp = warp.crop.side < _LARGE_CROP
        exaggeration.paste_warp(settings, pixels, warp, sharp=sharp, chroma=chroma)
    outlines = [Outline(track.face.points, track.presence) for track in tracks]
    faces = exaggeration.outlines_after(settings, outlines, warps)
    if settings.crop:
        height, width = pixels.shape[:2]
        middle = Crop(width / 2, height / 2, min(height, width))
        side = square_side(size or CROP_SIDE)
        pixels, faces = face_alone(pixels, faces, shown or middle, side)
    quick = min(pixels.shape[:2]) <= _REAL_TIME_SIDE
    return [at_size(exaggeration.finish(settings, pixels, faces, quick=quick), size), *chroma]
