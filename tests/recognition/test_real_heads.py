"""The default method on real clips.

These guard behaviour; benchmarks/accuracy.py measures.
"""

import functools
import runpy
from pathlib import Path

import numpy as np
import pytest

import cyclo
from cyclo.capture.settling import nudge, settle
from cyclo.capture.tracking import follow_heads
from cyclo.io.heads import SHIPPED, load_heads
from cyclo.methods.choosing import choose_method
from jaxtoon.errors import InputError
from jaxtoon.faces import Crop, load_detector
from jaxtoon.media.photos import read_photo
from jaxtoon.media.pixels import resize
from jaxtoon.media.videos import read_frames

HABITS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "turning.py"))["HABITS"]
ENROLLED, STRANGER = ("person01", "person09", "person14"), "person05"


@pytest.fixture(scope="module")
def people(shared):
    return shared / "data" / "pointing04"


@pytest.fixture(scope="module")
def sweep(people):
    return lambda name: np.stack([f.pixels for f in read_frames(people / name / "series2_tilt+00")])


@pytest.fixture(scope="module", params=["yunet", "viola-jones"])
def options(request, yunet_file):
    return cyclo.Options(detector=str(yunet_file) if request.param == "yunet" else request.param)


@pytest.fixture(scope="module")
def identify(people, options, tmp_path_factory):
    gallery = tmp_path_factory.mktemp("heads") / "gallery"
    for name in ENROLLED:
        cyclo.enroll(gallery, name, [people / name / "series1_tilt+00"], options=options)
    with cyclo.identifier(gallery, options=options) as identify:
        yield identify


def test_tilted_sweeps_of_another_day_are_named_and_a_stranger_is_not(identify, people):
    for name, tilt in zip(ENROLLED, ("+30", "-15", "+15"), strict=True):
        assert identify(people / name / f"series2_tilt{tilt}").name == name
    name, matches = identify(people / STRANGER / "series1_tilt+00")
    assert name is None
    assert [match.distance for match in matches] == pytest.approx([0.97] * 3, abs=0.08)


@pytest.mark.parametrize("habit", HABITS)
def test_people_need_not_turn_as_told(identify, sweep, save, tmp_path, habit):
    clip = save(tmp_path / "clip", HABITS[habit](sweep("person01"), sweep("person14")))
    assert identify(clip).name == "person01"


def test_the_track_does_not_stray_onto_an_empty_room(sweep, options):
    frames = HABITS["Seconds of nothing before and after"](sweep("person01"), None)[57:80]
    step = functools.partial(settle, load_heads(SHIPPED["network"]))
    (track,) = follow_heads(frames, choose_method(options).detector, step, smallest=1 / 7)
    assert sorted(track) == list(range(4, 17))


def test_one_side_of_the_face_finds_the_other(sweep, save, options, tmp_path):
    frames = sweep("person01")
    cyclo.enroll("gallery", "one", [save(tmp_path / "right", frames[:7])], options=options)
    with cyclo.identifier("gallery", options=options) as identify:
        assert identify(save(tmp_path / "left", frames[7:])).name == "one"
        assert identify(save(tmp_path / "other", sweep(STRANGER)[7:])).name is None


def test_a_head_that_only_sways_has_not_turned(identify, sweep, save, tmp_path):
    front = sweep("person09")[6]
    clip = save(tmp_path / "still", [np.roll(front, shift, axis=1) for shift in range(0, 30, 3)])
    with pytest.raises(InputError, match="still: no turn"):
        identify(clip)


def test_a_rough_crop_settles_on_the_same_place(sweep):
    model, frame = load_heads(SHIPPED["network"]), sweep("person09")[4]
    home = settle(model, frame, Crop(192, 144, 140))
    again = settle(model, frame, nudge(home.crop, (0.15, -0.1, 0.2, 0.25)))
    assert home.yaw == pytest.approx(30, abs=15) and again.confidence > 0.9
    np.testing.assert_allclose(again.crop[:3], home.crop[:3], atol=7)
    assert again.crop.roll == pytest.approx(home.crop.roll, abs=0.08)
    assert settle(model, frame * 0 + 128, home.crop).confidence < 0.05


def test_a_filmed_turn_is_followed_from_profile_to_the_other_side(shared, options):
    angles = choose_method(options).read(shared / "data/samples/head_turn.gif").angles
    assert angles[0] < -45 and angles[-1] > 20


@pytest.mark.parametrize("name", ["head_turn.gif", "two_heads.gif"])
def test_an_unrolled_head_is_a_face(command, shared, yunet_file, name):
    assert command("make", shared / "data/samples" / name, "-o", "head.png")[0] == 0
    assert len(load_detector(yunet_file)(read_photo("head.png"), smallest=64)) == 1


@pytest.mark.parametrize("wall", [0, 60])
@pytest.mark.parametrize("method", ["", "--features gradients", "--config paper"])
def test_two_people_who_follow_each_other_are_not_enrolled(command, sweep, save, method, wall):
    first, second = sweep("person09"), sweep("person14")
    clip = save(Path("both"), [*first, *[first[0] * 0 + 170] * wall, *second[::-1]])
    code, _, notices = command("enroll", "gallery", "one", clip, *method.split())
    assert code == 1 and "more than one person" in notices[-1]


@pytest.mark.parametrize("features", ["network", "gradients"])
def test_strangers_from_the_same_studio_are_not_named(shared, yunet_file, features):
    people = sorted((shared / "data/london").iterdir())[1:24:2]
    options = cyclo.Options(detector=yunet_file, features=features)
    for person in people[::2]:
        cyclo.enroll("gallery", person.name, [person / "neutral"], options=options)
    with cyclo.identifier("gallery", options=options) as identify:
        names = [identify(person / "smiling").name for person in people]
    assert names[::2] == [person.name for person in people[::2]] and names[1::2] == [None] * 6


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda frame: frame // 7, "too dark to enrol; film it in more light"),
        (lambda frame: frame[:175], "too cut off to enrol; film the whole head"),
    ],
)
def test_a_poor_clip_is_refused_with_advice(command, sweep, save, yunet_file, spoil, advice):
    clip = save(Path("poor"), map(spoil, sweep("person09")))
    code, _, notices = command("enroll", "new", "one", clip, "--detector", yunet_file)
    assert code == 1 and advice in notices[-1] and not Path("new").exists()


def test_gradients_give_the_distances_of_the_first_release(people):
    options = cyclo.Options(detector="viola-jones", features="gradients")
    for name in ENROLLED[:2]:
        cyclo.enroll("gallery", name, [people / name / "series1_tilt+00"], options=options)
    with cyclo.identifier("gallery") as identify:
        name, matches = identify(people / "person01/series2_tilt+15")
    assert name == "person01"
    assert [match.distance for match in matches] == pytest.approx([0.643, 0.9717], abs=2e-3)


def test_a_nod_leaves_the_picture_as_it_was(people, save, yunet_file):
    def frames(tilt):
        return [f.pixels for f in read_frames(people / f"person09/series1_tilt{tilt:+03}")]

    level, nod = frames(0), [frames(tilt)[6] for tilt in (15, 30, 15, -15, -30, -15)]
    clips = save(Path("level"), level), save(Path("nod"), [*level[:7], *nod, *level[6:]])
    plain, nodding = (
        cyclo.cyclograph(c, options=cyclo.Options(detector=yunet_file)) for c in clips
    )
    nodding = resize(nodding, plain.shape)
    assert np.corrcoef(plain.ravel(), nodding.ravel())[0, 1] > 0.9


def test_half_a_turn_of_a_real_object_is_a_turn(people):
    method = choose_method(cyclo.Options(detector="none"))
    for clip in ("person01/series1_tilt+00", "person12/series1_tilt+00"):
        assert np.ptp(method.read(people / clip).angles) > 45
