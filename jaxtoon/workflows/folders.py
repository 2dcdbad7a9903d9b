"""Caricatures of many files. One that fails does not stop the others."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from jaxtoon.console import describe, progress
from jaxtoon.errors import InputError, naming
from jaxtoon.faces import Face
from jaxtoon.io.fields import write_field
from jaxtoon.media.photos import output_format, read_original, write_photo
from jaxtoon.media.pixels import Photo
from jaxtoon.media.recording import VIDEO_FORMATS
from jaxtoon.media.sizes import Size, at_size, square_side
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.destinations import Claim, Job, alone, is_field, plan
from jaxtoon.pictures.framing import face_alone
from jaxtoon.pictures.pasting import Field
from jaxtoon.pictures.settings import Settings
from jaxtoon.workflows.loops import write_loop
from jaxtoon.workflows.photos import Scene, exaggerate, survey
from jaxtoon.workflows.videos import write_video

BATCH = 4  # photos in a group, of which two are in memory, and faces in one call of the network


class Found(NamedTuple):
    """A face, with the `time` at which a video first shows it, or the `output` of its crop."""

    face: Face
    time: float | None = None
    output: Path | None = None


class Outcome(NamedTuple):
    """What became of one input: either `faces` or an `error`."""

    job: Job
    faces: Sequence[Found] = ()
    error: str | None = None


def warp_files(
    settings: Settings,
    inputs: Sequence[Path],
    output: Path,
    *,
    plots: bool = False,
    size: Size | None = None,
) -> Iterator[Outcome]:
    """Exaggerate photos, videos and folders of them into `output`: a file for one, else a folder.

    A photo whose output has a video's name becomes a looping animation.
    """
    jobs, claim = plan(inputs, output)
    batch = min(BATCH, sum(not job.is_video for job in jobs))
    for is_video, run in itertools.groupby(jobs, lambda job: job.is_video):
        alike = list(run)
        if is_video:
            yield from (
                _outcome(job, functools.partial(_film, settings, job, size)) for job in alike
            )
        else:
            done = _warp_photos(settings, alike, batch, claim, plots, size)
            yield from progress(done, "photos", len(alike))


def _outcome(job: Job, result: Callable[[], list[Found]]) -> Outcome:
    try:
        return Outcome(job, result())
    except (InputError, OSError) as error:
        # The traceback leads back to the error, a cycle that would keep the photo in memory.
        return Outcome(job, error=describe(error.with_traceback(None)))
    except (MemoryError, cv2.error) as error:
        if isinstance(error, cv2.error) and error.code != cv2.Error.StsNoMem:
            raise
        return Outcome(job, error=f"{job.source}: not enough memory")


def _film(settings: Settings, job: Job, size: Size | None) -> list[Found]:
    appearances = write_video(settings, job.source, job.output, size)
    return [Found(face, time) for face, time in appearances]


def _warp_photos(
    settings: Settings, jobs: list[Job], batch: int, claim: Claim, plots: bool, size: Size | None
) -> Iterator[Outcome]:
    """Threads read and write the photos, a group ahead; the faces of a group share batches."""

    def open_photo(job: Job) -> tuple[Photo, Scene]:
        photo = read_original(job.source)
        if not (_is_loop(job.output) or is_field(job.output)):
            output_format(job.output)
        if job is jobs[0]:  # no sooner, or refusing a bad file would wait for the compiler
            exaggeration.compile_ahead(settings, batch)
        with naming(job.source):
            return photo, survey(settings, photo.pixels)

    def start_saving(tasks: dict[Job, Future[Any]]) -> None:
        opened = {job: task.result() for job, task in tasks.items() if not task.exception()}
        faces = [face for _, scene in opened.values() for face in scene.inputs]
        fields = iter(exaggeration.predict(settings, faces, batch))
        for job, (photo, scene) in opened.items():
            own = [next(fields) for _ in scene.inputs]
            paths = _paths(job.output, len(own) if _is_per_face(settings, job.output) else 1, claim)
            stems = _plot_stems(job.output, len(own), claim) if plots else []
            tasks[job] = pool.submit(_save, settings, photo, scene, own, paths, stems, size)

    with ThreadPoolExecutor(BATCH) as pool:
        groups: Iterator[dict[Job, Future[Any]]] = (
            {job: pool.submit(open_photo, job) for job in jobs[start : start + batch]}
            for start in range(0, len(jobs) + batch, batch)
        )
        for tasks, _ahead in itertools.pairwise(groups):
            start_saving(tasks)
            yield from (_outcome(job, task.result) for job, task in tasks.items())


def _save(
    settings: Settings,
    photo: Photo,
    scene: Scene,
    fields: list[Field],
    paths: list[Path],
    plot_stems: list[Path],
    size: Size | None,
) -> list[Found]:
    crops = [portrait.crop if settings.crop else None for portrait in scene.chosen]
    if is_field(paths[0]):
        for path, face, field in zip(paths, scene.inputs, fields, strict=True):
            write_field(path, exaggeration.applied_field(settings, field, face))
    elif _is_loop(paths[0]):
        for path, crop in zip(paths, crops, strict=False):
            write_loop(settings, scene, fields, path, crop, size)
    else:
        whole = scene.pixels, exaggerate(settings, scene, fields)
        side = square_side(size) if size else None
        for path, crop in zip(paths, crops, strict=False):
            shown = face_alone(*whole, crop, side) if crop else whole
            pixels = at_size(exaggeration.finish(settings, *shown), size)
            write_photo(path, pixels, profile=photo.profile, marked=True)
    for stem, face, field in zip(plot_stems, scene.inputs, fields, strict=False):
        from jaxtoon.pictures.plots import write_plots

        write_plots(stem, face, exaggeration.applied_field(settings, field, face))
    own_paths = paths if _is_per_face(settings, paths[0]) else itertools.repeat(None)
    return [Found(p.face, output=path) for p, path in zip(scene.chosen, own_paths, strict=False)]


def _is_per_face(settings: Settings, output: Path) -> bool:
    return settings.crop or is_field(output)


def _is_loop(output: Path) -> bool:
    return output.suffix.lower() in VIDEO_FORMATS


def _paths(output: Path, count: int, claim: Claim) -> list[Path]:
    return [output, *(claim(path, alone) for path in _per_face(output, count)[1:])]


def _plot_stems(output: Path, count: int, claim: Claim) -> list[Path]:
    from jaxtoon.pictures.plots import plot_paths

    def files(path: Path) -> list[Path]:
        return plot_paths(path.with_suffix(""))

    return [claim(path, files).with_suffix("") for path in _per_face(output, count)]


def _per_face(output: Path, count: int) -> list[Path]:
    return [output, *(output.with_stem(f"{output.stem}-face{n}") for n in range(2, count + 1))]
