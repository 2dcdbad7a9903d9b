"""Both detectors, and the way to YuNet's weights."""

import math
from pathlib import Path

import numpy as np
import pytest

from jaxtoon import InputError, load_detector, read_photo
from jaxtoon.faces import Crop, portraits
from jaxtoon.faces.mesh import find_mesh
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
    [(face, *_)] = find_portraits(detector.finder, place(shape, (x, y, scale, 0)))
    assert math.dist(face.centre, (x, y)) < 15 * scale


@pytest.mark.parametrize("degrees", [-45, -20, 30, 45, 180])
def test_yunet_measures_roll(yunet, place, degrees):
    [(_, crop, _)] = find_portraits(yunet.finder, place((240, 240), (120, 120, 1, degrees)))
    assert abs(math.remainder(math.degrees(crop.roll) - degrees, 360)) < 5


@pytest.mark.parametrize("degrees", [-25, 25, 90, 180])
def test_without_a_download_a_rolled_face_is_framed_rightly_or_not_at_all(place, degrees):
    photo = place((240, 400), (100, 120, 0.8, degrees))
    found = find_portraits(load_detector("viola-jones").finder, photo)
    assert len(found) == 1 or (abs(degrees) > 45 and not found)
    for _, crop, _ in found:
        assert abs(math.remainder(math.degrees(crop.roll) - degrees, 360)) < 5


def test_flowers_are_no_faces(detector, shared):
    from sklearn.datasets import load_sample_image

    for photo in (read_photo(shared / "faults/no_face.jpg"), load_sample_image("flower.jpg")):
        assert find_portraits(detector.finder, photo) == []


def test_a_bearded_profile_that_the_mesh_doubts_is_still_found(yunet, shared):
    found = find_portraits(yunet.finder, read_photo(shared / "data/samples/two_faces.jpg"))
    assert sorted(portrait.face.centre[0] // 100 for portrait in found) == [3, 5]


def test_the_mesh_finds_eyes_and_mouth_from_a_rough_view(head):
    mesh = find_mesh(head, Crop(108, 95, 140, 0.3))
    eyes_and_corners = [(78, 96), (118, 94), (84, 137), (115, 136)]
    np.testing.assert_allclose(mesh.face.landmarks[[0, 1, 3, 4]], eyes_and_corners, atol=4)
    assert max(abs(mesh.yaw), abs(mesh.pitch), abs(mesh.roll)) < math.radians(10)
    assert find_mesh(head, Crop(20, 30, 40)) is None


def test_the_mesh_reads_turns_and_nods(shared, yunet):
    def pose(tilt, frame):
        photo = read_photo(shared / f"data/pointing04/person12/series1_tilt{tilt}/{frame:02}.jpg")
        mesh = find_portraits(yunet.finder, photo)[0].mesh
        return np.degrees([mesh.yaw, mesh.pitch])

    yaws = [pose("+00", frame)[0] for frame in (2, 4, 6, 8, 10)]
    assert abs(np.corrcoef(yaws, range(5))[0, 1]) > 0.98 and np.ptp(yaws) > 70
    assert pose("-30", 6)[1] - pose("+30", 6)[1] > 25


def test_a_large_picture_is_searched_until_its_small_face_is_found(yunet, place):
    [(face, *_)] = find_portraits(yunet.finder, place((1400, 1700), (1500, 1200, 0.3, 0)))
    assert math.dist(face.centre, (1500, 1200)) < 5


def test_a_very_wide_panorama(yunet, place):
    panorama = np.hstack(
        [np.zeros((100, 33_000, 3), np.uint8), place((100, 100), (50, 50, 0.5, 0))]
    )
    [(face, *_)] = find_portraits(yunet.finder, panorama, smallest=48)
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
