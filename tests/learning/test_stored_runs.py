"""A run's folder of each format version still opens, whole."""

import tarfile
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxtoon
from jaxtoon.io import checkpoints
from jaxtoon.training.loop import recipe_state


def numbered(tree):
    """Each leaf filled with its own number, so that the stored files compress to nearly nothing."""
    leaves, structure = jax.tree.flatten(tree)
    return structure.unflatten(np.full(x.shape, i, x.dtype) for i, x in enumerate(leaves))


def check_numbered(tree):
    jax.tree.map(np.testing.assert_array_equal, tree, numbered(tree))


@pytest.fixture
def run_v1(tmp_path):
    with tarfile.open(Path(__file__).with_name("run-v1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_a_version_1_model_opens(run_v1, small_start):
    model = jaxtoon.load(run_v1)
    assert jax.tree.structure(model) == jax.tree.structure(small_start)
    check_numbered(model)


def test_a_version_1_checkpoint_opens(run_v1, small, small_start):
    with checkpoints.open_checkpoints(run_v1 / "checkpoints", {"seed": 0}) as stored:
        step, state, records = checkpoints.latest_progress(stored, recipe_state(small_start, small))
    assert (step, records) == (2, [{"step": 2, "loss": 0.5}])
    check_numbered(state)
