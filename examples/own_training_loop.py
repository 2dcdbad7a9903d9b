"""Train jaxtoon's network in a loop of your own: another optimiser, and one more loss.

python examples/own_training_loop.py PAIRS MODEL.safetensors [STEPS]
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxtoon

BATCH_SIZE = 4


def loss(outputs, batch):
    """The paper's three losses, and one that keeps the face from drifting as a whole."""
    losses = jaxtoon.paper_losses(outputs["field"], batch)
    drift = jnp.mean(outputs["field"].mean(axis=(1, 2)) ** 2)
    return {"loss": jaxtoon.total_loss(losses) + 10 * drift, "drift": drift, **losses._asdict()}


def main(folder, output, steps=200):
    pairs = jaxtoon.load_pairs(folder)
    model = jaxtoon.first_model(jaxtoon.RECIPES["paper"])  # an ImageNet trunk under a new head
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.lion(3e-4))
    state = jaxtoon.new_state(model, optimiser, frozen=("stem", "layer1"))
    augment, shuffler = jax.jit(jaxtoon.augment), np.random.default_rng(0)

    for step in range(int(steps)):
        augment_key, step_key = jax.random.split(jax.random.key(step))
        batch = augment(augment_key, pairs.batch(shuffler.choice(len(pairs.names), BATCH_SIZE)))
        state, losses = jaxtoon.train_step(step_key, state, batch, optimiser, loss=loss)
        if step % 10 == 0:
            print(step, *(f"{name} {value:.4g}" for name, value in losses.items()), sep="  ")

    jaxtoon.save(state.model, output)
    print(f"wrote {output}; try: jaxtoon warp photo.jpg -o toon.jpg --model {output}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
