"""Small made-up pairs and a small network, so that training takes moments."""

import dataclasses
import socket

import numpy as np
import pytest
from PIL import Image

from jaxtoon.core.fields import resize_field
from jaxtoon.core.warping import warp_image
from jaxtoon.io.weights import save
from jaxtoon.model.recipes import RECIPES
from jaxtoon.training.first_weights import first_model
from jaxtoon.training.pairs import Pairs


@pytest.fixture(scope="session")
def pairs():
    """Five smooth pictures, each warped by a field that they mostly share."""
    rng = np.random.default_rng(0)
    coarse = rng.integers(0, 256, (5, 8, 8, 3), np.uint8)
    photos = np.stack([Image.fromarray(each).resize((256, 256)) for each in coarse])
    offsets = rng.normal(0, 0.04, (4, 4, 2)) + rng.normal(0, 0.01, (5, 4, 4, 2))
    fields = np.asarray(resize_field(offsets, (32, 32)))
    caricatures = np.rint(warp_image(photos, fields)).astype(np.uint8)
    return Pairs(tuple("abcde"), photos, caricatures, fields)


@pytest.fixture(scope="session")
def data(pairs, tmp_path_factory):
    """Those pairs as a folder."""
    folder = tmp_path_factory.mktemp("pairs")
    for kind in ("photos", "caricatures", "warp32"):
        (folder / kind).mkdir()
    for name, photo, caricature, field in zip(*pairs, strict=True):
        Image.fromarray(photo).save(folder / "photos" / f"{name}.png")
        Image.fromarray(caricature).save(folder / "caricatures" / f"{name}.png")
        np.save(folder / "warp32" / f"{name}.npy", np.moveaxis(field, -1, 0))
    return folder


@pytest.fixture(scope="session")
def small():
    """The default recipe, cut down."""
    return dataclasses.replace(RECIPES["default"], steps=6, batch_size=3, input_size=32, members=2)


@pytest.fixture(scope="session")
def small_start(small):
    return first_model(small)


@pytest.fixture(scope="session")
def small_file(small_start, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "small.safetensors"
    save(small_start, path)
    return path


@pytest.fixture
def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"
