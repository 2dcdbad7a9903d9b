"""The loop that trains the locator."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import jax
import optax
from flax import serialization
from jax import Array

from cyclo.heads.locators import Locator
from cyclo.training.locating import Batches, locating_loss
from jaxtoon.console import progress
from jaxtoon.media.files import atomic

_SAVED_EVERY = 100  # steps
_PEAK_RATE, _LAST_RATE, _WEIGHT_DECAY = 6e-3, 1e-4, 0.1


class _State(NamedTuple):
    step: int
    params: Any
    moments: Any


def learn_locator(batch: Batches, checkpoint: Path, *, steps: int) -> Any:
    """Its parameters. A run that was stopped goes on from `checkpoint`."""
    optimiser = _optimiser(steps)
    params = jax.jit(Locator().init)(jax.random.key(0), batch(0)[0])
    state = _State(0, params, jax.jit(optimiser.init)(params))
    if checkpoint.exists():
        state = serialization.from_bytes(state, checkpoint.read_bytes())
    update = jax.jit(functools.partial(_update, optimiser))
    for step in progress(range(state.step, steps), "Locator"):
        state = _State(step + 1, *jax.block_until_ready(update(*state[1:], *batch(step))))
        if state.step % _SAVED_EVERY == 0 or state.step == steps:
            with atomic(checkpoint) as draft:
                draft.write_bytes(serialization.to_bytes(state))
    return state.params


def _update(
    optimiser: Any, params: Any, moments: Any, inputs: Array, targets: Array
) -> tuple[Any, Any]:
    def loss(params: Any) -> Array:
        outputs: Any = Locator().apply(params, inputs)
        return locating_loss(outputs, targets)

    gradients = jax.grad(loss)(params)
    with jax.numpy_dtype_promotion("standard"):  # Optax mixes its step count with floats
        changes, moments = optimiser.update(gradients, moments, params)
    return optax.apply_updates(params, changes), moments


def _optimiser(steps: int) -> Any:
    """Muon for the convolutions, and Adam for the rest."""

    def matrices(params: Any) -> Any:
        kernel = optax.contrib.MuonDimensionNumbers((0, 1, 2), 3)
        return jax.tree.map(lambda p: kernel if p.shape[:2] == (3, 3) else None, params)

    rate = optax.warmup_cosine_decay_schedule(0, _PEAK_RATE, steps // 30, steps, _LAST_RATE)
    return optax.contrib.muon(
        rate, weight_decay=_WEIGHT_DECAY, consistent_rms=0.2, muon_weight_dimension_numbers=matrices
    )
