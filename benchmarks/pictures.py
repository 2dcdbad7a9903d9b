"""Photos and video, from file to file, through Python and through the command."""

import math
import os
import sys
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import jaxtoon
from benchmarks.harness import SHARED, Row, cold_and_warm, process, side_by_side
from jaxtoon.media.encoding import QUALITY
from jaxtoon.media.recording import VideoSpec, record
from jaxtoon.pictures.settings import make_settings
from jaxtoon.workflows.demo import demo_portrait
from jaxtoon.workflows.folders import warp_files

YUNET = SHARED / "models" / "face_detection_yunet_2023mar.onnx"
DETECTORS = {"YuNet": YUNET, "Viola-Jones": "viola-jones"}
JAXTOON = Path(sys.executable).with_name("jaxtoon")
FACE_HEIGHT = 220  # pixels, in the demo's portrait


def run() -> Iterator[Row]:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # installed packages have their bytecode
    scene = jaxtoon.read_photo(SHARED / "data" / "samples" / "phone.HEIC")
    with tempfile.TemporaryDirectory() as name:
        for rows in (large_photos, against_pytorch, folder_of_photos, video, start_up):
            yield from rows(Path(name), scene)


def with_face(scene, shape, face: float, shift=(0.0, 0.0)):
    """The scene at this shape, with a portrait in its middle whose face is `face` pixels tall."""
    picture, scale = cv2.resize(scene, shape[::-1]), face / FACE_HEIGHT
    x, y = shape[1] / 2 - 264 * scale + shift[0], shape[0] / 2 - 222 * scale + shift[1]
    matrix = np.array([[scale, 0, x], [0, scale, y]])
    method, border = cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT
    return cv2.warpAffine(demo_portrait(), matrix, shape[::-1], picture, method, border)


def warp(settings, source: Path, output: Path) -> None:
    assert not any(outcome.error for outcome in warp_files(settings, [source], output))


def large_photos(folder: Path, scene) -> Iterator[Row]:
    for count, face, name in [
        (1, 600, "YuNet"),
        (1, 600, "Viola-Jones"),
        (1, 1500, "YuNet"),
        (8, 600, "YuNet"),
        (8, 600, "Viola-Jones"),
    ]:
        yield against_codecs(folder / f"large{count}", scene, count, face, name)


def against_codecs(folder: Path, scene, count: int, face: int, detector: str) -> Row:
    """Seconds a photo, warm. The peers only read and write each file, one after another."""
    files, output = [folder / f"{n}.jpg" for n in range(count)], folder / "out" / "copy.jpg"
    photo, settings = (
        with_face(scene, (3000, 4000), face),
        make_settings(detector=DETECTORS[detector]),
    )
    for file in files:
        jaxtoon.write_photo(file, photo)
    quality = [cv2.IMWRITE_JPEG_QUALITY, QUALITY]
    ours, *codecs = side_by_side(
        lambda: warp(settings, folder, output.parent),
        lambda: [Image.open(file).save(output, quality=QUALITY) for file in files],
        lambda: [cv2.imwrite(output, cv2.imread(file), quality) for file in files],
        repeats=5 if count == 1 else 2,
    )
    how = "alone" if count == 1 else f"each of {count} in a folder"
    work = f"12 MP JPEG to JPEG, {how}, a face of {face} px, {detector}"
    peer = "decoding and encoding, faster of Pillow and OpenCV"
    return Row(work, ours / count, peer, min(codecs) / count, 1 / (2.5 if face == 1500 else 1.5))


def against_pytorch(folder: Path, scene) -> Iterator[Row]:
    import torch

    from benchmarks import torch_twin

    twin, model, detector = torch_twin.Twin().eval(), jaxtoon.load(), jaxtoon.load_detector(YUNET)

    @torch.inference_mode()
    def peer(photo):
        image = torch.from_numpy(photo)[None].permute(0, 3, 1, 2).float()
        face = cv2.resize(photo, (256, 256))[None] / np.float32(255)
        return torch_twin.warp(image, twin(torch_twin.to_torch(face))).byte()

    for face in (600, 1500):
        photo = with_face(scene, (3000, 4000), face)
        ours, theirs = side_by_side(
            lambda photo=photo: jaxtoon.warp_photo(photo, model=model, detector=detector),
            lambda photo=photo: peer(photo),
            repeats=3,
        )
        work = f"12 MP array to array, a face of {face} px"
        note = "PyTorch runs the paper's network, finds no face and warps the whole picture"
        yield Row(work, ours, "PyTorch, channels last", theirs, 3, note=note)


def folder_of_photos(folder: Path, scene) -> Iterator[Row]:
    photos, settings = SHARED / "data" / "autotoon" / "photos", make_settings(detector=YUNET)
    [seconds] = side_by_side(lambda: warp(settings, photos, folder / "photos"), repeats=1)
    yield Row("A folder of 90 portraits, 1 MP each", seconds)


def write_clip(path: Path, scene, seconds: int, faces: int = 1) -> Path:
    """720p at 30 frames a second, with sensor noise, in which faces circle side by side."""
    noise, turn = np.random.default_rng(0).integers(5, size=(750, 1280, 3), dtype=np.uint8), 60
    angles, size = np.arange(turn) * math.tau / turn, 260 if faces == 1 else 150
    circle = [(80 / faces * math.cos(a), 40 * math.sin(a)) for a in angles]
    parts = np.hsplit(cv2.resize(scene, (1280, 720), interpolation=cv2.INTER_AREA), faces)
    frames = [np.hstack([with_face(p, p.shape[:2], size, at) for p in parts]) for at in circle]
    with record(path, VideoSpec(720, 1280, Fraction(30), Fraction(1, 30))) as recorder:
        for time in range(30 * seconds):
            recorder.frame(cv2.add(frames[time % turn], noise[time * 7 % 30 :][:720]), time, 1)
    return path


def video(folder: Path, scene) -> Iterator[Row]:
    short, long = (write_clip(folder / f"{n}.mp4", scene, n) for n in (3, 30))
    transcode = ["ffmpeg", "-y", "-i", short, "-c:v", "libx264", "-preset", "veryfast"]
    for name, detector in DETECTORS.items():
        settings = make_settings(detector=detector)
        ours, ffmpeg = side_by_side(
            lambda s=settings: warp(s, short, folder / "out.mp4"),
            lambda: process([*transcode, folder / "peer.mp4"]),
            repeats=3,
        )
        work, note = f"3 s of 720p, one face, {name}", f"{90 / ours:.0f} frames a second"
        yield Row(work, ours, "ffmpeg, x264 `veryfast`", ffmpeg, 1 / 2, note=note)
    group = write_clip(folder / "group.mp4", scene, 3, faces=4)
    for what, clip, style in [
        ("one face, `cartoon`", short, "cartoon"),
        ("four faces", group, None),
    ]:
        settings = make_settings(detector=YUNET, style=style)
        [ours] = side_by_side(partial(warp, settings, clip, folder / "out.mp4"), repeats=3)
        note = f"{90 / ours:.0f} frames a second"
        yield Row(f"3 s of 720p, {what}, YuNet", ours, "real time", 3, 1, note=note)
    for clip in (short, long):
        seconds, peak = process(
            [JAXTOON, "warp", clip, "-o", folder / "out.mp4", "--detector", YUNET]
        )
        yield Row(f"`jaxtoon warp`, {clip.stem} s of 720p", seconds, peak_mb=peak)


def start_up(folder: Path, scene) -> Iterator[Row]:
    jaxtoon.write_photo(folder / "small.jpg", demo_portrait())
    jaxtoon.write_photo(folder / "large.jpg", with_face(scene, (3000, 4000), 600))
    for photo, name in [("small", "YuNet"), ("small", "Viola-Jones"), ("large", "YuNet")]:
        command = [JAXTOON, "warp", folder / f"{photo}.jpg", "-o", folder / "out.jpg"]
        first, later = cold_and_warm([*command, "--detector", DETECTORS[name]])
        _, bare = cold_and_warm([sys.executable, "-c", "import jax"])
        for run, label, most in [(first, "first", 3), (later, "second", 1.6)]:
            work = f"`jaxtoon warp`, {'0.3' if photo == 'small' else 12} MP, {name}, {label} run"
            yield Row(work, run.seconds, "`import jax`", bare.seconds, 1 / most, run.peak_mb)
    yield Row(
        "`jaxtoon --help`", cold_and_warm([JAXTOON, "--help"])[1].seconds, "the limit", 0.3, 1
    )
