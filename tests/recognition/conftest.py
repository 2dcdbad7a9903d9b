from functools import partial

import jax
import numpy as np
import pytest

from cyclo.cli import main
from cyclo.core.rendering import render_turn
from jaxtoon.media.photos import write_photo


@pytest.fixture(autouse=True)
def _own_folder(own_folder):
    """Every test here has one."""


@pytest.fixture
def command(run_main):
    return partial(run_main, main)


@pytest.fixture(scope="session")
def render():
    """Views of a numbered made-up head at these angles, 128 pixels a side."""
    block = jax.jit(lambda seed, angles: render_turn(jax.random.key(seed), angles, size=128))

    def render(seed, angles):
        blocks = np.pad(np.float32(angles), (0, -len(angles) % 16)).reshape(-1, 16)
        return np.concatenate([block(seed, each) for each in blocks])[: len(angles)]

    return render


@pytest.fixture(scope="session")
def save():
    """Writes frames into a folder, and gives the folder."""

    def save(folder, frames):
        for index, pixels in enumerate(frames):
            write_photo(folder / f"{index}.jpg", np.ascontiguousarray(pixels))
        return folder

    return save
