"""A gallery is only of use while new clips give strips like those that it holds."""

from pathlib import Path

import numpy as np
import pytest

import cyclo
from cyclo.capture.turns import Posed
from cyclo.io import store
from cyclo.methods.choosing import choose_method


def waves():
    """Three views of a made-up pattern."""
    view, y, x, channel = np.mgrid[:3, :96, :96, :3]
    levels = 128 + 60 * np.sin(x * y / 300 + view) + 60 * np.cos(x / 5 - y / 9 + channel)
    return Posed(np.uint8(levels)[:, 16:80, 16:80], np.array([-10.0, 0, 10]), Path("waves"), {})


@pytest.fixture
def method():
    return choose_method(cyclo.Options(detector="viola-jones", features="gradients"))


@pytest.mark.parametrize(("model", "features"), [(1, "gradients"), (2, "network")])
def test_each_head_model_still_gives_its_stored_strips(model, features):
    method = choose_method(cyclo.Options(detector="viola-jones", features=features))
    with store.reading(Path(__file__).with_name(f"waves-v{model}.db")) as stored:
        assert stored.settings == method.settings
        np.testing.assert_allclose(method.probe(waves()), stored.gallery[0].astype(int), atol=2)


def test_a_gallery_says_when_its_detector_is_missing(method, tmp_path, monkeypatch):
    monkeypatch.delenv("JAXTOON_YUNET", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    store.add(tmp_path / "g.db", "a", [np.ones((1, 1))], method.settings | {"detector": "yunet"})
    with pytest.raises(ValueError, match=r"g\.db: it needs its own detector: yunet"):
        cyclo.enroll(tmp_path / "g.db", "b", ["turn.mp4"])
