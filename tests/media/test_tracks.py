"""Warps stay on their faces, steadily."""

import math

import numpy as np
import pytest

from jaxtoon.faces import Crop
from jaxtoon.media.videos import Frame
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.motion import carried, follow
from jaxtoon.pictures.settings import make_settings
from jaxtoon.pictures.tracks import track_faces


def tracked(settings, pictures):
    frames = (Frame(picture, index / 30) for index, picture in enumerate(pictures))
    return [tracks for _, tracks in track_faces(settings, frames)]


def test_flow_finds_shift_scale_and_roll_under_changing_light(place):
    before, after = place((240, 300), (140, 120, 1, 10)), place((240, 300), (148, 116, 1.04, 14))
    crop = Crop(140, 120, 170, math.radians(10))
    moved = carried(crop, follow(before, (after * 0.7).astype(np.uint8), crop))
    np.testing.assert_allclose(moved[:3], (148, 116, 170 * 1.04), atol=0.7)
    assert math.degrees(moved.roll) == pytest.approx(14, abs=0.6)
    assert follow(before, place((240, 300)), crop) is None


def test_a_moving_face_is_followed_without_lag_and_with_far_less_jitter(place, field, detector):
    path = np.array([(100 + 35 * math.sin(n / 5), 80 + n / 3) for n in range(30)])
    noise = np.random.default_rng(0).normal(0, 3, (30, 170, 200, 3))
    clean = [place((170, 200), (x, y, 0.8, 0)) for x, y in path]
    pictures = (clean + noise).clip(0, 255).astype(np.uint8)
    settings = make_settings(field=field, detector=detector)
    ours = np.array([track.warp.crop[:3] for [track] in tracked(settings, pictures)])
    each = np.array([exaggeration.locate(settings, picture)[0].crop[:3] for picture in pictures])
    assert np.abs(ours[:, :2] - each[:, :2]).mean() < 1.5
    on_face = [crops - np.pad(path, ((0, 0), (0, 1))) for crops in (ours, each)]
    assert (
        5 * np.abs(np.diff(on_face[0], axis=0)).mean() < np.abs(np.diff(on_face[1], axis=0)).mean()
    )


def test_fields_are_smoothed_but_follow_a_lasting_change(head, field, yunet, monkeypatch):
    gains = iter([1.0] + [2.0] * 20)
    monkeypatch.setattr(exaggeration, "predict", lambda *_: [field * np.float32(next(gains))])
    tracks = tracked(make_settings(field=field, detector=yunet), [head] * 60)
    sizes = np.array([np.abs(track.warp.field).mean() for [track] in tracks])
    assert np.diff(sizes / sizes[0]).max() < 0.06
    assert sizes[-1] / sizes[0] == pytest.approx(2, abs=0.05)


def test_faces_come_and_go(place, field, yunet):
    left, right = (70, 80, 0.6, 0), (330, 80, 0.5, 0)
    shots = [[left]] * 3 + [[left, right]] * 12 + [[right]] * 3
    settings = make_settings(field=field, detector=yunet)
    tracks = tracked(settings, [place((160, 400), *shot) for shot in shots])
    assert [len(frame) for frame in tracks] == [1] * 6 + [2] * 9 + [1] * 3
    np.testing.assert_allclose([f[1].presence for f in tracks[6:13]], np.linspace(0, 1, 7))
    assert tracks[-1][0].first.time == 6 / 30


def test_a_small_face_is_found_within_a_second_and_then_kept(place, field, detector):
    pictures = [place((720, 1280))] + [place((720, 1280), (300, 200, 0.45, 0))] * 20
    frames = (Frame(picture, index / 10) for index, picture in enumerate(pictures))
    *_, (_, [track]) = track_faces(make_settings(field=field, detector=detector), frames)
    assert track.first.time <= 1
    assert (track.seen, track.presence) == (2, 1)


def test_a_cut_starts_afresh_at_full_strength(place, field, yunet):
    pictures = [np.zeros((160, 200, 3), np.uint8)] * 2 + [place((160, 200), (90, 80, 0.6, 0))]
    tracks = tracked(make_settings(field=field, detector=yunet), pictures)
    assert [[track.presence for track in frame] for frame in tracks] == [[], [], [1]]


def test_a_face_that_the_detector_loses_is_held_for_a_while_then_fades(head, field, yunet):
    answers = iter([yunet(head)])
    settings = make_settings(field=field, detector=lambda image: next(answers, []))
    presence = [sum(t.presence for t in frame) for frame in tracked(settings, [head] * 32)]
    assert (presence[20], presence[-1]) == (1, 0)
    assert np.diff(presence).min() > -0.2


def test_frames_are_read_one_at_a_time(head, field, yunet):
    frames = iter([Frame(head, index / 30) for index in range(5)])
    next(track_faces(make_settings(field=field, detector=yunet), frames))
    assert len(list(frames)) == 4
