"""Heads from clip to name, on a portrait that is warped to turn. Needs no data and no YuNet."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

import cyclo
from cyclo.io import store
from cyclo.io.heads import load_heads
from cyclo.methods.vetting import shows_two_people
from jaxtoon.faces import load_detector
from jaxtoon.media.photos import read_photo
from jaxtoon.media.pixels import resize
from jaxtoon.workflows.demo import demo_portrait


def turning(slides=(-14, -9, -5, 0, 5, 9, 14)):
    """The middle of the face slides by these numbers of pixels, and its outline stays."""
    portrait = resize(demo_portrait(), (300, 256))
    y, x = np.indices((300, 256), np.float32)
    dome = np.exp(-(((x - 132) / 34) ** 2) - ((y - 105) / 60) ** 2)
    return [cv2.remap(portrait, x - slide * dome, y, cv2.INTER_LINEAR) for slide in slides]


@pytest.fixture
def gallery(command, save):
    assert command("enroll", "gallery", "Grace", save(Path("turn"), turning()))[0] == 0
    return Path("gallery")


def test_a_grey_dim_clip_of_an_enrolled_head_is_named(command, gallery, save):
    grey = [np.uint8(frame.mean(axis=2, keepdims=True).repeat(3, 2) / 2) for frame in turning()]
    (answer,) = json.loads(command("identify", gallery, save(Path("p"), grey[::-1]), "--json")[1])
    assert answer["name"] == "Grace"
    assert "features network" in command("list", gallery)[1]


def test_another_norm_names_nobody_until_a_threshold_is_set(command, gallery):
    assert "turn: unknown" in command("identify", gallery, "turn", "--norm", 1)[1]
    assert "turn: Grace" in command("identify", gallery, "turn", "--norm", 1, "--threshold", 0.5)[1]


def test_a_gallery_of_gradients_stays_one(command, save):
    wide = turning((-22, -12, 0, 12, 22))
    command("enroll", "old", "Grace", save(Path("a"), wide), "--features", "gradients")
    assert cyclo.enroll("old", "Grace", [save(Path("b"), [f[:, ::-1] for f in wide])]) == 1
    assert store.read_settings("old")["features"] == "gradients"
    assert "b: Grace" in command("identify", "old", "b")[1]


def test_a_small_face_is_refused_with_advice(command, save):
    clip = save(Path("far"), [resize(frame, (82, 70)) for frame in turning()])
    code, _, notices = command("enroll", "new", "Grace", clip)
    assert code == 1 and "too small to enrol" in notices[-1] and not Path("new").exists()


def test_a_head_that_fills_the_frame_gets_a_notice(command, gallery, save):
    clip = save(Path("tight"), [frame[52:162, 80:185] for frame in turning()])
    _, out, notices = command("identify", gallery, clip)
    assert "tight: Grace" in out and any("cuts off the head" in line for line in notices)


def test_the_picture_is_one_face_at_the_clips_own_size(save):
    clip = save(Path("turn"), turning())
    large = save(Path("large"), [resize(frame, (1200, 1024)) for frame in turning()])
    picture = cyclo.cyclograph(clip)
    assert len(load_detector("viola-jones")(np.pad(picture, [(20, 20)] * 2 + [(0, 0)]))) == 1
    assert len(cyclo.cyclograph(large)) == pytest.approx(4 * len(picture), rel=0.15)


def test_a_slight_turn_is_aligned_with_a_notice(command, save):
    clips = [save(Path(name), turning((-9, -5, 0, 5, 9))) for name in "ab"]
    code, out, notices = command("align", *clips, "-o", "both.png")
    assert code == 0 and "0.0" in out and any("little or no turn" in line for line in notices)


def test_an_alignment_tracks_each_clip_once(save, monkeypatch):
    from cyclo.capture import turns

    tracked, track_subject = [], turns.track_subject
    monkeypatch.setattr(
        turns, "track_subject", lambda c, *a: tracked.append(c) or track_subject(c, *a)
    )
    clips = [save(Path("a"), turning()), save(Path("b"), turning()[::-1])]
    assert cyclo.draw_alignment(*clips, "both.png") < 0.3
    assert tracked == clips and len(read_photo("both.png")) > 2 * len(cyclo.cyclograph("a"))


@pytest.mark.parametrize(
    ("people", "absence", "expected"),
    [("aaaaaaaaaaaaaa", None, False), ("aaaaaaabbbbbbb", None, True), ("aaaaaaaaaabbbb", 9, True)],
)
def test_a_second_person_is_a_stretch_unlike_the_rest(people, absence, expected):
    who, yaws = np.array(list(people)), np.tile(np.linspace(-60, 60, 7), 2)
    vectors = np.where(who[:, None] == "a", [1, 0], [0.2, 0.98])
    assert shows_two_people(vectors, yaws, np.arange(13) == absence) == expected


def test_training_goes_on_where_it_stopped_and_its_model_serves_no_other_gallery(
    command, gallery, save, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    clip = save(Path("one/sweep"), turning())
    save(Path("photos"), [demo_portrait()])
    monkeypatch.setattr("cyclo.training.locating._BATCH", 8)
    train = ("train", "one", "--rooms", "one", "--portraits", "photos", "-o", "m", "--steps", 10)
    with monkeypatch.context() as patch:
        patch.setattr("cyclo.workflows.training.fit_descriptor", interrupt)
        assert command(*train)[0] == 130
    monkeypatch.setattr("cyclo.workflows.training.gather_faces", None)
    monkeypatch.setattr("cyclo.training.loop._update", interrupt)
    assert command(*train)[0] == 0 and not list(Path().glob(".cyclo-train*"))
    faces = np.stack([resize(turning()[3][52:162, 80:185], (64, 64))] * 2)
    faces[1] = faces[1, ::-1]
    upright, upside_down = load_heads(Path("m")).describe(faces, np.zeros(2, "f"))
    assert upright @ upright == pytest.approx(1, abs=1e-3) and upright @ upside_down < 0.9
    code, _, (error,) = command("identify", gallery, clip, "--model", "m")
    assert code == 1 and "made with model" in error
