import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, save

from jaxtoon import InputError, warp_photo
from jaxtoon.core import meshes
from jaxtoon.faces import Crop, cut
from jaxtoon.pictures import drawing
from jaxtoon.pictures.outlines import Outline, warped
from jaxtoon.pictures.pasting import Warp, feather, paste
from jaxtoon.pictures.settings import make_settings
from jaxtoon.pictures.styles import cartoon, load_style, sketch, stylize
from jaxtoon.workflows.photos import survey


def write_network(shape, gains):
    """A network that multiplies its input by `gains`."""
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in "xy"]
    weights = [numpy_helper.from_array(np.float32(gains), "gains")]
    graph = helper.make_graph([helper.make_node("Mul", ["x", "gains"], ["y"])], "g", *ends, weights)
    opsets = [helper.make_opsetid("", 13)]
    save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "style.onnx")
    return "style.onnx"


@pytest.mark.parametrize("name", ["cartoon", "sketch"])
def test_built_in_styles_draw_edges_and_leave_flat_areas_light(name):
    picture = np.full((300, 400, 3), 200, np.uint8)
    picture[:, 198:201] = 120
    drawn = stylize(load_style(name), picture)
    assert drawn[:, 199].mean() < 160
    assert drawn[:, :150].min() > 180
    assert stylize(load_style(name), picture[:1, :2]).shape == (1, 2, 3)


@pytest.fixture(scope="module")
def crowd(place):
    """A large picture with a face of 100 pixels, and its outline."""
    picture = place((1200, 1600), (400, 600, 1, 10))
    return picture, survey(make_settings(detector="viola-jones"), picture).outlines


def within(picture, outline, part):
    points, mask = outline.part(part), np.zeros(picture.shape[:2], np.uint8)
    cv2.fillPoly(mask, [np.rint([points.real, points.imag]).T.astype(np.int32)], 1)
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[mask > 0].astype(float)


def test_a_small_faces_eyes_and_lips_keep_their_detail(crowd):
    picture, [face] = crowd
    drawn, unguided = cartoon(picture, faces=[face]), cartoon(picture)
    for part in (meshes.LEFT_EYE, meshes.RIGHT_EYE, meshes.OUTER_LIPS):
        photo, ours, plain = (within(each, face, part) for each in (picture, drawn, unguided))
        assert np.corrcoef(photo, ours)[0, 1] > max(0.8, np.corrcoef(photo, plain)[0, 1])
        assert ours.mean() > 0.7 * photo.mean()


@pytest.mark.parametrize("darkest", [10, 165], ids=["dark", "pale"])
def test_a_face_of_little_contrast_is_sketched(crowd, darkest):
    picture, [face] = crowd
    drawn = within(sketch(picture // 3 + darkest, faces=[face]), face, meshes.OVAL)
    assert np.ptp(np.percentile(drawn, [3, 80])) > 60


@pytest.mark.parametrize("style", [cartoon, sketch])
def test_styles_are_steady_and_have_no_seams(style, crowd, monkeypatch):
    picture, [face] = crowd
    drawn = style(picture, faces=[face])
    nudged = style(picture, faces=[face._replace(points=face.points + 0.2)])
    assert np.mean(np.abs(within(drawn, face, meshes.OVAL) - within(nudged, face, meshes.OVAL))) < 5
    np.testing.assert_array_equal(style(picture, faces=[face._replace(presence=0)]), style(picture))
    monkeypatch.setattr(drawing, "_BAND_PIXELS", 100_000)
    assert cv2.absdiff(style(picture, faces=[face]), drawn).max() < 16
    assert style(np.zeros((2, 70_000, 3), np.uint8), faces=[face]).shape == (2, 70_000, 3)


def test_an_outline_goes_where_its_pixels_go(field):
    picture, crop = np.zeros((300, 300, 3), np.uint8), Crop(150, 140, 200, 0.4)
    cv2.circle(picture, (170, 120), 2, (255, 255, 255), cv2.FILLED)
    warp, view = Warp(crop, feather(field, crop)), Crop(160, 130, 150, -0.3)
    paste(picture, *warp)
    [point] = warped(Outline(np.array([170 + 120j])), [warp]).cut(view, 200).points
    spot = cv2.moments(cut(picture, view, 200)[..., 0])
    assert abs(point - complex(spot["m10"], spot["m01"]) / spot["m00"]) < 0.5


@pytest.mark.parametrize(
    ("shape", "gains", "expected"),
    [
        ([1, 3, "h", "w"], [[[-1]], [[1]], [[1]]], (200, 100, 225)),
        ([1, "h", "w", 3], [-1, 1, 1], (55, 100, 30)),
        ([1, 64, 64, 3], [-1, 1, 1], (55, 100, 30)),
    ],
    ids=["channels first is BGR", "channels last is RGB", "fixed size"],
)
def test_onnx_layouts(shape, gains, expected):
    picture = np.full((45, 70, 3), (200, 100, 30), np.uint8)
    styled = stylize(load_style(write_network(shape, gains)), picture)
    np.testing.assert_array_equal(styled, np.full_like(picture, expected))


def test_unusable_styles_are_named(monkeypatch):
    Path("text.onnx").write_text("nothing")
    for name in ("oil", "text.onnx", write_network([1, 10], 1)):
        with pytest.raises(InputError, match=f"^{name}: "):
            load_style(name)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"jaxtoon\[onnx\]"):
        load_style("style.onnx")


def test_any_callable_is_a_style_and_alpha_survives_it(head, field):
    photo = np.dstack([head, np.full((200, 192), 255, np.uint8)])
    plain, styled = (
        warp_photo(photo, field=field, detector="viola-jones", style=style).image
        for style in (None, lambda image: 255.0 - image)
    )
    np.testing.assert_array_equal(styled, np.dstack([255 - plain[..., :3], plain[..., 3]]))
