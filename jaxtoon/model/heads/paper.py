"""The paper's head (section 4.2) and its optimiser (section 5.1)."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxtoon.core.losses import PAPER_WEIGHTS, LossWeights, weighted_losses
from jaxtoon.core.pairs import Pair
from jaxtoon.model.network import Architecture, Model, Outputs
from jaxtoon.model.perceiver import Network

_OUTPUT_SCALE = 100  # the authors divide by this, so that a new network's offsets start small


class Projection(nn.Module):
    """A 1x1 convolution from the last stage to the two offsets, pooled to the field's size."""

    size: int

    @nn.compact
    def __call__(self, features: Outputs, key: Array | None) -> Outputs:
        project = nn.Dense(2)
        nn.share_scope(self, project)  # model files hold head/kernel and head/bias
        offsets = project(features["layer2"].astype(jnp.float32))
        return {"field": adaptive_pool(offsets, self.size) / _OUTPUT_SCALE}


def network(architecture: Architecture, dtype: DTypeLike = jnp.float32) -> Network:
    return Network(architecture, Projection(architecture.field_size), dtype)


def predict(model: Model, face: Float[Array, "y x 3"]) -> Float[Array, "h w 2"]:
    outputs: Any = network(model.architecture).apply(model.variables, face[None])
    return jnp.asarray(outputs["field"][0])


def loss(outputs: Outputs, batch: Pair, weights: LossWeights = PAPER_WEIGHTS) -> dict[str, Array]:
    return weighted_losses(outputs["field"], batch, weights=weights)


def optimiser(learning_rate: float, steps: int) -> Any:
    """Adam, at a rate that falls by 5% every 500 steps."""
    import optax  # inference does without it

    rate = optax.exponential_decay(learning_rate, 500, 0.95, staircase=True)
    return optax.adam(rate, b1=0.5, b2=0.999)


def is_trained(model: Model) -> bool:
    """A ported trunk that came without a head has a zero one."""
    return bool(np.any(model.params["head"]["kernel"]))


def adaptive_pool(x: Float[Array, "n h w c"], size: int) -> Float[Array, "n size size c"]:
    """PyTorch's adaptive average pool. It is linear, so it can follow the 1x1 convolution."""

    def windows(old: int) -> np.ndarray:
        edges, cells = np.arange(size + 1)[:, None] * old / size, np.arange(old)
        inside = (cells >= np.floor(edges[:-1])) & (cells < np.ceil(edges[1:]))
        return np.asarray(inside / inside.sum(axis=1, keepdims=True), np.float32)

    rows, columns = windows(x.shape[1]), windows(x.shape[2])
    return jnp.einsum("yh,xw,nhwc->nyxc", rows, columns, x, precision="highest")
