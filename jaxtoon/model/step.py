"""One step of training: augment, predict, differentiate and update, all on the devices."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.sharding import NamedSharding
from jaxtyping import Array

from jaxtoon.core.augment import Pair, augment
from jaxtoon.core.losses import paper_losses
from jaxtoon.model.ensemble import direction_loss
from jaxtoon.model.network import STAGES, Network
from jaxtoon.model.predict import Model
from jaxtoon.model.recipes import Recipe, optimiser


class State(NamedTuple):
    model: Model
    optimiser: Any


@partial(jax.jit, static_argnames="recipe")
def new_state(model: Model, recipe: Recipe) -> State:
    return State(model, optimiser(recipe).init(_learning(model, recipe)))


@partial(jax.jit, static_argnames=("recipe", "sharding"))
def train_step(
    key: Array, state: State, batch: Pair, recipe: Recipe, *, sharding: NamedSharding | None = None
) -> tuple[State, dict[str, Array]]:
    """The next state, and the losses on `batch`, whose images are uint8.

    With a `sharding`, the batch is split over its devices, evenly or not, to the same result.
    """
    augment_key, dropout_key = jax.random.split(key)
    if sharding is not None:
        batch = jax.lax.with_sharding_constraint(batch, sharding)
    batch = augment_batch(augment_key, batch, recipe)
    model, learning = state.model, _learning(state.model, recipe)
    gradient, (losses, variables) = jax.grad(_loss, has_aux=True)(
        learning, model, dropout_key, batch, recipe
    )
    updates, moments = optimiser(recipe).update(gradient, state.optimiser, learning)
    params = model.variables["params"] | optax.apply_updates(learning, updates)
    return State(Model(variables | {"params": params}, model.architecture), moments), losses


def augment_batch(key: Array, batch: Pair, recipe: Recipe) -> Pair:
    """A batch of uint8 pairs as floats in [0, 1], each changed in its own way."""
    floats = Pair(batch.photo / 255, batch.caricature / 255, batch.field)
    keys = jax.random.split(key, len(batch.photo))
    return jax.vmap(partial(augment, most=recipe.augmentation))(keys, floats)


def weigh_losses(field: Array, pair: Pair, recipe: Recipe) -> dict[str, Array]:
    """Those of the paper's losses that the recipe uses, and their weighted sum as `loss`."""
    losses = paper_losses(field, *pair)._asdict()
    used = {name: loss for name, loss in losses.items() if getattr(recipe, name)}
    return used | {
        "loss": sum((getattr(recipe, name) * used[name] for name in used), jnp.zeros(()))
    }


def _learning(model: Model, recipe: Recipe) -> dict[str, Any]:
    return {name: p for name, p in model.variables["params"].items() if name not in recipe.frozen}


def _loss(
    learning: dict[str, Any], model: Model, key: Array, batch: Pair, recipe: Recipe
) -> tuple[Array, tuple[dict[str, Array], dict[str, Any]]]:
    network: Any = Network(model.architecture, jnp.bfloat16 if recipe.bfloat16 else jnp.float32)
    named, variables = network.apply(
        model.variables | {"params": model.variables["params"] | learning},
        batch.photo,
        training=tuple(stage for stage in STAGES if stage in learning),
        key=key,
        mutable="batch_stats",
    )
    losses = weigh_losses(named["field"], batch, recipe)
    if "guesses" in named:
        losses["loss"] += direction_loss(named["guesses"], batch.field)
    return losses["loss"], (losses, variables)
