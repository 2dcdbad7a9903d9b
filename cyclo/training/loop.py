"""The loop that trains the locator."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import optax
from flax import serialization
from jax import Array

from jaxtoon.console import progress
from jaxtoon.media.files import atomic

_SAVED_EVERY = 100  # steps
_PEAK_RATE, _LAST_RATE, _WEIGHT_DECAY = 6e-3, 1e-4, 0.1


class Lesson(NamedTuple):
    """A network; its inputs and targets for a numbered step; and a loss on outputs and targets."""

    network: nn.Module
    batch: Callable[[int], tuple[Array, Any]]
    loss: Callable[[Array, Any], Array]


class _State(NamedTuple):
    step: int
    params: Any
    moments: Any


def learn(lesson: Lesson, checkpoint: Path, *, steps: int) -> Any:
    """The network's parameters. A run that was stopped goes on from `checkpoint`."""
    optimiser = _optimiser(steps)
    params = jax.jit(lesson.network.init)(jax.random.key(0), lesson.batch(0)[0])
    state = _State(0, params, jax.jit(optimiser.init)(params))
    if checkpoint.exists():
        state = serialization.from_bytes(state, checkpoint.read_bytes())
    update = jax.jit(functools.partial(_update, lesson, optimiser))
    for step in progress(range(state.step, steps), type(lesson.network).__name__):
        state = _State(step + 1, *jax.block_until_ready(update(*state[1:], *lesson.batch(step))))
        if state.step % _SAVED_EVERY == 0 or state.step == steps:
            with atomic(checkpoint) as draft:
                draft.write_bytes(serialization.to_bytes(state))
    return state.params


def _update(
    lesson: Lesson, optimiser: Any, params: Any, moments: Any, inputs: Array, targets: Any
) -> tuple[Any, Any]:
    def loss(params: Any) -> Array:
        outputs: Any = lesson.network.apply(params, inputs)
        return lesson.loss(outputs, targets)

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
