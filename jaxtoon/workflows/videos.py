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
from jaxtoon.media.photos import Pixels, as_pixels, as_rgb
from jaxtoon.media.planes import Planes
from jaxtoon.media.rewriting import Move, rewrite
from jaxtoon.media.sizes import Size, at_size, parse_size, square_side
from jaxtoon.media.videos import STREAM, Frame
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.framing import face_alone
from jaxtoon.pictures.outlines import Outline
from jaxtoon.pictures.pasting import Warp
from jaxtoon.pictures.settings import AnyDetector, AnyModel, Choice, Settings, make_settings
from jaxtoon.pictures.styles import Style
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
    results = exaggerate_frames(
        make_settings(**options), _as_frames(frames, rate), parse_size(size)
    )
    return (pixels for pixels, _ in results)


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
    moving = not (settings.crop or settings.style or size)
    changes = _moves if moving else partial(exaggerate_frames, size=size)

    def edit(frames: Iterable[Frame]) -> Iterator[Pixels | Move]:
        with naming(source):
            for change, new in changes(settings, map(watch, frames)):
                appearances.extend(new)
                yield change
            if not appearances and STREAM not in (source, output):
                raise exaggeration.no_face(settings)

    rewrite(source, output, edit, moving=moving)
    return appearances


def exaggerate_frames(
    settings: Settings, frames: Iterable[Frame], size: Size | None = None
) -> Iterator[tuple[Pixels, list[Appearance]]]:
    """Each frame's caricature, with the faces that are new in it."""
    shown = None
    if settings.crop:
        settings = settings._replace(most_faces=1, pick=settings.pick[:1])
    for frame, tracks in track_faces(settings, frames):
        pixels, shown = frame.pixels.copy(), tracks[-1].face.crop if tracks else shown
        warps = _warps(settings, tracks)
        _paste(settings, warps, [pixels])
        outlines = [Outline(track.face.points, track.presence) for track in tracks]
        faces = exaggeration.outlines_after(settings, outlines, warps)
        if settings.crop:
            height, width = pixels.shape[:2]
            middle = Crop(width / 2, height / 2, min(height, width))
            side = square_side(size or CROP_SIDE)
            pixels, faces = face_alone(pixels, faces, shown or middle, side)
        quick = min(pixels.shape[:2]) <= _REAL_TIME_SIDE
        finished = exaggeration.finish(settings, pixels, faces, quick=quick)
        yield at_size(finished, size), _new_in(frame, tracks)


def _moves(settings: Settings, frames: Iterable[Frame]) -> Iterator[tuple[Move, list[Appearance]]]:
    """`exaggerate_frames` where there is only the warp, which is left for the caller to paste."""
    for frame, tracks in track_faces(settings, frames):
        yield partial(_paste, settings, _warps(settings, tracks)), _new_in(frame, tracks)


def _warps(settings: Settings, tracks: list[Track]) -> list[Warp]:
    return [warp for track in tracks for warp in warps_now(settings, track)]


def _paste(settings: Settings, warps: list[Warp], planes: Planes) -> None:
    for warp in warps:
        sharp = warp.crop.side < _LARGE_CROP
        exaggeration.paste_warp(settings, planes[0], warp, sharp=sharp, chroma=planes[1:])


def _new_in(frame: Frame, tracks: list[Track]) -> list[Appearance]:
    return [track.first for track in tracks if track.first.time == frame.time]
