"""The commands, on rendered objects, which need no data and no detector."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import cyclo
from cyclo.capture.turntable import track_object
from cyclo.workflows.demo import SECRET, save_clip
from jaxtoon.errors import InputError
from jaxtoon.media.photos import read_photo
from jaxtoon.media.pixels import resize
from jaxtoon.workflows.demo import demo_portrait

OBJECT = ("--detector", "none")
NAMES = ("a", "<b>Zoë & co", "c")


@pytest.fixture(scope="module")
def tree(render, save, tmp_path_factory):
    """Each object turns evenly in a frame folder, and faster with a pause in a video."""
    tree = tmp_path_factory.mktemp("objects")
    for seed, name in enumerate(NAMES):
        save(tree / name / "even", render(seed, np.linspace(80, -80, 32)))
        uneven = np.interp(np.arange(24), (0, 8, 14, 23), (70, 0, 0, -70))
        save_clip(tree / name / "uneven.mp4", render(seed, uneven))
    return tree


@pytest.fixture
def gallery(command, tree):
    for name in NAMES:
        assert command("enroll", "gallery", name, tree / name / "even", *OBJECT)[0] == 0
    return Path("gallery")


def test_the_demo_identifies_its_probe(command):
    code, out, notices = command("demo", "-o", "demo")
    assert (code, notices) == (0, []) and f"Identified as: {SECRET}" in out
    assert read_photo("demo/alignment.png").shape[0] > 2 * read_photo("demo/probe.png").shape[0]


def test_enrol_identify_list_and_remove(command, gallery, tree):
    again = command("enroll", gallery, "a", tree / "a/even", tree / "a/uneven.mp4")
    assert again[1] == "a: 1 clip enrolled; 1 already there\n"
    assert {"name": "a", "clips": 2} in json.loads(command("list", gallery, "--json")[1])
    probes = [tree / name / "uneven.mp4" for name in NAMES]
    answers = json.loads(command("identify", gallery, *probes, "--json", "--threshold", 0.8)[1])
    for answer, name, probe in zip(answers, NAMES, probes, strict=True):
        assert (answer["clip"], answer["name"]) == (str(probe), name)
        assert sorted(match["name"] for match in answer["matches"]) == sorted(NAMES)
        assert answer["matches"] == sorted(answer["matches"], key=lambda match: match["distance"])
    strict = command("identify", gallery, probes[2], "--top", 1, "--threshold", 0.001)[1]
    assert re.fullmatch(r".*uneven.mp4: unknown\n +[\d.]+  c\n", strict)
    assert command("remove", gallery, "a")[1] == "a: 2 clips erased\n"
    assert "a:" not in command("list", gallery)[1]


def test_without_a_calibrated_threshold_there_is_a_ranking_and_no_name(command, gallery, tree):
    _, out, (notice,) = command("identify", gallery, tree / "c/even", tree / "a/even", "--json")
    assert [(a["name"], a["matches"][0]["name"]) for a in json.loads(out)] == [
        (None, "c"),
        (None, "a"),
    ]
    assert "threshold" in notice


def test_a_finding_shows_why(gallery, tree):
    found = cyclo.explain(str(gallery), str(tree / "c/uneven.mp4"), top=2, threshold=0.8)
    name, (nearest, _) = found.identity
    assert (name, found.threshold) == ("c", 0.8)
    along = found.costs[tuple(found.path.T)].sum() / len(found.costs)
    assert along == pytest.approx(nearest.distance, rel=1e-3)
    options = cyclo.Options(detector="none")
    assert np.array_equal(found.picture, cyclo.cyclograph(tree / "c/uneven.mp4", options=options))


def test_names_cannot_command_the_terminal(command, gallery, tree):
    name, clip = "Eve\nAda\x1b[2J\u202e", tree / "a/even"
    _, enrolled, (notice,) = command("enroll", gallery, name, clip)
    assert "already enrolled as 'a'" in notice
    listed, found = command("list", gallery)[1], command("identify", gallery, clip)[1]
    assert "features gradients" in listed
    for out in (enrolled, notice, listed, found, command("remove", gallery, name)[1]):
        assert "Eve\\nAda\\x1b[2J\\u202e" in out and "\x1b" not in out


def test_names_that_we_choose_never_replace_somebodys_file(command, tree):
    theirs = [Path("slices/xt-eyes.png"), Path("cyclo-report.html")]
    Path("slices").mkdir()
    for path in theirs:
        path.write_text("<html>mine")
    for _ in range(2):
        assert (
            command("make", tree / "a/even", "-o", "a.png", "--slices", "slices", *OBJECT)[0] == 0
        )
        assert command("evaluate", tree, "--config", "view", *OBJECT)[0] == 0
    for path in theirs:
        assert path.read_text() == "<html>mine"
        assert [p.stem for p in path.parent.glob(f"{path.stem}-*")] == [f"{path.stem}-2"]


def test_a_whole_turn_may_start_anywhere_and_go_either_way(render, save, tmp_path):
    for seed in range(3):
        clip = save(tmp_path / str(seed), render(seed, np.arange(0, 360, 6)))
        cyclo.enroll("gallery", str(seed), [clip], options=cyclo.Options(detector="none"))
    with cyclo.identifier("gallery") as identify:
        _, (own, other, _) = identify(save(tmp_path / "probe", render(1, np.arange(100, -200, -9))))
    assert own.name == "1" and own.distance < other.distance / 2


@pytest.mark.parametrize("degrees", [-160, 30])
def test_an_objects_turn_is_measured(render, save, degrees):
    track, _ = track_object(
        save(Path("turn"), render(1, np.linspace(0, degrees, 32) - degrees / 2))
    )
    assert track[31].yaw == pytest.approx(degrees, rel=0.2)


def test_features_may_be_any_function(tree):
    def mean_colour(views):
        return views[:, 24:40, 24:40].mean(axis=(1, 2))

    options = cyclo.Options(detector="none", features=mean_colour)
    for name in NAMES:
        cyclo.enroll("gallery", name, [tree / name / "even"], options=options)
    with cyclo.identifier("gallery", threshold=np.inf, options=options) as identify:
        assert identify(tree / "c/uneven.mp4").name == "c"
    with pytest.raises(InputError, match="mean_colour"), cyclo.identifier("gallery"):
        pass
    with pytest.raises(InputError, match="for each of the"):
        cyclo.enroll("other", "a", [tree / "a/even"], options=options._replace(features=np.sum))


def test_the_report_compares_every_method_and_keeps_names_as_text(command, tree):
    code, out, _ = command("evaluate", tree, *OBJECT, "--json", "-o", "report.html")
    summary, page = json.loads(out), Path("report.html").read_text()
    assert code == 0 and (summary["people"], summary["probes"]) == (3, 3)
    assert list(summary["methods"]) == ["default", "paper", "normalised", "paced", "view"]
    for config in ("default", "paper", "paced"):
        found = summary["methods"][config]
        assert found["top1"] == 1 and found["precision"][1] == 0.5 and found["recall"][1] == 1
    assert "<b>" not in page and "&lt;b&gt;Zoë &amp; co" in page
    assert not re.search(r'src="(?!data:)', page)


def test_a_bad_clip_does_not_stop_the_others(command, gallery, tree):
    code, out, notices = command("identify", gallery, "absent.mp4", tree / "c/even", "--json")
    bad, good = json.loads(out)
    assert code == 1 and "absent.mp4" in notices[0]
    assert (bad["name"], bad["matches"], good["matches"][0]["name"]) == (None, [], "c")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("make absent.mp4 -o out.png", "absent.mp4: No such file"),
        ("make text.mp4 -o out.png", "text.mp4: "),
        ("make empty -o out.png", "empty: the folder holds no frames"),
        ("make wall -o out.png", "wall: no face found"),
        ("make wall -o out.png --detector none", "wall: no turn"),
        ("make still -o out.png", "still: no turn"),
        ("make still/0.jpg -o out.png", "0.jpg: a photo"),
        ("make still -o out.xyz", "out.xyz: "),
        ("make still -o still/0.jpg", "0.jpg: is an input"),
        ("enroll new Ada still", "still: no turn"),
        ("enroll new Ada still --config paper --detector none", "still: no turn"),
        ("enroll new Ada still --model text.mp4", "text.mp4: not a head model"),
        ("enroll new Ada still --model future", "future: not a head model of this version"),
        ("enroll new Ada still --config view --features wavelet", "only by colour"),
        ("enroll new Ada still --model hollow", "hollow: a head model with missing"),
        ("evaluate empty -o text.mp4", "text.mp4: exists and is not a web page"),
        ("train empty --portraits still -o text.mp4", "text.mp4: exists and is not a cyclo"),
        ("train still --portraits still -o still/0.jpg", "0.jpg: is an input"),
        ("identify new still --threshold nan", "threshold nan: must be a number"),
        ("identify new still", "new: "),
        ("remove new Ada", "new: "),
        ("evaluate empty", "empty: needs two people"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(command, save, tmp_path, args, cause):
    Path("empty").mkdir()
    Path("text.mp4").write_text("not a video")
    safetensors.numpy.save_file({}, "future", {"format": "cyclo-heads 3"})
    safetensors.numpy.save_file({}, "hollow", {"format": "cyclo-heads 2"})
    save(Path("wall"), np.full((2, 60, 80, 3), 128, np.uint8))
    save(Path("still"), [resize(demo_portrait(), (150, 128))] * 2)
    before = sorted(tmp_path.rglob("*"))
    code, out, (error,) = command(*args.split())
    assert (code, out) == (1, "") and cause in error
    assert sorted(tmp_path.rglob("*")) == before


def test_a_gallery_refuses_other_settings_and_says_when_it_is_empty(command, gallery, tree):
    code, _, (error,) = command("identify", gallery, tree / "a/even", "--features", "wavelet")
    assert code == 1 and "features" in error and "wavelet" in error
    for name in NAMES:
        command("remove", gallery, name)
    assert command("identify", gallery, tree / "a/even")[2] == [
        "cyclo: gallery: nobody is enrolled"
    ]


def test_too_long_a_clip_is_refused_before_it_is_tracked(command, tree, monkeypatch):
    monkeypatch.setattr("cyclo.capture.frames.MOST_FRAMES", 20)
    monkeypatch.setattr("cyclo.capture.frames.shrink", None)
    for clip in ("even", "uneven.mp4"):
        code, _, (error,) = command("make", tree / "a" / clip, "-o", "out.png")
        assert code == 1 and "more than 20 frames" in error
