"""Training in memory, on every device that JAX sees."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from jaxtoon.console import progress
from jaxtoon.core.augmentation import augment
from jaxtoon.core.pairs import Pair
from jaxtoon.errors import InputError
from jaxtoon.model.heads import head_of
from jaxtoon.model.network import Model
from jaxtoon.model.recipes import Recipe
from jaxtoon.model.step import State, new_state, train_step
from jaxtoon.training.pairs import Pairs
from jaxtoon.training.personalising import finished, is_personal

Losses = dict[str, Array]
Tree = TypeVar("Tree")
_CALIBRATION_FACES = 256
_CHECK_EVERY = 100  # steps between looks for NaN


def learn(pairs: Pairs, recipe: Recipe, start: Model) -> Model:
    """The model that the recipe makes of `start` on all these pairs."""
    state = first_state(pairs, recipe, start)
    for step, state, losses in train_from(0, state, pairs, recipe):  # noqa: B020
        if step % _CHECK_EVERY == 0 or step == recipe.steps:
            check_finite((state, losses), step)
    return finished(local(state.model), personal=is_personal(recipe, pairs))


def first_state(pairs: Pairs, recipe: Recipe, start: Model) -> State:
    """The state before the first step, with the head calibrated on the pairs."""
    count = min(math.ceil(_CALIBRATION_FACES / recipe.batch_size), recipe.steps)
    faces = (_augmented_photos(*_draw(step, pairs, recipe), recipe) for step in range(count))
    model = head_of(start.architecture).calibrate(start, faces, jax.device_put(pairs.fields))
    return everywhere(recipe_state(model, recipe))


def recipe_state(model: Model, recipe: Recipe) -> State:
    """A new state for the optimiser that the model's head takes under this recipe."""
    optimiser = head_of(model.architecture).optimiser(recipe.learning_rate, recipe.steps)
    return new_state(model, optimiser, frozen=recipe.frozen)


@partial(jax.jit, static_argnames=("recipe", "sharding"), donate_argnames="state")
def recipe_step(
    key: Array, state: State, batch: Pair, recipe: Recipe, *, sharding: NamedSharding | None = None
) -> tuple[State, Losses]:
    """`train_step` as the recipe and the model's head would have it.

    With a `sharding`, the batch is split over its devices, evenly or not, to the same result.
    """
    head = head_of(state.model.architecture)
    result: tuple[State, Losses] = train_step(
        key,
        state,
        batch if sharding is None else jax.lax.with_sharding_constraint(batch, sharding),
        head.optimiser(recipe.learning_rate, recipe.steps),
        loss=partial(head.loss, weights=recipe.weights),
        augmentation=recipe.augmentation,
        dtype=jnp.bfloat16 if recipe.bfloat16 else jnp.float32,
    )
    return result


def train_from(
    done: int, state: State, pairs: Pairs, recipe: Recipe
) -> Iterator[tuple[int, State, Losses]]:
    """After each remaining step: how many are done, the state, and that step's losses.

    Each state is donated to the next step.
    """
    split = NamedSharding(_mesh(), PartitionSpec("batch")) if jax.device_count() > 1 else None
    losses: Losses = {}
    for step in progress(range(done, recipe.steps), "Training"):
        key, batch = _draw(step, pairs, recipe)
        previous = losses
        state, losses = recipe_step(key, state, batch, recipe, sharding=split)
        jax.block_until_ready(previous)  # the host runs one step ahead, and no more
        yield step + 1, state, losses


def everywhere(tree: Tree) -> Tree:
    """The first process's tree, whole on every device. Machines may differ in the last bit."""
    if jax.process_count() > 1:
        tree = multihost_utils.broadcast_one_to_all(tree)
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


@partial(jax.jit, static_argnames="recipe")
def _augmented_photos(key: Array, batch: Pair, recipe: Recipe) -> Array:
    return jnp.asarray(augment(key, batch, most=recipe.augmentation).photo)


def _draw(step: int, pairs: Pairs, recipe: Recipe) -> tuple[Array, Pair]:
    """A step's key and batch. They depend on the seed and the step alone, so runs can resume."""
    count = len(pairs.names)
    epochs, places = np.divmod(step * recipe.batch_size + np.arange(recipe.batch_size), count)
    orders = {e: np.random.default_rng([recipe.seed, e]).permutation(count) for e in set(epochs)}
    batch = pairs.batch([orders[e][place] for e, place in zip(epochs, places, strict=True)])
    return jax.random.fold_in(jax.random.key(recipe.seed), step), batch
