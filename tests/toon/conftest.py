"""The authors' reference values, and small pairs in their layout."""

import importlib.util
import runpy
import shutil

import numpy as np
import pytest
import safetensors.numpy

from jaxtoon.training.porting import port_weights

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
