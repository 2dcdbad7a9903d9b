"""Both detectors, and the way to YuNet's weights."""

import math
from pathlib import Path

import numpy as np
import pytest

from jaxtoon import InputError, load_detector, read_photo
from jaxtoon.faces import portraits
from jaxtoon.faces.portraits import find_portraits


def test_crops_are_those_of_the_training_set(detector, shared):
    for file in sorted((shared / "data/autotoon/photos").iterdir())[:5]:
        crop = find_portraits(detector.finder, read_photo(file)[::4, ::4])[0].crop
        assert math.dist(crop[:2], (128, 128)) < 6
        assert crop.side == pytest.approx(700 / 4, rel=0.16)
        assert abs(crop.roll) < math.radians(4)


@pytest.mark.parametrize(
    ("shape", "x", "y", "scale"),
    [((120, 160), 50, 60, 0.26), ((220, 200), 100, 110, 2), ((160, 160), 30, 80, 1)],
    ids=["tiny", "filling the frame", "cut by the border"],
)
def test_sizes_and_places(detector, place, shape, x, y, scale):
    [(face, _)] = find_portraits(detector.finder, place(shape, (x, y, scale, 0)))
    assert math.dist(face.centre, (x, y)) < 15 * scale


@pytest.mark.parametrize("degrees", [-45, -20, 30, 45])
def test_yunet_measures_roll(yunet, place, degrees):
    [(_, crop)] = find_portraits(yunet.finder, place((240, 240), (120, 120, 1, degrees)))
    assert math.degrees(crop.roll) == pytest.approx(degrees, abs=5)


def test_a_large_picture_is_searched_until_its_small_face_is_found(yunet, place):
    [(face, _)] = find_portraits(yunet.finder, place((1400, 1700), (1500, 1200, 0.3, 0)))
    assert math.dist(face.centre, (1500, 1200)) < 5


def test_a_very_wide_panorama(yunet, place):
    panorama = np.hstack(
        [np.zeros((100, 33_000, 3), np.uint8), place((100, 100), (50, 50, 0.5, 0))]
    )
    [(face, _)] = find_portraits(yunet.finder, panorama, smallest=48)
    assert math.dist(face.centre, (33_050, 55)) < 5


def test_a_crowd_is_found_whole_and_too_large_a_one_refused(detector, place, monkeypatch):
    spots = [(40 + 70 * (n % 4), 45 + 80 * (n // 4), 0.35, 0) for n in range(8)]
    crowd = place((170, 290), *spots)
    assert len(find_portraits(detector.finder, crowd)) == len(detector(crowd)) == 8
    monkeypatch.setattr(portraits, "MAX_FACES", 3)
    with pytest.raises(InputError, match="limit of 3"):
        find_portraits(detector.finder, crowd)


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (100, 100)])
def test_noise_has_no_face(detector, shape):
    noise = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    assert find_portraits(detector.finder, noise) == detector(noise) == []


def test_a_named_file_must_be_yunet(monkeypatch):
    Path("other.onnx").write_text("nothing")
    monkeypatch.setenv("JAXTOON_YUNET", "other.onnx")
    with pytest.raises(InputError, match=r"other\.onnx: not a YuNet model"):
        load_detector()
