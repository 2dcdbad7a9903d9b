"""`jaxtoon demo`, `warp` and `apply` on photos and folders."""

import gc
import json
import weakref
from pathlib import Path

import numpy as np
import pytest

import jaxtoon
from jaxtoon import read_photo, write_photo
from jaxtoon.faces.crops import Crop, crop_to_picture
from jaxtoon.media.videos import read_frames
from jaxtoon.pictures import exaggeration
from jaxtoon.pictures.framing import inside
from jaxtoon.pictures.settings import make_settings
from jaxtoon.workflows.demo import demo_portrait
from jaxtoon.workflows.folders import warp_files


def files():
    return sorted(str(path) for path in Path().rglob("[!.]*.*"))


@pytest.fixture
def pair(place):
    return place((160, 330), (80, 80, 0.7, 0), (250, 80, 0.5, 0))


def test_demo_shows_the_portrait_beside_its_caricature(command):
    assert command("demo")[0] == 0
    left, right = np.hsplit(read_photo("jaxtoon-demo/caricature.jpg").astype(float), 2)
    assert np.abs(left - demo_portrait()).mean() < 2
    assert np.abs(left - right)[120:330, 170:350].mean() > 4


@pytest.mark.parametrize("name", ["yunet", "viola-jones"])
def test_warp_reports_the_face_and_equals_the_python_call(command, head, name, request):
    detector = request.getfixturevalue("yunet_file") if name == "yunet" else name
    write_photo("a.png", head)
    flags = ("--json", "--strength", "-1", "--detector", detector)
    code, out, _ = command("warp", "a.png", "-o", "new/b.png", *flags)
    [record] = json.loads(out)
    [face] = record.pop("faces")
    assert (code, record) == (0, {"input": "a.png", "output": "new/b.png"})
    np.testing.assert_allclose(face["box"], (52, 55, 91, 111), atol=8)
    expected = jaxtoon.warp_photo(head, strength=-1, detector=detector).image
    np.testing.assert_array_equal(read_photo("new/b.png"), expected)
    assert (expected != head).mean() > 0.2


def test_aligned_input_gets_the_models_own_caricature(command, place):
    face = place((256, 256), (128, 138, 1.5, 0))
    write_photo("a.png", face)
    assert command("warp", "a.png", "-o", "b.png", "--aligned", "--strength", "2")[0] == 0
    expected = jaxtoon.caricature(jaxtoon.load(), face / np.float32(255), 2).image * 255
    np.testing.assert_allclose(read_photo("b.png"), expected, atol=0.6)


def test_a_folder_shares_batches_of_one_shape(command, head, pair, monkeypatch):
    batches = []

    def brightness_as_field(model, faces):
        batches.append(faces.shape)
        return np.ones((1, 32, 32, 2), np.float32) * faces.mean((1, 2, 3), keepdims=True) / 10

    brightness_as_field.compile_ahead = lambda *_: None
    monkeypatch.setattr(exaggeration, "_predict_field", brightness_as_field)
    photos = [pair, head, head // 2, head[:180], head[:, :170]]
    for number, photo in enumerate(photos):
        write_photo(f"in/{number}.png", photo)
    assert command("warp", "in", "-o", "out")[0] == 0
    assert batches == [(4, 256, 256, 3)] * 3
    for number, photo in enumerate(photos):
        alone = jaxtoon.warp_photo(photo).image
        np.testing.assert_allclose(read_photo(f"out/{number}.png"), alone, atol=1)


def test_bad_files_are_reported_and_the_others_finish(apply, head):
    write_photo("in/2.jpg", head)
    write_photo("in/10.jpg", head * 0)
    Path("in/1.jpg").write_text("nothing")
    Path("in/empty.txt").touch()
    Path("in/car.txt").write_text("BMW service is due on Monday, and the tyres are worn")
    Path("in/notes.txt").write_text("not a photo, and not said to be one")
    code, out, lines = apply("in", "gone.png", "-o", "out", "--json")
    assert code == 1
    assert [record["output"] for record in json.loads(out)] == [None, "out/2.jpg", None, None]
    assert lines[2].startswith("jaxtoon: in/10.jpg: no face found")
    assert lines[3] == "jaxtoon: gone.png: No such file or directory"
    assert [path.name for path in Path("out").iterdir()] == ["2.jpg"]


def test_running_out_of_memory_is_one_line(apply, head, monkeypatch):
    monkeypatch.setattr(exaggeration, "paste_warp", lambda *_, **__: np.empty(2**60, np.uint8))
    write_photo("a.png", head)
    assert apply("a.png", "-o", "b.png") == (1, "", ["jaxtoon: a.png: not enough memory"])


def test_outputs_never_share_a_name_or_replace_an_input(apply, head):
    inputs = ["a/x.png", "b/X.png", "b/x.gif", "out/x-3.png"]
    for name in inputs:
        write_photo(name, head)
    code, out, _ = apply(*inputs, "-o", "out", "--json")
    outputs = [record["output"] for record in json.loads(out)]
    assert (code, outputs) == (0, ["out/x.png", "out/X-2.png", "out/x-4.png", "out/x-3-2.png"])
    np.testing.assert_array_equal(read_photo("out/x-3.png"), head)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("in/a.png -o in/a.png", "never overwritten"),
        ("link.png -o in/../in/a.png", "never overwritten"),
        ("in -o in", "never overwritten"),
        ("in -o b.png", "must be a folder"),
        ("in/a.png -o b.txt", "must end in"),
        ("in/a.png -o link.png/b.png", "link.png"),
        ("empty -o out", "holds no photos"),
        ("-o out", "no input"),
        ("in/a.png -o b.png --strength nan", "strength"),
        ("in/a.png -o b.png --size 0", "size"),
        ("in/a.png -o b.png --size 90x9000", "size"),
        ("in/a.png -o -", "one video"),
        ("- -o - --json", "--json"),
        ("in/a.png -o b.png --faces 0", "faces"),
        ("in/a.png -o b.png --smallest 190", "no face"),
        ("in/a.png -o b.png --style oil", "oil"),
        ("in/a.png -o b.png --detector psychic", "psychic"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(apply, head, args, cause):
    write_photo("in/a.png", head)
    Path("link.png").symlink_to("in/a.png")
    Path("empty").mkdir()
    code, out, [line] = apply(*args.split())
    assert (code, out, files()) == (1, "", ["in/a.png", "link.png"])
    assert cause in line
    np.testing.assert_array_equal(read_photo("in/a.png"), head)


def test_crop_and_plots_are_written_for_each_face(apply, pair):
    write_photo("b_orig.jpg", pair)
    code, out, _ = apply("b_orig.jpg", "-o", "b.png", "--crop", "--plots", "--json")
    outputs = [face["output"] for face in json.loads(out)[0]["faces"]]
    assert (code, outputs) == (0, ["b.png", "b-face2.png"])
    assert read_photo("b_orig.jpg").shape == pair.shape
    assert len(files()) == 1 + 2 * 7
    for crop, plot in [("b.png", "b-2_out.jpg"), ("b-face2.png", "b-face2_out.jpg")]:
        assert np.abs(read_photo(crop).astype(float) - read_photo(plot)).mean() < 7


@pytest.mark.parametrize("suffix", [".gif", ".mp4"])
def test_a_loop_goes_from_caricature_to_photo_and_back(apply, head, suffix):
    write_photo("a.png", head)
    assert apply("a.png", "-o", "b.png")[0] == apply("a.png", "-o", "b" + suffix)[0] == 0
    frames = [frame.pixels.astype(float) for frame in read_frames("b" + suffix)]
    to_photo, to_toon = (
        [np.abs(frame - end).mean() for frame in frames] for end in (head, read_photo("b.png"))
    )
    assert max(to_toon[0], min(to_photo), to_toon[-1]) < 7
    assert to_photo[0] > 15
    assert suffix != ".gif" or b"NETSCAPE2.0\x03\x01\0\0" in Path("b.gif").read_bytes()


def test_an_avatar_is_under_a_megabyte_even_when_grainy(apply, place):
    grain = np.random.default_rng(0).integers(24, size=(700, 700, 3), dtype=np.uint8)
    write_photo("a.png", place((700, 700), (350, 350, 3.4, 0)).clip(0, 230) + grain)
    assert apply("a.png", "-o", "b.gif", "--crop", "--size", 512, "--strength", 2)[0] == 0
    assert next(read_frames("b.gif")).pixels.shape == (512, 512, 3)
    assert Path("b.gif").stat().st_size < 1_000_000


@pytest.mark.parametrize("output", ["b.png", "b.gif"])
@pytest.mark.parametrize(
    ("flags", "shape"),
    [("100", (100, 96)), ("400", (400, 384)), ("160x90", (90, 160)), ("64 --crop", (64, 64))],
)
def test_size_is_the_longer_side_or_both(apply, head, output, flags, shape):
    write_photo("a.png", np.maximum(head, 40))
    assert apply("a.png", "-o", output, "--size", *flags.split())[0] == 0
    pixels = read_photo(output)
    assert pixels.shape[:2] == shape
    assert (pixels.max(axis=(0, 2)) > 20).sum() == (86 if "x" in flags else shape[1])


@pytest.mark.parametrize("output", ["b.png", "b.gif"])
def test_the_crop_of_a_tight_selfie_has_no_stripes(apply, head, output):
    write_photo("a.png", head[35:175, 40:160])
    assert apply("a.png", "-o", output, "--crop", "--strength", 0)[0] == 0
    pixels = read_photo(output).astype(float)
    for turns in range(4):
        border = np.rot90(pixels, turns)
        assert np.abs(border[0] - border[8]).mean() > 1.5


def test_a_crop_is_moved_inside_the_picture_without_jumps():
    crops = [inside(Crop(x, 90, 150, 0.4), (200, 300)) for x in np.linspace(150, 0, 301)]
    assert crops[0]._replace(y=90) == pytest.approx(Crop(150, 90, 150, 0.4))
    assert np.abs(np.diff(crops, axis=0)).max() <= 0.51
    for crop in crops:
        corners = crop_to_picture(crop, 2) @ [[-0.5, -0.5, 1.5, 1.5], [-0.5, 1.5] * 2, [1] * 4]
        assert corners.min() > -0.51 and (corners.max(axis=1) < (299.51, 199.51)).all()


def test_photos_that_fail_leave_memory_without_a_collection(own_folder):
    seen = []

    def no_faces(image):
        seen.append(weakref.ref(image))
        return []

    for name in "abc":
        write_photo(f"photos/{name}.png", np.zeros((8, 8, 3), np.uint8))
    settings = make_settings(field=np.zeros((2, 2, 2)), detector=no_faces)
    gc.disable()
    try:
        outcomes = list(warp_files(settings, [Path("photos")], Path("out")))
    finally:
        gc.enable()
    assert all("no face" in outcome.error for outcome in outcomes)
    assert [image() for image in seen] == [None] * 3
