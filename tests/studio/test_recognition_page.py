"""One studio and one page, used in order."""

import http.client
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from cyclo.io import store
from cyclo.workflows.demo import save_clip
from jaxtoon import read_photo

NAME = """<img src=x> "Zoë" ${1} {{b}} 'ß'"""


@pytest.fixture(scope="module")
def turn(shared):
    def turn(person, series):
        [sweep] = (shared / "data/pointing04" / person).glob(f"series{series}_tilt+0*")
        return np.stack([read_photo(path) for path in sorted(sweep.glob("*.jpg"))])

    return turn


@pytest.fixture(scope="module")
def studio(start, yunet_file):
    return start("cyclo", JAXTOON_YUNET=str(yunet_file))


@pytest.fixture(scope="module")
def page(studio, visit, turn):
    frames = turn("person01", 2).repeat(3, axis=0)
    with visit(studio, [*frames, *frames[::-1]]) as page:
        yield page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_it_starts_on_an_example_and_writes_no_gallery(start, visit, look):
    """Needs no real data, so it has a studio of its own."""
    with visit(studio := start("cyclo"), [np.zeros((48, 64, 3), np.uint8)]) as page:
        expect(page.locator("#finding h2")).to_have_text("This is head-3")
        expect(page.locator("#people")).to_contain_text("Nobody is enrolled")
        look(page, "cyclo-example")
        press(page, "Enrol")
        expect(page.locator("#messages")).to_contain_text("record or drop a turn first")
    assert not list(studio.home.iterdir())


def test_dropped_turns_are_enrolled_and_a_filmed_one_is_identified(
    page, studio, turn, look, tmp_path
):
    for person, name in (("person01", NAME), ("person04", "Bo")):
        save_clip(tmp_path / f"{person}.mp4", turn(person, 1))
        page.locator("#source input").set_input_files(tmp_path / f"{person}.mp4")
        expect(page.locator("#cyclograph")).to_contain_text(f"{person}.mp4")
        page.get_by_label("Name").fill(name)
        press(page, "Enrol")
        expect(page.locator("#messages")).to_have_text(f"{name}: enrolled")
    expect(page.locator("#people bdi")).to_have_text([NAME, "Bo"])
    assert store.people(studio.home / "people.db") == {NAME: 1, "Bo": 1}

    press(page, "Use the webcam")
    press(page, "Record a turn")
    page.wait_for_timeout(2600)
    press(page, "Stop recording")
    expect(page.locator("#cyclograph")).to_contain_text("webcam.webm")
    press(page, "Identify")
    expect(page.locator("#finding li bdi")).to_have_text([NAME, "threshold", "Bo"])
    expect(page.locator("#finding h2")).to_have_text(f"This is {NAME}")
    expect(page.get_by_alt_text("Alignment")).to_be_visible()
    look(page, "cyclo")


def test_removing_takes_two_clicks(page, studio):
    page.get_by_role("button", name="Remove").first.click()
    assert NAME in store.people(studio.home / "people.db")
    press(page, "Erase for good")
    expect(page.locator("#people bdi")).to_have_text(["Bo"])
    assert store.people(studio.home / "people.db") == {"Bo": 1}


def ask(studio, method, path, headers=None):
    connection = http.client.HTTPConnection(urlsplit(studio.address).netloc)
    connection.request(method, path, headers=headers or {})
    response = connection.getresponse()
    connection.close()
    return response


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.invalid"},
        {"Host": "127.0.0.1.other.invalid"},
        {"Origin": "http://other.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_other_sites_are_refused(studio, headers):
    for request in (("GET", "/"), ("GET", "/config"), ("POST", "/uploads?name=a")):
        assert ask(studio, *request).status == 200
        assert ask(studio, *request, headers).status == 403


def test_a_link_opens_the_page_but_it_cannot_be_framed_and_serves_no_gallery(studio):
    opened = ask(studio, "GET", "/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert opened.status == 200
    assert "frame-ancestors 'none'" in opened.headers["content-security-policy"]
    assert ask(studio, "GET", f"/gradio_api/file={studio.home}/people.db").status == 403
