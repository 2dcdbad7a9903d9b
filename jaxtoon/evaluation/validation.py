"""The figures that a run records of its validation pairs."""

from functools import partial

import jax
from jaxtyping import Array

from jaxtoon.core import quality
from jaxtoon.core.batches import map_batches
from jaxtoon.core.losses import LossWeights, weighted_losses
from jaxtoon.core.pairs import Pair
from jaxtoon.evaluation.scores import BATCH, predict_all
from jaxtoon.model.network import Model
from jaxtoon.model.recipes import Recipe
from jaxtoon.training.pairs import Pairs


def validation_metrics(model: Model, pairs: Pairs, recipe: Recipe) -> dict[str, float]:
    """Agreement, and each of the paper's losses that the recipe uses, as means over the pairs."""
    judge = partial(_judge, weights=recipe.weights)
    each = map_batches(judge, BATCH, predict_all(model, pairs.photos), *pairs[1:])
    means = {name: float(values.mean()) for name, values in each.items() if name != "loss"}
    if "smoothness" in means:  # a sum over the batch, so bring it to the training batch's scale
        means["smoothness"] *= recipe.batch_size
    return {f"validation_{name}": value for name, value in means.items()}


@partial(jax.jit, static_argnames="weights")
def _judge(fields: Array, *batch: Array, weights: LossWeights) -> dict[str, Array]:
    pairs = Pair(*batch)
    losses = jax.vmap(partial(weighted_losses, weights=weights))(fields, pairs)
    return losses | {"agreement": quality.cosines(fields, pairs.field)}
