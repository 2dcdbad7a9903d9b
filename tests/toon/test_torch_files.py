"""Files that `torch.save` wrote. These tests are collected where the `torch` extra is installed."""

import os

import jax
import numpy as np
import pytest
import torch

from jaxtoon import InputError
from jaxtoon.training.porting import port_weights


@pytest.mark.parametrize("zipped", [False, True])
def test_the_released_checkpoints_format_is_read(seeded, seeded_model, zipped, tmp_path):
    state = {name: torch.tensor(value) for name, value in seeded.items()}
    state["bn1.num_batches_tracked"] = torch.tensor(30_000)
    saved = {"model_state_dict": state, "epoch": 5000}
    torch.save(saved, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    jax.tree.map(
        np.testing.assert_array_equal, port_weights(tmp_path / "a.pth").model, seeded_model
    )


@pytest.mark.parametrize("zipped", [False, True])
def test_a_checkpoint_that_asks_for_code_is_refused_unrun(zipped, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"conv1.weight": Trap()}, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(InputError, match=r"a\.pth: refused"):
        port_weights(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()
