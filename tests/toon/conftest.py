"""The authors' reference values, and small pairs in their layout."""

import importlib.util
import runpy
import shutil

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

from jaxtoon import warp_image
from jaxtoon.training.porting import port_weights
from jaxtoon.workflows.demo import demo_portrait

# PyTorch's own containers are read by PyTorch, which only the `torch` extra installs.
collect_ignore = [] if importlib.util.find_spec("torch") else ["test_torch_files.py"]


@pytest.fixture(scope="session")
def parity(shared):
    """What the authors' PyTorch code answers, with fields channel last."""
    with np.load(shared / "reference" / "parity.npz") as stored:
        return {k: np.moveaxis(v, 0, -1) if k.endswith("field") else v for k, v in stored.items()}


@pytest.fixture(scope="session")
def seeded(shared):
    """Seeded tensors with the keys and shapes of the released AutoToon checkpoint."""
    return runpy.run_path(str(shared / "reference" / "seeded_weights.py"))["state_dict"]()


@pytest.fixture(scope="session")
def seeded_file(seeded, tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "seeded.safetensors"
    safetensors.numpy.save_file(seeded, path)
    return path


@pytest.fixture(scope="session")
def seeded_model(seeded_file):
    return port_weights(seeded_file).model


@pytest.fixture(scope="session")
def made_pairs(tmp_path_factory):
    """Four crops of the demo's portrait, each warped by a known field, in the authors' layout."""
    folder, (y, x) = tmp_path_factory.mktemp("made"), np.mgrid[-1:1:32j, -1:1:32j]
    for kind in ("photos", "caricatures", "warp32"):
        (folder / kind).mkdir()
    for index, name in enumerate(("00021", "00055", "00057", "00072")):
        box = np.add((74, 14, 444, 384), 4 * index).tolist()
        photo = np.asarray(Image.fromarray(demo_portrait()).resize((256, 256), box=box))
        waves = np.dstack([np.sin(6 * x + index), np.sin(5 * y)])
        field = np.float32(0.05 * waves * np.exp(-4 * (x**2 + y**2))[..., None])
        caricature = np.rint(warp_image(photo, field)).astype(np.uint8)
        Image.fromarray(photo).save(folder / "photos" / f"{name}.png")
        Image.fromarray(caricature).save(folder / "caricatures" / f"{name}.png")
        np.save(folder / "warp32" / f"{name}.npy", np.moveaxis(field, -1, 0))
    return folder


@pytest.fixture
def pairs_folder(shared, tmp_path, monkeypatch, yunet_file):
    """Four real pairs in the authors' layout, and an empty cache for their dataset."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("JAXTOON_YUNET", str(yunet_file))
    for kind in ("photos", "caricatures", "warp32", "warp16"):
        (tmp_path / "pairs" / kind).mkdir(parents=True)
        for number in (21, 55, 57, 72):
            for path in (shared / "data" / "autotoon" / kind).glob(f"{number:05}.*"):
                shutil.copyfile(path, tmp_path / "pairs" / kind / path.name)
    return tmp_path / "pairs"
