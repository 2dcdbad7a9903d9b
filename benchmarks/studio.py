"""The caricature studio in headless Chromium, which shares the cores; and the built-in styles."""

import os
import re
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

import jaxtoon
from benchmarks.harness import SHARED, Row, process, side_by_side
from benchmarks.pictures import JAXTOON, YUNET, with_face
from jaxtoon.media.jpeg import encode_jpeg

# From a slider's input event to the frame in which the new picture has been decoded, in seconds.
SLIDE = """(slider, value) => new Promise((done) => {
  const start = performance.now();
  const shown = () => requestAnimationFrame(() => done((performance.now() - start) / 1000));
  const picture = document.querySelector("#after img");
  picture.addEventListener("load", () => picture.decode().then(shown), { once: true });
  slider.value = value;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
})"""
LIVE_SECONDS = 3


def run() -> Iterator[Row]:
    scene = jaxtoon.read_photo(SHARED / "data" / "samples" / "phone.HEIC")
    with tempfile.TemporaryDirectory() as name:
        yield from studio(Path(name), scene)
        yield from styles(Path(name), scene)


def swaying(scene) -> list[np.ndarray]:
    """A second of 720p, which loops, with a face of 300 pixels."""
    sways = 20 * np.sin(np.linspace(0, 2 * np.pi, 30, endpoint=False))
    background = np.ascontiguousarray(scene[::3, ::3])
    return [with_face(background, (720, 1280), 300, (sway, 0)) for sway in sways]


@contextmanager
def opened(camera: Path) -> Iterator[Page]:
    flags = ["--disable-gpu", "--disable-quic", "--use-fake-ui-for-media-stream"]
    flags += ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={camera}"]
    command = [JAXTOON, "studio", "--no-browser"]
    env = {**os.environ, "JAXTOON_YUNET": str(YUNET)}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as server:
        try:
            with sync_playwright() as playwright:
                chromium = shutil.which("chromium")
                page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
                page.goto(re.search(r"http\S+", server.stderr.readline())[0])
                yield page
        finally:
            server.terminate()


def studio(folder: Path, scene) -> Iterator[Row]:
    camera, photo = folder / "camera.mjpeg", folder / "large.jpg"
    camera.write_bytes(b"".join(encode_jpeg(frame, 85, None) for frame in swaying(scene)))
    jaxtoon.write_photo(photo, with_face(scene, (3000, 4000), 1200))
    with opened(camera) as page:
        page.wait_for_selector("#after img")
        page.locator("#source input").set_input_files(photo)
        page.get_by_text("jaxtoon warp large.jpg").wait_for()
        for style, name in (("none", "Strength"), ("none", "Nose"), ("cartoon", "Head")):
            page.get_by_role("radio", name=style).check()
            page.wait_for_timeout(500)
            slider = page.get_by_label(f"range slider for {name}")
            times = [slider.evaluate(SLIDE, value / 100) for value in range(110, 160, 5)]
            work, note = (
                f"{name} slider, 12 MP, style {style}",
                f"slowest {max(times) * 1e3:.0f} ms",
            )
            yield Row(work, statistics.median(times), note=note)
        page.reload()
        page.get_by_role("button", name="Use the webcam").click()
        page.wait_for_function("document.querySelector('#live').dataset.frames > 20")
        for style in ("none", "cartoon", "sketch"):
            page.get_by_role("radio", name=style).check()
            first = int(page.locator("#live").get_attribute("data-frames"))
            page.wait_for_timeout(1000 * LIVE_SECONDS)
            rate = (int(page.locator("#live").get_attribute("data-frames")) - first) / LIVE_SECONDS
            yield Row(f"Live webcam, style {style}", 1 / rate, note=f"{rate:.0f} frames a second")


def styles(folder: Path, scene) -> Iterator[Row]:
    frames = swaying(scene)
    for style in (None, "cartoon", "sketch"):
        options = {"style": style, "detector": YUNET, "model": jaxtoon.load()}
        [seconds] = side_by_side(
            lambda options=options: list(jaxtoon.warp_frames(frames, **options)), repeats=2
        )
        note = f"{len(frames) / seconds:.0f} frames a second"
        yield Row(f"`warp_frames`, 720p, style {style}", seconds / len(frames), note=note)
    source, output = folder / "huge.jpg", folder / "out.jpg"
    jaxtoon.write_photo(source, with_face(scene, (10_000, 15_000), 3000))
    done = process([JAXTOON, "warp", source, "-o", output, "--style=cartoon", "--detector", YUNET])
    yield Row("`jaxtoon warp`, 150 MP, cartoon", done.seconds, peak_mb=done.peak_mb)
