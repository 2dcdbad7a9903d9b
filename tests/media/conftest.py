from functools import partial

import cv2
import numpy as np
import pytest

import jaxtoon
from jaxtoon.cli import main
from jaxtoon.workflows.demo import demo_portrait


@pytest.fixture(autouse=True)
def _own_folder(own_folder):
    """Every test here has one."""


@pytest.fixture(scope="session")
def head():
    """A portrait, 200 high and 192 wide. The face is centred on (99, 102) and 100 pixels tall."""
    pixels = cv2.resize(demo_portrait()[:400, 70:454], (192, 200), interpolation=cv2.INTER_AREA)
    pixels.flags.writeable = False
    return pixels


@pytest.fixture(scope="session")
def place(head):
    """Draws the portrait on grey for each (x, y, scale, clockwise degrees) of its face."""

    def place(shape, *spots):
        canvas = np.full((*shape, 3), 120, np.uint8)
        for x, y, scale, degrees in spots:
            matrix = cv2.getRotationMatrix2D((99, 102), -degrees, scale)
            matrix[:, 2] += x - 99, y - 102
            source = cv2.GaussianBlur(head, (0, 0), 0.4 / scale) if scale < 0.6 else head
            cv2.warpAffine(source, matrix, shape[::-1], canvas, borderMode=cv2.BORDER_TRANSPARENT)
        return canvas

    return place


@pytest.fixture(scope="session")
def field():
    """A smooth field that differs along x and y, and is not zero at its border."""
    y, x = np.mgrid[-1:1:32j, -1:1:32j]
    return np.dstack([0.07 * np.sin(3 * x + y), 0.05 * np.cos(2 * y - x)]).astype(np.float32)


@pytest.fixture(scope="session")
def yunet(yunet_file):
    return jaxtoon.load_detector(yunet_file)


@pytest.fixture(scope="session", params=["yunet", "viola-jones"])
def detector(request):
    if request.param == "yunet":
        return request.getfixturevalue("yunet")
    return jaxtoon.load_detector("viola-jones")


@pytest.fixture
def command(run_main):
    return partial(run_main, main)


@pytest.fixture
def apply(command, field, tmp_path):
    """`jaxtoon apply` with `field`: the whole path of `warp`, but without the network."""
    np.save(tmp_path / ".field.npy", field)
    return lambda *args: command("apply", ".field.npy", *args)
