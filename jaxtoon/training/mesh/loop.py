"""The mesh network's loss, and a run that can be resumed."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import serialization
from jaxtyping import Array

from jaxtoon.core.meshes import VIEW, posed
from jaxtoon.media.files import atomic
from jaxtoon.model.mesh import MeshNetwork
from jaxtoon.training.mesh.examples import Example, Material, draw_batch
from jaxtoon.training.mesh.labels import Labels, mirror_shapes

BATCH = 64
_RATE, _WEIGHT_DECAY = 2.5e-3, 0.03
_SAVE_EVERY = 200


def train_mesh(labels: Labels, material: Material, state_file: Path, *, steps: int) -> Any:
    """The network's variables after `steps`, going on from `state_file` if that is there."""
    parity = np.sign(np.sum(labels.modes * mirror_shapes(labels.modes, labels.partners), (1, 2)))
    constants = {"mean_shape": labels.mean_shape, "modes": labels.modes, "parity": parity}
    params = jax.jit(MeshNetwork().init)(jax.random.key(0), jnp.zeros((1, VIEW, VIEW, 3)))["params"]
    state = {"done": 0, "params": params, "moments": jax.jit(_optimiser(steps).init)(params)}
    state["constants"] = constants  # the sign of a principal component may differ between runs
    if state_file.exists():
        state = serialization.from_bytes(state, state_file.read_bytes())
    params, moments, constants = state["params"], state["moments"], state["constants"]
    recent = []
    for done in range(state["done"] + 1, steps + 1):
        batch = draw_batch(np.random.default_rng(done), material, BATCH)
        params, moments, losses = _step(params, moments, constants, batch, steps)
        recent.append(jax.device_get(losses))
        if done % _SAVE_EVERY == 0 or done == steps:
            means = {name: round(np.mean([r[name] for r in recent]).item(), 4) for name in losses}
            logging.getLogger(__name__).info("step %d of %d: %s", done, steps, means)
            state, recent = state | {"done": done, "params": params, "moments": moments}, []
            with atomic(state_file) as draft:
                draft.write_bytes(serialization.to_bytes(state))
    return {"params": params, "batch_stats": constants}


def _optimiser(steps: int) -> Any:
    """Muon for the kernels, which needs far fewer steps than Adam; Adam for the rest."""

    def axes(path: Any, value: Array) -> Any:
        if value.ndim < 2 or path[0].key == "out":
            return None
        return optax.contrib.MuonDimensionNumbers(tuple(range(value.ndim - 1)), value.ndim - 1)

    warm_up = steps // 60
    rise = optax.linear_schedule(0, _RATE, warm_up)
    fall = optax.linear_schedule(_RATE, 0, steps - warm_up)
    return optax.contrib.muon(
        optax.join_schedules([rise, fall], [warm_up]),
        ns_steps=4,
        beta=0.9,
        weight_decay=_WEIGHT_DECAY,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=partial(jax.tree.map_with_path, axes),
    )


@partial(jax.jit, static_argnames="steps")
def _step(params: Any, moments: Any, constants: Any, batch: Example, steps: int) -> Any:
    gradient, losses = jax.grad(_loss, has_aux=True)(params, constants, batch)
    updates, moments = _optimiser(steps).update(gradient, moments, params)
    return optax.apply_updates(params, updates), moments, losses


def _loss(params: Any, constants: Any, batch: Example) -> tuple[Array, dict[str, Array]]:
    """Distances are in radii of the face. Shape counts most: it is what a caricature enlarges."""
    variables = {"params": params, "batch_stats": constants}
    reading: Any = MeshNetwork().apply(variables, batch.view.astype(jnp.float32) / 255)
    points = posed(batch.shape, batch.angles, batch.scale) + batch.centre[:, None]

    def mean_length(errors: Array) -> Array:
        lengths = jnp.sqrt(jnp.sum(errors**2, axis=-1) + 1e-6).mean(axis=-1)
        return jnp.mean(batch.weight * lengths) / jnp.mean(batch.weight)

    losses = {
        "points": mean_length((reading.points - points) / jnp.reshape(batch.scale, (-1, 1, 1))),
        "shape": mean_length(reading.shape - batch.shape),
        "angles": mean_length((reading.angles - batch.angles)[:, None]),
        "face": optax.sigmoid_binary_cross_entropy(reading.logit, batch.is_face).mean(),
    }
    weights = {"points": 1, "shape": 3, "angles": 0.2, "face": 0.25}
    return sum((weights[name] * losses[name] for name in losses), jnp.zeros(())), losses
