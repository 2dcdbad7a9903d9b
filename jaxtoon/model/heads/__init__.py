"""The kinds of head. Each is one value, and `head_of` is the one place that tells them apart."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array

from jaxtoon.model.heads import ensemble, paper, personal
from jaxtoon.model.network import Architecture, Model
from jaxtoon.model.perceiver import Network


class Head(NamedTuple):
    """All that depends on the kind of head."""

    network: Callable[[Architecture, DTypeLike], Network]  # the trunk with this head's module
    predict: Callable[[Model, Array], Array]  # from one face to its raw field
    loss: Callable[..., dict[str, Array]]  # of outputs, a batch and, optionally, `LossWeights`
    optimiser: Callable[[float, int], Any]  # Optax's, from the learning rate and the steps
    is_trained: Callable[[Model], bool]
    # Measures what the head must know before it learns, from batches of faces and artist's fields.
    calibrate: Callable[[Model, Iterable[Array], Array], Model] = lambda model, *_: model
    limits_folds: bool = False  # whether `predict_field` limits the raw field's stretch
    half_precision: bool = False  # whether a run stores the kernels as float16
    constants: Callable[[Array], dict[str, Any]] = (
        lambda key: {}
    )  # collections beside the network's


PAPER = Head(paper.network, paper.predict, paper.loss, paper.optimiser, paper.is_trained)
ENSEMBLE = Head(
    ensemble.network,
    ensemble.predict,
    ensemble.loss,
    ensemble.optimiser,
    ensemble.is_trained,
    ensemble.calibrate,
    limits_folds=True,
    half_precision=True,
)
PERSONAL = ENSEMBLE._replace(predict=personal.predict, constants=personal.new_constants)


def head_of(architecture: Architecture) -> Head:
    if not architecture.members:
        return PAPER
    return PERSONAL if architecture.personal else ENSEMBLE


def network_of(architecture: Architecture, *, dtype: DTypeLike = jnp.float32) -> Network:
    """The Flax module that takes the `variables` of a model with this architecture."""
    return head_of(architecture).network(architecture, dtype)


@partial(jax.jit, static_argnames="architecture")
def new_model(key: Array, architecture: Architecture) -> Model:
    """A model with random weights. `Architecture()` is the paper's."""
    faces = jnp.zeros((1, architecture.input_size, architecture.input_size, 3))
    variables = dict(network_of(architecture).init(key, faces))
    return Model(variables | head_of(architecture).constants(key), architecture)
