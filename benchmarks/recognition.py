"""From clip to cyclograph, and from clip to name, through Python and through the command."""

import functools
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import cyclo
from benchmarks.harness import SHARED, Row, cold_and_warm, process, side_by_side
from benchmarks.turning import many_frames
from cyclo.io import store
from cyclo.workflows.demo import save_clip
from jaxtoon.media.videos import list_folder, read_frames

CYCLO = Path(sys.executable).with_name("cyclo")
PEOPLE = SHARED / "data" / "pointing04"
RATE = 30  # frames a second


def run() -> Iterator[Row]:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # installed packages have their bytecode
    os.environ["JAXTOON_YUNET"] = str(SHARED / "models" / "face_detection_yunet_2023mar.onnx")
    with tempfile.TemporaryDirectory() as name:
        yield from making(Path(name))
        yield from identifying(Path(name))
        yield from at_scale(Path(name))


def film(path: Path, frames: int, size=(640, 480)) -> Path:
    """H.264 of a real sweep, cross-faded to 60 frames and played there and back."""
    width = size[1] * 4 // 3  # the sweep keeps its shape, with bars beside it if need be
    bars = [(0, 0), ((size[0] - width) // 2,) * 2, (0, 0)]
    filmed = read_frames(PEOPLE / "person01/series2_tilt+00")
    sweep = [np.pad(cv2.resize(frame.pixels, (width, size[1])), bars) for frame in filmed]
    turn = many_frames(sweep, None)
    save_clip(path, np.stack(turn + turn[::-1]).take(range(frames), axis=0, mode="wrap"))
    return path


def making(folder: Path) -> Iterator[Row]:
    """File to PNG, decoding included, against the time that the clip takes to play."""
    clip, out = film(folder / "turn.mp4", 120), folder / "out.png"
    for config in ("default", "paper"):
        for detector in ("yunet", "viola-jones"):
            options = cyclo.Options(config, detector)
            make = functools.partial(cyclo.make_cyclograph, clip, out, options=options)
            (seconds,) = side_by_side(make, repeats=3)
            work = f"Clip to cyclograph, 640x480, 120 frames, {config}, {detector}"
            yield Row(work, seconds, "real time", 120 / RATE, 4)
    large = film(folder / "large.mp4", 60, (1440, 1080))
    (seconds,) = side_by_side(lambda: cyclo.make_cyclograph(large, out), repeats=3)
    yield Row("Clip to cyclograph, 1440x1080, 60 frames", seconds, "real time", 60 / RATE)
    seconds, peak = process([CYCLO, "make", film(folder / "long.mp4", 900), "-o", out])
    yield Row("`cyclo make`, 640x480, 900 frames", seconds, "real time", 900 / RATE, 4, peak)


def identifying(folder: Path) -> Iterator[Row]:
    """A 13-frame sweep against ten people. A second run finds its compiled code on disk."""
    probe = PEOPLE / "person01/series2_tilt+00"
    for detector in ("yunet", "viola-jones"):
        gallery, options = folder / detector, cyclo.Options(detector=detector)
        for person in list_folder(PEOPLE):
            cyclo.enroll(gallery, person.name, [person / "series1_tilt+00"], options=options)
        with cyclo.identifier(gallery) as identify:
            (seconds,) = side_by_side(functools.partial(identify, probe))
        yield Row(f"Identify a short clip, {detector}, warm", seconds)
        bare = sorted(process([sys.executable, "-c", "import jax"]).seconds for _ in range(3))[1]
        cold, warm = cold_and_warm([CYCLO, "identify", gallery, probe])
        work, peer = f"`cyclo identify`, {detector}", '`python -c "import jax"`'
        yield Row(f"{work}, first run", cold.seconds, peak_mb=cold.peak_mb)
        yield Row(f"{work}, second run", warm.seconds, peer, bare, 1 / 4, warm.peak_mb)
    usage = sorted(process([CYCLO, "--help"]).seconds for _ in range(3))[1]
    yield Row("`cyclo --help`", usage, "the limit", 0.3, 1)


def at_scale(folder: Path) -> Iterator[Row]:
    """A phone's video against one person, and a short clip against 100,000 random strangers."""
    gallery, probe = folder / "large.db", PEOPLE / "person01/series2_tilt+00"
    cyclo.enroll(gallery, "one", [PEOPLE / "person01/series1_tilt+00"])
    phone = film(folder / "phone.mp4", 120, (1920, 1080))
    with cyclo.identifier(gallery) as identify:
        (seconds,) = side_by_side(lambda: identify(phone), repeats=3)
    yield Row("Clip to name, 1920x1080, 120 frames", seconds, "real time", 120 / RATE, 5)
    with store.reading(gallery) as stored:
        settings, shape = stored.settings, stored.gallery[0].shape
    random = np.random.default_rng(0)
    for person in range(100):
        clips = random.integers(100, 156, (1000, *shape), np.uint8)
        store.add(gallery, f"stranger {person}", clips, settings)
    with cyclo.identifier(gallery) as identify:
        (seconds,) = side_by_side(lambda: identify(probe), repeats=3)
    peak = process([CYCLO, "identify", gallery, probe]).peak_mb
    yield Row("Identify among 100,000 stored clips", seconds, "the limit", 3, 1, peak)
