"""Learn strip features by gradient descent through `cyclo.soft_distance`.

Each made-up person is a curve of 4 values, passed through at an uneven speed. Lighting adds 12
louder values that say nothing of the person, and the camera mixes all 16. Knowing only which
turns belong together, and not how they align, a linear map learns to leave the lighting out.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import cyclo

rng = np.random.default_rng(0)
CAMERA = np.linalg.qr(rng.normal(size=(16, 16)))[0]


def turns(people: int) -> np.ndarray:
    """Two turns of each of some new people: (2, people, 16 strips, 16 values)."""
    phases = rng.uniform(0, 2 * np.pi, (people, 1, 4))
    angles = rng.uniform(0.1, 1, (2, people, 16, 1)).cumsum(axis=2)
    faces = np.sin(4 * angles / angles[:, :, -1:] + phases)
    lighting = rng.normal(0, 2, (2, people, 16, 12))
    return (np.concatenate([faces, lighting], axis=3) @ CAMERA).astype(np.float32)


def loss(weights: jax.Array, batch: jax.Array) -> jax.Array:
    """Each first turn should be nearest to the same person's second."""
    firsts, seconds = batch @ weights
    table = jax.vmap(lambda a: jax.vmap(lambda b: cyclo.soft_distance(a, b, mean=True))(seconds))(
        firsts
    )
    return optax.softmax_cross_entropy_with_integer_labels(-table, jnp.arange(len(table))).mean()


def accuracy(weights: jax.Array, batch: np.ndarray) -> float:
    probes, enrolled = batch @ np.asarray(weights)
    gallery = cyclo.make_gallery(enrolled)
    nearest = [cyclo.search(probe, gallery, top=1).indices[0] for probe in probes]
    return float(np.mean(nearest == np.arange(len(probes))))


def main() -> tuple[float, float]:
    weights = 0.2 * jax.random.normal(jax.random.key(0), (16, 4))
    optimiser, strangers = optax.adam(0.03), turns(50)
    state, before = optimiser.init(weights), accuracy(weights, strangers)

    @jax.jit
    def step(weights: jax.Array, state: optax.OptState, batch: jax.Array) -> tuple:
        updates, state = optimiser.update(jax.grad(loss)(weights, batch), state)
        return optax.apply_updates(weights, updates), state

    for _ in range(300):
        weights, state = step(weights, state, turns(8))
    after = accuracy(weights, strangers)
    print(f"top 1 among 50 new people: {before:.0%} before, {after:.0%} after")
    return before, after


if __name__ == "__main__":
    main()
