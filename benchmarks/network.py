"""The network alone and one step of training, beside the same in PyTorch, channels last."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
import safetensors.torch
import torch

import jaxtoon
from benchmarks import torch_twin
from benchmarks.harness import SHARED, Row, side_by_side
from jaxtoon.core.pairs import Pair
from jaxtoon.io.dataset import load_pairs
from jaxtoon.model.recipes import RECIPES
from jaxtoon.training.loop import recipe_state, recipe_step
from jaxtoon.training.pairs import Pairs
from jaxtoon.training.porting import port_weights

PEER = "PyTorch, channels last"


def run() -> Iterator[Row]:
    pairs = load_pairs(SHARED / "data" / "autotoon").take(np.arange(16))
    torch.manual_seed(0)
    twin = torch_twin.Twin()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "twin.safetensors"
        safetensors.torch.save_file({k: v.contiguous() for k, v in twin.state_dict().items()}, path)
        model = port_weights(path).model
    for count in (1, 16):
        yield from forward(twin.eval(), model, pairs.photos[:count] / np.float32(255))
    yield from training(twin.train(), model, pairs)


def forward(twin: torch_twin.Twin, model: jaxtoon.Model, faces: np.ndarray) -> Iterator[Row]:
    """Both sides have the same weights, in float32, and must give the same field.

    Each takes its turn on 16 faces, in as many calls as that needs. Turns of one short call would
    mostly measure the other library's threads, which spin for a while after their work.
    """
    shipped, tensor = jaxtoon.load(), torch_twin.to_torch(faces)
    calls = (
        lambda: np.asarray(jaxtoon.predict_field(model, faces)),
        lambda: torch.inference_mode()(twin)(tensor).permute(0, 2, 3, 1).numpy(),
        lambda: np.asarray(jaxtoon.predict_field(shipped, faces)),
    )
    np.testing.assert_allclose(calls[0](), calls[1](), atol=1e-6)
    count = 16 // len(faces)
    turns = [lambda call=call: [call() for _ in range(count)] for call in calls]
    ours, peer, default = (seconds / count for seconds in side_by_side(*turns, repeats=7))
    yield Row(f"The paper's network, batch {len(faces)}", ours, PEER, peer, 1.3)
    note = "both mirror images at 128 px, the ensemble head, the mesh and the fold limiter"
    yield Row(f"The shipped model, batch {len(faces)}", default, PEER, peer, note=note)


def training(twin: torch_twin.Twin, model: jaxtoon.Model, pairs: Pairs) -> Iterator[Row]:
    """Steps in a row, as training takes them. Ours include augmentation; PyTorch's does not."""
    batch, optimiser = Pair(*pairs[1:]), torch_twin.paper_optimiser(twin)
    floats = batch.photo / np.float32(255), batch.caricature / np.float32(255), batch.field
    tensors = [torch_twin.to_torch(array) for array in floats]

    def stepper(start: jaxtoon.Model, config: str):
        state = recipe_state(start, RECIPES[config])

        def step():
            nonlocal state
            state, _ = recipe_step(jax.random.key(0), state, batch, RECIPES[config])
            jax.block_until_ready(state)

        return step

    steps = (
        stepper(model, "paper"),
        lambda: torch_twin.train_step(twin, optimiser, *tensors),
        stepper(jaxtoon.load(), "default"),
    )
    paper, peer, default = (side_by_side(step)[0] for step in steps)
    yield Row("Train step, `paper`, batch 16", paper, PEER, peer, 2)
    yield Row("Train step, `default`, batch 16", default, f"{PEER}, `paper`", peer, 5)
