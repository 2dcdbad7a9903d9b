"""The warp as a differentiable layer: a small network learns to straighten a bent portrait.

It is never shown a field. Its only teacher is the gradient of an image loss through `warp_image`.
Run it with `python examples/warp_layer.py`.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

import jaxtoon
from jaxtoon.workflows.demo import demo_portrait

PORTRAIT = jax.image.resize(demo_portrait() / 255, (32, 32, 3), "linear")


class Straightener(nn.Module):
    @nn.compact
    def __call__(self, images):
        hidden = nn.relu(nn.Dense(128)((images - PORTRAIT).reshape(len(images), -1)))
        field = nn.Dense(3 * 3 * 2, kernel_init=nn.initializers.zeros)(hidden)  # starts as identity
        return jaxtoon.warp_image(images, 0.1 * field.reshape(-1, 3, 3, 2))


def bent(key, count):
    """Copies of the portrait, each warped by its own random 3x3 field."""
    return jaxtoon.warp_image(PORTRAIT, 0.1 * jax.random.normal(key, (count, 3, 3, 2)))


@jax.jit
def loss(params, images):
    return jnp.mean(jnp.abs(Straightener().apply(params, images) - PORTRAIT))


def main(steps=300):
    """Train, and return the error on new pictures before and after."""
    optimiser = optax.adam(optax.cosine_decay_schedule(3e-3, steps))

    @jax.jit
    def step(key, params, state):
        updates, state = optimiser.update(jax.grad(loss)(params, bent(key, 16)), state)
        return optax.apply_updates(params, updates), state

    start_key, test_key, *keys = jax.random.split(jax.random.key(0), steps + 2)
    unseen = bent(test_key, 64)
    params = jax.jit(Straightener().init)(start_key, unseen)
    before, state = loss(params, unseen), optimiser.init(params)
    for key in keys:
        params, state = step(key, params, state)
    return float(before), float(loss(params, unseen))


if __name__ == "__main__":
    print("L1 error on new pictures: {:.4f} before, {:.4f} after".format(*main()))
