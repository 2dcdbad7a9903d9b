"""Resizing, sparing and picking, and users' own networks."""

import json

import jax
import numpy as np
import pytest

import jaxtoon
from jaxtoon.core.folds import count_folds
from jaxtoon.core.meshes import OUTER_LIPS, span
from jaxtoon.core.pinning import landing_places
from jaxtoon.faces import Crop, cut
from jaxtoon.faces.mesh import find_mesh
from jaxtoon.pictures.controls import controlled, mesh_points

LENGTHS = {
    "eyes": [(33, 133), (263, 362)],
    "nose": [(129, 358), (168, 2)],
    "mouth": [(61, 291)],
    "chin": [(17, 152), (149, 378)],
    "forehead": [(10, 9)],
}
UNCHANGED = dict.fromkeys([*LENGTHS, "head"], 1.0)


@pytest.fixture(scope="module")
def face(head):
    return cut(head, find_mesh(head, Crop(99, 115, 120)).crop) / np.float32(255)


@pytest.mark.parametrize("part", UNCHANGED)
@pytest.mark.parametrize("factor", [0.75, 1.3])
def test_a_part_is_resized_and_the_others_are_not(face, field, part, factor):
    applied, points = (
        controlled(field, face, 0.0, UNCHANGED | {part: factor}, ()),
        mesh_points(face),
    )
    moved = landing_places(applied, points, steps=40)
    for name, pairs in LENGTHS.items():
        for pair in pairs:
            wanted = factor if part in (name, "head") else 1
            assert span(moved, pair) / span(points, pair) == pytest.approx(wanted, abs=0.06), name


def test_no_mix_of_controls_folds(face, field):
    random = np.random.default_rng(0)
    for strength in np.linspace(-1, 3, 12):
        factors = {part: float(random.choice([0.5, 1, 2])) for part in UNCHANGED}
        assert count_folds(controlled(field, face, float(strength), factors, ())) == 0


def test_a_spared_part_keeps_its_pixels_under_jit_with_a_traced_factor(face):
    def draw(model, face, factor):
        return jaxtoon.caricature(model, face, 2.0, resize={"eyes": factor}, spare=["mouth"])

    image, field = jax.jit(draw)(jaxtoon.load(), face, 1.2)
    lips = np.rint((np.asarray(mesh_points(face))[list(OUTER_LIPS)] + 1) * 127.5).astype(int)
    (left, top), (right, bottom) = lips.min(axis=0), lips.max(axis=0)
    change = np.abs(np.asarray(image) - face)
    assert change[top:bottom, left + 8 : right - 8].mean() < 0.002 < 0.03 < change[90:130].mean()
    assert count_folds(field) == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--resize", "ears=2"], "the parts are"),
        (["--resize", "nose"], "PART=FACTOR"),
        (["--resize", "nose=nan"], "from 0.5 to 2"),
        (["--spare", "hair"], "the parts are"),
        (["--pick", "0"], "counted from 1"),
        (["--pick", "2"], "me.png: pick: there is no face 2"),
        (["--pick", "1", "--faces", "largest"], "leave out faces"),
    ],
)
def test_bad_controls_get_one_line(apply, head, flags, cause):
    jaxtoon.write_photo("me.png", head)
    code, _, [line] = apply("me.png", "-o", "out.png", *flags)
    assert code == 1 and cause in line


def test_faces_are_picked_from_the_left(apply, place):
    photo = place((160, 600), (90, 80, 0.5, 0), (300, 80, 0.45, 0), (500, 80, 0.6, 0))
    jaxtoon.write_photo("group.png", photo)
    _, out, _ = apply("group.png", "-o", "out.png", "--pick", 3, 2, "--json")
    assert [face["box"][0] // 200 for face in json.loads(out)[0]["faces"]] == [1, 2]
    changed = (jaxtoon.read_photo("out.png") != photo).any(axis=(0, 2))
    assert [part.any() for part in np.split(changed, 3)] == [False, True, True]


def test_a_big_head_grows_past_its_crop_and_leaves_its_neighbour(place, field):
    photo = place((360, 520), (180, 220, 0.7, 0), (400, 220, 0.7, 0))
    options = {"field": field, "detector": "viola-jones", "strength": 0}
    image, _ = jaxtoon.warp_photo(photo, resize={"head": 1.6}, pick=[1], **options)
    before, after = (find_mesh(each, Crop(180, 228, 105)) for each in (photo, image))
    assert after.radius / before.radius == pytest.approx(1.6, abs=0.08)
    assert np.abs(image[200:250, 385:420].astype(int) - photo[200:250, 385:420]).mean() < 2


def test_a_saved_field_applies_as_it_was_made(command, apply, head):
    jaxtoon.write_photo("me.png", head)
    flags = ["--strength", 0.5, "--resize", "nose=1.3"]
    assert apply("me.png", "-o", "direct.png", *flags)[0] == 0
    assert apply("me.png", "-o", "mine.npy", *flags)[0] == 0
    assert command("apply", "mine.npy", "me.png", "-o", "again.png")[0] == 0
    direct, again = (jaxtoon.read_photo(name).astype(int) for name in ("direct.png", "again.png"))
    assert np.abs(direct - again).mean() < 0.1 < 3 < np.abs(direct - head).mean()


def test_a_users_network_is_any_callable(head, field):
    def network(crops):
        assert crops.shape == (1, 256, 256, 3) and 0.5 < crops.max() <= 1
        return field[None]

    own, given = (
        jaxtoon.warp_photo(head, detector="viola-jones", **source).image.astype(int)
        for source in ({"model": network}, {"field": field})
    )
    assert np.abs(own - given).mean() < 1 < 5 < np.abs(own - head).mean()
    with pytest.raises(jaxtoon.InputError, match=r"must give fields of \(1, h, w, 2\)"):
        jaxtoon.warp_photo(head, detector="viola-jones", model=lambda crops: field)
