"""What the network looks at (section 5.9): guided backpropagation, averaged as in SmoothGrad."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtoon.model.heads import network_of
from jaxtoon.model.network import Model
from jaxtoon.model.trunk import Relu

Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the crop


@partial(jax.jit, static_argnames="samples")
def attention_map(
    key: Array,
    model: Model,
    face: Float[Array, "y x 3"],
    *,
    box: Box = (0, 0, 1, 1),
    samples: int = 32,
    noise: float = 0.05,
) -> Float[Array, "y x"]:
    """How much each pixel of an aligned crop drives the field inside `box`, from 0 to 1.

    It is the guided gradient of the offsets' total length, averaged over `samples` copies of the
    face with Gaussian `noise`. Values are relative to the 99.5th percentile.
    """

    def length(face: Array) -> Array:
        with guided():
            named: Any = network_of(model.architecture).apply(model.variables, face[None])
        field = named["field"][0]
        return jnp.sum(_cover(box, len(field)) * jnp.sqrt(jnp.sum(field**2, axis=-1) + 1e-16))

    def add(total: Array, key: Array) -> tuple[Array, None]:
        return total + jax.grad(length)(face + noise * jax.random.normal(key, face.shape)), None

    total, _ = jax.lax.scan(add, jnp.zeros_like(face), jax.random.split(key, samples))
    heat = jnp.sum(jnp.abs(total), axis=-1)
    return jnp.minimum(heat / jnp.maximum(jnp.quantile(heat, 0.995), 1e-30), 1)


def guided() -> AbstractContextManager[None]:
    """Within this, only positive gradients pass back through each ReLU of a network."""

    def guide(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        result = call(*args, **kwargs)
        is_relu = isinstance(context.module, Relu) and context.method_name == "__call__"
        return _positive_gradient(result) if is_relu else result

    return nn.intercept_methods(guide)


@jax.custom_gradient  # type: ignore[untyped-decorator]
def _positive_gradient(x: Array) -> tuple[Array, Callable[[Array], Array]]:
    return x, lambda gradient: jnp.maximum(gradient, 0)


def _cover(box: Box, size: int) -> Float[Array, "size size"]:
    """The share of each cell of the field that lies inside the box."""
    left, top, right, bottom = (
        jnp.clip(jnp.float32(edge) * size - jnp.arange(size, dtype=jnp.float32), 0, 1)
        for edge in box
    )
    return jnp.outer(bottom - top, right - left)
