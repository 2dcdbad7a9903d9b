"""Carrying fields back to the picture."""

import math

import cv2
import numpy as np
import pytest

import jaxtoon
from jaxtoon.core.folds import count_folds, limit_stretch
from jaxtoon.faces import Crop, cut
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.pasting import feather, paste, pixel_offsets
from jaxtoon.pictures.settings import make_settings


def texture(height, width):
    noise = np.random.default_rng(0).random((height, width, 3), np.float32)
    return cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 6), None, 0, 255, cv2.NORM_MINMAX, 0)


@pytest.mark.parametrize(
    "crop", [Crop(250.5, 200.5, 256), Crop(230, 210, 180, 0.7), Crop(260, 190, 230, -0.3)]
)
@pytest.mark.parametrize("size", [16, 32, 100])
def test_inside_the_crop_pasting_is_the_papers_warp(field, crop, size):
    picture, field = texture(420, 500), cv2.resize(field, (size, size))
    expected = np.asarray(jaxtoon.warp_image(cut(picture, crop), field))
    paste(picture, crop, feather(field, crop))
    assert np.abs(cut(picture, crop) - expected)[12:-12, 12:-12].mean() < 0.55


@pytest.mark.parametrize("crop", [Crop(300, 300, 200, 0.5), Crop(20, 590, 200), Crop(99, 99, 40)])
def test_offsets_fade_out_without_a_seam(field, crop):
    offsets = pixel_offsets(feather(field, crop), crop, (600, 600))
    y, x = np.mgrid[:600, :600]
    assert np.abs(offsets).max() > 0.03 * crop.side
    assert not offsets[np.hypot(x - crop.x, y - crop.y) > crop.side].any()
    assert max(np.abs(np.diff(offsets, axis=axis)).max() for axis in (0, 1)) < 0.4


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_pixels_that_do_not_move_keep_every_bit(field, dtype):
    noise = np.random.default_rng(0).integers(np.iinfo(dtype).max + 1, size=(300, 300, 4))
    picture, crop = noise.astype(dtype), Crop(150, 150, 150, math.pi / 4)
    paste(picture, crop, feather(field, crop))
    still = ~pixel_offsets(feather(field, crop), crop, (300, 300)).any(axis=2)
    assert 0.4 < still.mean() < 0.6
    np.testing.assert_array_equal(picture[still], noise[still])


def test_chroma_moves_with_its_luma(field, monkeypatch):
    def halved(plane):
        return cv2.resize(plane, None, fx=0.5, fy=0.5)[..., None]

    monkeypatch.setattr("jaxtoon.pictures.pasting._BAND_PIXELS", 18_000)
    crop, luma = Crop(391.3, 210, 255, 0.3), texture(420, 500)[..., :1].copy()
    before, chroma = halved(luma), halved(luma)
    paste(luma, crop, feather(field, crop), chroma=[chroma])
    assert 8 * cv2.absdiff(chroma, halved(luma)).mean() < cv2.absdiff(chroma, before).mean()


def test_bands_of_rows_join_without_a_seam(field, monkeypatch):
    crop, whole, banded = Crop(250, 210, 256, 0.3), texture(420, 500), texture(420, 500)
    paste(whole, crop, feather(field, crop))
    monkeypatch.setattr("jaxtoon.pictures.pasting._BAND_PIXELS", 18_000)
    paste(banded, crop, feather(field, crop))
    np.testing.assert_allclose(banded, whole, atol=3)
    np.testing.assert_array_equal(banded[:, :20], texture(420, 500)[:, :20])


def test_wild_neighbours_do_not_fold_and_leave_each_others_faces_alone():
    settings = make_settings(detector="viola-jones")
    crops = [Crop(150, 150, 200, 0.2), Crop(260, 160, 180, -0.3), Crop(200, 240, 90)]
    for seed, crop in enumerate(crops):
        wild = cv2.resize(np.random.default_rng(seed).normal(0, 0.2, (5, 5, 2)), (32, 32))
        wild = np.asarray(limit_stretch(wild))
        [(_, spread)] = exaggeration.warps_of(settings, wild, None, crop, crops)
        assert np.abs(spread).max() > 0.05
        assert not spread[[0, -1]].any()
        assert not spread[:, [0, -1]].any()
        offsets = pixel_offsets(spread, crop, (400, 400))
        assert all(count_folds(offsets * s / 199.5) == 0 for s in (-1, 1, 3))
    shift = np.full((32, 32, 2), 0.01, np.float32)
    [(_, small)] = exaggeration.warps_of(settings, shift, None, crops[0], crops)
    offsets = pixel_offsets(small, crops[0], (400, 400))
    assert np.abs(offsets[160, 260]).max() < 0.02 * np.abs(offsets[150, 150]).max()


def test_magnification_is_sharper_than_bilinear():
    picture = np.random.default_rng(0).integers(256, size=(256, 256, 3), dtype=np.uint8)
    zoom = -0.6 * np.dstack(np.mgrid[-1:1:32j, -1:1:32j][::-1]).astype(np.float32)
    bilinear, crop = jaxtoon.warp_image(picture, zoom), Crop(127.5, 127.5, 256)
    paste(picture, crop, feather(zoom, crop))
    assert np.diff(picture.astype(float), axis=1).std() > 1.2 * np.diff(bilinear, axis=1).std()


def test_colours_hidden_under_alpha_stay_hidden(field):
    picture, crop = np.full((100, 100, 4), 255, np.uint8), Crop(50, 50, 70)
    picture[:, 50:] = (255, 0, 255, 0)
    paste(picture, crop, feather(field, crop))
    assert picture[picture[..., 3] > 60].min(axis=0)[1] > 240


def test_warp_photo_changes_only_the_chosen_faces(place, field, detector):
    photo = place((200, 480), (110, 100, 0.5, 0), (380, 100, 0.7, 0))
    before = photo.copy()
    every, largest = (
        jaxtoon.warp_photo(photo, field=field, faces=faces, detector=detector)
        for faces in ("all", "largest")
    )
    np.testing.assert_array_equal(photo, before)
    assert [round(face.centre[0], -2) for face in every.faces] == [400, 100]
    assert (every.image != photo)[80:120, 90:130].mean() > 0.5
    np.testing.assert_array_equal(every.image[:, 200:270], photo[:, 200:270])
    np.testing.assert_array_equal(largest.image[:, :270], photo[:, :270])
    np.testing.assert_array_equal(largest.image[:, 270:], every.image[:, 270:])


def test_a_detector_is_any_callable_and_strength_zero_changes_nothing(head, field):
    def detector(image):
        return [jaxtoon.Face((50, 50, 100, 100), 1.0)]

    same, other = (
        jaxtoon.warp_photo(head / 255, field=field, detector=detector, strength=strength).image
        for strength in (0, 1)
    )
    np.testing.assert_array_equal(same, head)
    assert (other != head).mean() > 0.5


@pytest.mark.parametrize("image", [np.zeros((3, 9, 9)), np.zeros((0, 9)), np.zeros((9, 9), int)])
def test_arrays_that_are_no_picture_are_refused(image, field):
    with pytest.raises(jaxtoon.InputError, match="image: must be"):
        jaxtoon.warp_photo(image, field=field, detector="viola-jones")
