"""One step of training: augment, predict, differentiate and update, all on the devices."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.typing import DTypeLike
from jaxtyping import Array

from jaxtoon.core.augmentation import Augmentation, augment
from jaxtoon.core.pairs import Pair, float_pair
from jaxtoon.errors import InputError
from jaxtoon.model.heads import head_of, network_of
from jaxtoon.model.network import STAGES, Model, Outputs, check_stages

Loss = Callable[[Outputs, Pair], Array | dict[str, Array]]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class State:
    """A pytree: the model and its optimiser's state. The `frozen` stages are static data."""

    model: Model
    optimiser_state: Any
    frozen: tuple[str, ...] = field(default=(), metadata={"static": True})


def new_state(model: Model, optimiser: Any, *, frozen: tuple[str, ...] = ()) -> State:
    """The state before the first step, for any Optax optimiser.

    It holds a copy of `model`, which so outlives the steps. `frozen` names stages of the trunk
    whose weights and batch statistics stay as they are.
    """
    check_stages(frozen)

    def start(model: Model) -> State:
        state = State(model, optimiser.init(_learning(model, frozen)), tuple(frozen))
        copy: State = jax.tree.map(lambda leaf: jnp.array(leaf, jnp.result_type(leaf)), state)
        return copy

    state: State = jax.jit(start)(model)
    return state


@partial(
    jax.jit, static_argnames=("optimiser", "loss", "augmentation", "dtype"), donate_argnames="state"
)
def train_step(
    key: Array,
    state: State,
    batch: Pair,
    optimiser: Any,
    *,
    loss: Loss | None = None,
    augmentation: Augmentation | None = None,
    dtype: DTypeLike = jnp.float32,
) -> tuple[State, dict[str, Array]]:
    """The next state, and the losses on `batch`. The old state is donated: do not use it again.

    Args:
        key: Decides augmentation and dropout.
        state: From `new_state`, with the same optimiser.
        batch: A `Pair` with one leading axis. Its images are uint8, or floats in [0, 1].
        optimiser: Any Optax optimiser.
        loss: From the network's named outputs and the batch, as floats, to a number or to a dict
            whose `"loss"` is minimised. The default is the head's own.
        augmentation: If given, the batch is augmented first.
        dtype: The precision of the trunk.
    """
    augment_key, dropout_key = jax.random.split(key)
    batch = float_pair(batch)
    if batch.photo.ndim != 4:
        raise InputError(f"a batch has photos of shape (n, y, x, 3), not {batch.photo.shape}")
    if augmentation is not None:
        batch = augment(augment_key, batch, most=augmentation)
    model, learning = state.model, _learning(state.model, state.frozen)
    objective = partial(
        _objective, model, dropout_key, batch, loss or head_of(model.architecture).loss, dtype
    )
    (value, (losses, statistics)), gradient = jax.value_and_grad(objective, has_aux=True)(learning)
    with jax.numpy_dtype_promotion("standard"):  # Optax mixes its step count with floats
        updates, optimiser_state = optax.with_extra_args_support(optimiser).update(
            gradient,
            state.optimiser_state,
            learning,
            value=value,  # line searches and plateau schedules ask for these three
            grad=gradient,
            value_fn=lambda params: objective(params)[0],
        )
    params = model.params | optax.apply_updates(learning, updates)
    model = model.with_variables(params=params, **statistics)
    return replace(state, model=model, optimiser_state=optimiser_state), losses


def _learning(model: Model, frozen: tuple[str, ...]) -> dict[str, Any]:
    return {name: params for name, params in model.params.items() if name not in frozen}


def _objective(
    model: Model, key: Array, batch: Pair, loss: Loss, dtype: DTypeLike, learning: dict[str, Any]
) -> tuple[Array, tuple[dict[str, Array], dict[str, Any]]]:
    """The number to minimise, with every loss by name and the new batch statistics."""
    network: Any = network_of(model.architecture, dtype=dtype)
    outputs, statistics = network.apply(
        model.variables | {"params": model.params | learning},
        batch.photo,
        training=tuple(stage for stage in STAGES if stage in learning),
        key=key,
        mutable="batch_stats",
    )
    losses = loss(outputs, batch)
    losses = losses if isinstance(losses, dict) else {"loss": losses}
    if "loss" not in losses or jnp.ndim(losses["loss"]):
        raise InputError('loss: must give one number, or a dict with one as "loss"')
    return losses["loss"], (losses, statistics)
