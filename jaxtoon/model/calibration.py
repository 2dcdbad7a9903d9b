"""Measuring the statistics that an ensemble head needs before it can learn."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtoon.core.augment import Pair
from jaxtoon.model import ensemble
from jaxtoon.model.network import Network
from jaxtoon.model.predict import Model
from jaxtoon.model.recipes import Recipe
from jaxtoon.model.step import augment_batch


def with_style(model: Model, artist: Float[Array, "n h w 2"]) -> Model:
    """The model with this artist's mean direction and length."""
    return _knowing(model, ensemble.style_statistics(artist))


def with_faces(model: Model, batches: Iterable[tuple[Array, Pair]], recipe: Recipe) -> Model:
    """The model with its head centred on these batches, each augmented with its key."""
    fine, coarse = zip(*(_inputs(key, model, batch, recipe) for key, batch in batches), strict=True)
    statistics = jax.jit(ensemble.feature_statistics)(
        jnp.concatenate(fine), jnp.concatenate(coarse)
    )
    return _knowing(model, statistics)


@partial(jax.jit, static_argnames="recipe")
def _inputs(key: Array, model: Model, batch: Pair, recipe: Recipe) -> tuple[Array, Array]:
    photos = augment_batch(key, batch, recipe).photo
    features: Any = Network(model.architecture).apply(model.variables, photos, method="features")
    return ensemble.inputs(features)


def _knowing(model: Model, statistics: dict[str, Array]) -> Model:
    known = model.variables["batch_stats"]
    known = known | {"head": known["head"] | statistics}
    return Model(model.variables | {"batch_stats": known}, model.architecture)
