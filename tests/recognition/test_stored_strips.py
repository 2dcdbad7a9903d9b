"""A gallery is only of use while new clips give strips like those that it holds."""

from pathlib import Path

import numpy as np
import pytest

import cyclo
from cyclo.io import store
from cyclo.io.turns import Posed
from cyclo.workflows.methods import choose_method, settings_of
from cyclo.workflows.strips import strips_of

GALLERY = Path(__file__).with_name("waves-v1.db")


def waves():
    """Three views of a made-up pattern."""
    view, y, x, channel = np.mgrid[:3, :96, :96, :3]
    levels = 128 + 60 * np.sin(x * y / 300 + view) + 60 * np.cos(x / 5 - y / 9 + channel)
    return Posed(np.uint8(levels), np.array([-10.0, 0, 10]), radius=0.3, is_head=True)


@pytest.fixture
def method():
    return choose_method(cyclo.Options(detector="viola-jones"))


def test_the_default_method_still_matches_a_version_1_gallery(method):
    with store.reading(GALLERY) as stored:
        assert stored.settings == settings_of(method)
        np.testing.assert_allclose(
            strips_of(waves(), method), stored.gallery[0].astype(int), atol=2
        )


def test_a_gallery_says_when_its_detector_is_missing(method, tmp_path, monkeypatch):
    monkeypatch.delenv("JAXTOON_YUNET", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    store.add(
        tmp_path / "g.db", "a", [np.ones((1, 1))], settings_of(method) | {"detector": "yunet"}
    )
    with pytest.raises(ValueError, match=r"g\.db: it needs yunet"):
        cyclo.enroll(tmp_path / "g.db", "b", ["turn.mp4"])
