"""Warps stay on their faces, steadily."""

import math

import cv2
import numpy as np
import pytest

import jaxtoon
from jaxtoon.media.videos import Frame
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.pasting import pixel_offsets
from jaxtoon.pictures.settings import make_settings
from jaxtoon.pictures.tracks import track_faces, warps_now


def tracked(settings, pictures):
    frames = (Frame(picture, index / 30) for index, picture in enumerate(pictures))
    return [tracks for _, tracks in track_faces(settings, frames)]


def offset_at(settings, track, x, y):
    [(crop, field)] = warps_now(settings, track)
    return pixel_offsets(field, crop, (240, 300))[y, x]


def test_shift_scale_and_roll_are_followed_under_changing_light(place, field):
    before, after = place((240, 300), (140, 120, 1, 10)), place((240, 300), (148, 116, 1.04, 14))
    settings = make_settings(field=field, detector="viola-jones")
    [old], [new] = tracked(settings, [before, (after * 0.85).astype(np.uint8)])
    moved = (old.face.points - (140 + 120j)) * 1.04 * np.exp(1j * math.radians(4)) + 148 + 116j
    assert abs(new.face.points - moved).mean() < 0.7
    pictures = [before] + [place((240, 300), (140, 120, 1.2, 30))] * 20
    [last] = tracked(settings, pictures)[-1]
    assert math.degrees(last.face.crop.roll - old.face.crop.roll) == pytest.approx(20, abs=3)
    assert last.face.crop.side / old.face.crop.side == pytest.approx(1.2, abs=0.04)


def test_the_warp_follows_a_jaw_that_drops(place):
    photo, (y, x) = place((240, 300), (150, 120, 1, 0)), np.mgrid[:240, :300].astype(np.float32)
    jaw = np.clip((y - 142) / 12, 0, 1) * np.exp(-(((x - 150) / 45) ** 4))
    pictures = [
        cv2.remap(photo, x, y - drop * jaw, cv2.INTER_LINEAR) for drop in (0, 3, 6, 9, 10, 10)
    ]
    slope = np.dstack([np.mgrid[-0.15:0.05:32j, :32][0], np.zeros((32, 32))])  # x tells the height
    settings = make_settings(field=slope, detector="viola-jones")
    [first], *_, [last] = tracked(settings, pictures)
    lip, unmoved = (offset_at(settings, first, 150, row)[0] for row in (164, 174))
    assert abs(offset_at(settings, last, 150, 174)[0] - lip) < 0.4 * abs(unmoved - lip)
    eye = [offset_at(settings, track, 130, 112)[0] for track in (first, last)]
    assert abs(eye[1] - eye[0]) < 0.4 * abs(unmoved - lip)


def test_a_passing_hand_does_not_drag_the_warp_away(place, field):
    pictures = [place((240, 300), (150, 120, 1, 0)) for _ in range(24)]
    for step, picture in enumerate(pictures):
        for finger in range(3):
            x = 20 + 11 * step + 13 * finger
            cv2.line(picture, (x, 105 + 5 * finger), (x, 240), (205, 145, 120), 11)
    tracks = tracked(make_settings(field=field, detector="viola-jones"), pictures)
    assert [track.presence for [track] in tracks] == [1] * 24
    crops = np.array([track.face.crop[:3] for [track] in tracks])
    assert np.abs(crops - crops[0]).max() < 0.07 * crops[0, 2]


def test_picked_people_stay_picked(place, field):
    shots = [place((200, 400), (70 + 4 * n, 60, 0.5, 0), (150, 150, 0.45, 0)) for n in range(30)]
    tracks = tracked(make_settings(field=field, detector="viola-jones", pick=[1]), shots)
    assert all(track.face.crop.y < 100 and track.presence == 1 for [track] in tracks)


def test_a_moving_face_is_followed_without_lag_and_with_less_jitter(place, field, detector):
    path = np.array([(100 + 35 * math.sin(n / 5), 80 + n / 3) for n in range(30)])
    noise = np.random.default_rng(0).normal(0, 3, (30, 170, 200, 3))
    clean = [place((170, 200), (x, y, 0.8, 0)) for x, y in path]
    pictures = (clean + noise).clip(0, 255).astype(np.uint8)
    settings = make_settings(field=field, detector=detector)
    ours = np.array([track.face.crop[:3] for [track] in tracked(settings, pictures)])
    each = np.array([exaggeration.locate(settings, picture)[0].crop[:3] for picture in pictures])
    assert np.abs(ours[:, :2] - each[:, :2]).mean() < 1.5
    on_face = [crops - np.pad(path, ((0, 0), (0, 1))) for crops in (ours, each)]
    assert (
        2 * np.abs(np.diff(on_face[0], axis=0)).mean() < np.abs(np.diff(on_face[1], axis=0)).mean()
    )


def test_fields_are_smoothed_but_follow_a_lasting_change(head, field, monkeypatch):
    gains = iter([1.0] + [2.0] * 20)
    monkeypatch.setattr(exaggeration, "predict", lambda *_: [field * np.float32(next(gains))])
    tracks = tracked(make_settings(field=field, detector="viola-jones"), [head] * 100)
    sizes = np.array([np.abs(track.easings[0].stages[-1]).mean() for [track] in tracks])
    assert np.diff(sizes / sizes[0]).max() < 0.06
    assert sizes[-1] / sizes[0] == pytest.approx(2, abs=0.05)


def test_faces_come_and_go(place, field, yunet):
    left, right = (70, 80, 0.6, 0), (330, 80, 0.5, 0)
    shots = [[left]] * 3 + [[left, right]] * 18 + [[right]] * 24
    settings = make_settings(field=field, detector=yunet)
    tracks = tracked(settings, [place((160, 400), *shot) for shot in shots])
    assert [len(frame) for frame in tracks] == [1] * 6 + [2] * 34 + [1] * 5
    np.testing.assert_allclose([f[1].presence for f in tracks[6:19]], np.linspace(0, 1, 13))
    assert tracks[-1][0].first.time == 6 / 30


def test_a_small_face_is_found_within_a_second_and_then_kept(place, field, detector):
    pictures = [place((720, 1280))] + [place((720, 1280), (300, 200, 0.45, 0))] * 20
    frames = (Frame(picture, index / 10) for index, picture in enumerate(pictures))
    *_, (_, [track]) = track_faces(make_settings(field=field, detector=detector), frames)
    assert track.first.time <= 1
    assert (track.seen, track.presence) == (2, 1)


def test_a_group_is_followed_between_readings_of_the_mesh(place, field):
    shots = [[(80 + 150 * i + 3 * n, 80 + n * i, 0.6, 0) for i in range(3)] for n in range(8)]
    pictures = [place((180, 500), *shot) for shot in shots]
    tracks = tracked(make_settings(field=field, detector="viola-jones"), pictures)
    assert [frame[0].face.unread > 0 for frame in tracks] == [False, True] * 4
    meshes = np.array([sorted(track.face.mesh.crop[:2] for track in frame) for frame in tracks])
    assert np.ptp(meshes - np.array(shots)[..., :2], axis=0).max() < 1.5


def test_a_face_that_leaves_the_frame_does_not_swell(place, field):
    pictures = [place((240, 500), (400 + 9 * n, 120, 1, 0)) for n in range(30)]
    tracks = tracked(make_settings(field=field, detector="viola-jones"), pictures)
    sides = [track.face.crop.side for frame in tracks for track in frame]
    assert max(sides) < 1.1 * sides[0]


def test_a_cut_starts_afresh_at_full_strength(place, field):
    pictures = [np.zeros((160, 200, 3), np.uint8)] * 2 + [place((160, 200), (90, 80, 0.6, 0))]
    tracks = tracked(make_settings(field=field, detector="viola-jones"), pictures)
    assert [[track.presence for track in frame] for frame in tracks] == [[], [], [1]]


def test_a_fast_pan_is_no_cut(place, field):
    scene = place((240, 440), (200, 120, 1, 0))
    scene[:, np.arange(440) // 50 % 2 == 1] //= 2
    [old], [kept] = tracked(
        make_settings(field=field, detector="viola-jones"), [scene[:, :400], scene[:, 20:420]]
    )
    assert kept.first is old.first


def test_the_mesh_holds_a_face_that_the_detector_loses(head, field, yunet):
    answers = iter([yunet(head)])
    settings = make_settings(field=field, detector=lambda image: next(answers, []))
    assert [track.presence for [track] in tracked(settings, [head] * 32)] == [1] * 32


def test_what_only_a_users_detector_saw_is_held_for_a_while_then_fades(head, field):
    answers, wall = iter([[jaxtoon.Face((0, 0, 40, 40), 1.0)]]), np.tile(head[:50, :40], (4, 5, 1))
    settings = make_settings(field=field, detector=lambda image: next(answers, []))
    presence = [sum(t.presence for t in frame) for frame in tracked(settings, [wall] * 38)]
    assert (presence[20], presence[-1]) == (1, 0)
    assert np.diff(presence).min() > -0.2


def test_frames_are_read_one_at_a_time(head, field):
    frames = iter([Frame(head, index / 30) for index in range(5)])
    next(track_faces(make_settings(field=field, detector="viola-jones"), frames))
    assert len(list(frames)) == 4
