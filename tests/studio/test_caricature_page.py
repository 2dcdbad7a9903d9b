"""One studio and one page, used in order."""

import base64
import shlex
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from jaxtoon import read_photo, write_photo
from jaxtoon.cli import main
from jaxtoon.media.recording import VideoSpec, record
from jaxtoon.media.videos import read_frames
from jaxtoon.workflows.demo import demo_portrait

HEAD = np.ascontiguousarray(demo_portrait()[40:400, 20:500])
CAMERA = cv2.resize(HEAD, (800, 600))


@pytest.fixture(scope="module")
def studio(start):
    return start("jaxtoon", "--detector", "viola-jones")


@pytest.fixture(scope="module")
def page(studio, visit):
    with visit(studio, [CAMERA]) as page:
        yield page


def shown(page, name):
    data = page.locator(f"#{name} img").get_attribute("src").partition(",")[2]
    return cv2.imdecode(np.frombuffer(base64.b64decode(data), np.uint8), cv2.IMREAD_COLOR_RGB)


def difference(first, second):
    return cv2.absdiff(first, second).mean()


def drop(page, path):
    page.locator("#source input").set_input_files(path)


def slide(page, name, value):
    page.get_by_label(f"range slider for {name}").fill(str(value))


def download(page, button):
    with page.expect_download() as arriving:
        page.get_by_role("button", name=button).click()
    return Path(arriving.value.path())


def test_it_starts_on_an_example(page, look):
    expect(page.locator("#command")).to_contain_text("jaxtoon warp grace_hopper.jpg")
    assert difference(shown(page, "before"), shown(page, "after")) > 1
    look(page, "jaxtoon")


def test_in_a_narrow_window_the_result_stays_in_view(page):
    page.set_viewport_size({"width": 400, "height": 700})
    page.get_by_label("range slider for Head").scroll_into_view_if_needed()
    expect(page.locator("#after img")).to_be_in_viewport(ratio=1, timeout=5000)


def test_the_download_is_the_commands_file_and_the_preview_is_like_it(page, look, own_folder):
    name = "-it's <b>&#%.png"
    write_photo(name, np.hstack([HEAD, HEAD[:, ::-1]]))
    drop(page, Path(name).absolute())
    expect(page.locator("#before figcaption")).to_have_text(name)
    page.get_by_role("checkbox", name="2").check()
    slide(page, "Strength", 1.5)
    slide(page, "Nose", 1.4)
    expect(page.locator("#command")).to_contain_text("--strength 1.5 --resize nose=1.4 --pick 2")
    downloaded = download(page, "Download at full size")

    words = shlex.split(page.locator("#command").inner_text())
    main(words[1:])
    assert downloaded.read_bytes() == Path(words[4]).read_bytes()
    after = shown(page, "after")
    result, photo = (
        cv2.resize(read_photo(path), after.shape[1::-1], interpolation=cv2.INTER_AREA)
        for path in (downloaded, name)
    )
    assert difference(after[:, 384:], result[:, 384:]) < difference(after, photo) / 2
    np.testing.assert_array_equal(result[:, :250], photo[:, :250])
    look(page, "jaxtoon-two")


def test_bad_files_get_the_commands_message(page, tmp_path):
    (tmp_path / "notes.jpg").write_text("no picture")
    write_photo(tmp_path / "wall.png", np.zeros((90, 90, 3), np.uint8))
    for name, cause in (("notes.jpg", "not a photo or video"), ("wall.png", "no face found")):
        drop(page, tmp_path / name)
        expect(page.locator("#messages .error")).to_contain_text(f"{name}: {cause}")
        assert page.locator("#messages .error").inner_text().startswith(name)


def test_the_webcam_is_live_and_records_a_clip(page, look):
    page.get_by_role("button", name="Use the webcam").click()
    page.wait_for_function("document.querySelector('#live').dataset.frames > 3")
    page.get_by_role("radio", name="sketch").check()
    page.wait_for_function(
        """() => {
          const context = new OffscreenCanvas(1, 1).getContext("2d");
          context.drawImage(document.querySelector("#live"), 0, 0, 1, 1);
          const [red, green, blue] = context.getImageData(0, 0, 1, 1).data;
          return green > 50 && red === blue;
        }"""
    )
    look(page, "jaxtoon-live")
    page.get_by_role("button", name="Record a clip").click()
    page.wait_for_timeout(600)
    page.get_by_role("button", name="Stop recording").click()
    expect(page.locator("#command")).to_contain_text("jaxtoon warp webcam.webm -o webcam-toon.webm")
    assert next(read_frames(download(page, "Make the whole clip"))).pixels.mean() > 150
    look(page, "jaxtoon-clip")


def test_a_photo_is_taken_at_the_cameras_size(page):
    page.get_by_role("radio", name="none").check()
    page.get_by_role("button", name="Use the webcam").click()
    page.get_by_role("button", name="Take a photo").click()
    expect(page.locator("#command")).to_contain_text("jaxtoon warp webcam.jpg")
    assert read_photo(download(page, "Download at full size")).shape == CAMERA.shape


def test_a_clip_shows_progress_and_can_be_cancelled(page, studio, tmp_path):
    with record(tmp_path / "long.mp4", VideoSpec(180, 240, Fraction(5), Fraction(1, 5))) as film:
        for time in range(1000):
            film.frame(np.ascontiguousarray(HEAD[::2, ::2]), time, 1)
    drop(page, tmp_path / "long.mp4")
    expect(page.locator("#command")).to_contain_text("long.mp4")
    page.get_by_role("button", name="Make the whole clip").click()
    expect(page.locator("#result")).to_contain_text("of 200.0 s done")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#result")).to_contain_text("cancelled")
    assert [path.name for path in studio.scratch.rglob("*.mp4")] == ["long.mp4"]


def test_stopping_in_the_middle_of_a_clip_leaves_nothing(page, studio):
    page.get_by_role("button", name="Make the whole clip").click()
    expect(page.locator("#result")).to_contain_text("s done")
    studio.process.terminate()
    assert (studio.process.stderr.read(), studio.process.wait()) == ("", 0)
    assert [*studio.scratch.iterdir(), *studio.home.iterdir()] == []
