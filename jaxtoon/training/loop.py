"""Training in memory, on every device that JAX sees."""

import math
from collections.abc import Iterator
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from jaxtoon.console import progress
from jaxtoon.core.augment import Pair
from jaxtoon.errors import InputError
from jaxtoon.io.dataset import Pairs
from jaxtoon.model.calibration import with_faces, with_style
from jaxtoon.model.predict import Model
from jaxtoon.model.recipes import Recipe
from jaxtoon.model.step import State, new_state, train_step
from jaxtoon.training.first_weights import is_trained

Losses = dict[str, Array]
Tree = TypeVar("Tree")
_CALIBRATION_FACES = 256


def learn(pairs: Pairs, recipe: Recipe, start: Model) -> Model:
    """The model that the recipe makes of `start` on all these pairs."""
    state = first_state(pairs, recipe, start)
    for step, state, losses in steps_from(0, state, pairs, recipe):  # noqa: B020
        if step % 100 == 0 or step == recipe.steps:
            check_finite((state, losses), step)
    return local(state.model)


def first_state(pairs: Pairs, recipe: Recipe, start: Model) -> State:
    """The state before the first step, with an ensemble head calibrated on the pairs."""
    if recipe.members:
        if not is_trained(start):
            count = min(math.ceil(_CALIBRATION_FACES / recipe.batch_size), recipe.steps)
            start = with_faces(start, (_draw(step, pairs, recipe) for step in range(count)), recipe)
        start = with_style(start, jax.device_put(pairs.fields))
    state: State = new_state(start, recipe)
    return everywhere(state)


def steps_from(
    done: int, state: State, pairs: Pairs, recipe: Recipe
) -> Iterator[tuple[int, State, Losses]]:
    """After each remaining step: how many are done, the state, and that step's losses."""
    split = NamedSharding(_mesh(), PartitionSpec("batch")) if jax.device_count() > 1 else None
    for step in progress(range(done, recipe.steps), "Training"):
        key, batch = _draw(step, pairs, recipe)
        previous = state
        state, losses = train_step(key, state, batch, recipe, sharding=split)
        jax.block_until_ready(previous)  # the host runs one step ahead, and no more
        yield step + 1, state, losses


def everywhere(tree: Tree) -> Tree:
    """A whole copy on every device of every process."""
    copies: Tree = jax.device_put(tree, NamedSharding(_mesh(), PartitionSpec()))
    return copies


def local(tree: Tree) -> Tree:
    """One copy of what is `everywhere`, on this process's first device."""
    copy: Tree = jax.device_put(jax.device_get(tree))
    return copy


def check_finite(tree: Any, step: int, run: object = "training") -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.device_get(jax.tree.leaves(tree))):
        raise InputError(f"{run}: stopped, as step {step} gave NaN; try a lower learning rate")


def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), "batch")


def _draw(step: int, pairs: Pairs, recipe: Recipe) -> tuple[Array, Pair]:
    """A step's key and batch. They depend on the seed and the step alone, so runs can resume."""
    count = len(pairs.names)
    epochs, places = np.divmod(step * recipe.batch_size + np.arange(recipe.batch_size), count)
    orders = {e: np.random.default_rng([recipe.seed, e]).permutation(count) for e in set(epochs)}
    _, *arrays = pairs.take([orders[e][place] for e, place in zip(epochs, places, strict=True)])
    return jax.random.fold_in(jax.random.key(recipe.seed), step), Pair._make(arrays)
