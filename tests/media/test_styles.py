import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, save

from jaxtoon import InputError, warp_photo
from jaxtoon.pictures.styles import load_style, stylize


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
