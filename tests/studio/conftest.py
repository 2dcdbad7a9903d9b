"""Real studios on free loopback ports, and a real Chromium whose camera plays a file."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from jaxtoon.media.jpeg import encode_jpeg

FLAGS = ["--disable-gpu", "--disable-quic", "--use-fake-device-for-media-stream"]
FLAGS += ["--use-fake-ui-for-media-stream"]
PATIENCE = 60_000  # ms; nothing here is timed
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Starts a command's studio in an empty folder, with a folder for temporary files."""

    def start(package, *args, **variables):
        home, scratch = (tmp_path_factory.mktemp(name) for name in ("home", "scratch"))
        env = {**os.environ, "TMPDIR": str(scratch), **variables}
        env["GRADIO_ALLOWED_PATHS"] = str(home)  # to be ignored, as all of Gradio's settings are
        code = f"import {package}.cli; {package}.cli.main()"
        command = [sys.executable, "-c", code, "studio", "--no-browser", *args]
        process = subprocess.Popen(command, cwd=home, env=env, stderr=subprocess.PIPE, text=True)
        stack.enter_context(process)
        stack.callback(process.terminate)
        line = process.stderr.readline()
        address = re.search(r"http://127\.0\.0\.1:\d+/", line)
        assert address, line + process.stderr.read()
        return SimpleNamespace(address=address[0], process=process, home=home, scratch=scratch)

    with ExitStack() as stack:
        yield start


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """Opens a studio with a camera that shows these frames. No request may leave the studio."""
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")

    @contextmanager
    def visit(studio, frames):
        camera, faults = tmp_path_factory.mktemp("camera") / "camera.mjpeg", []
        camera.write_bytes(b"".join(encode_jpeg(frame, 90, None) for frame in frames))
        flags = [*FLAGS, f"--use-file-for-fake-video-capture={camera}"]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=flags)
            page = browser.new_page(viewport={"width": 1360, "height": 800})
            page.set_default_timeout(PATIENCE)
            own = (studio.address, "data:", "blob:")
            page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
            page.on("pageerror", faults.append)
            page.on("console", lambda said: "Security" in said.text and faults.append(said.text))
            page.goto(studio.address)
            yield page
            browser.close()
        assert not faults

    return visit


@pytest.fixture(scope="session")
def look():
    """Checks a page at two widths. With SCREENSHOTS naming a folder, it saves pictures there."""

    def look(page, name):
        for width in (400, 1360):
            page.set_viewport_size({"width": width, "height": 800})
            page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)

    return look
