"""The default model's head: an ensemble that can learn a style from a few dozen pairs.

Artists' fields differ so much that a low loss is best had by doing nothing. So every member
learns only the *direction* of the artist's field, and the length is put back afterwards.
Each adds a departure to the mean warp. Convolutional members tie theirs to what they see: a nose,
a jaw. One local member has separate weights for each place, and sees how a face differs from the
mean face.
"""

import itertools
from collections.abc import Iterable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxtoon.core.fields import mirror_field, resize_field
from jaxtoon.core.losses import LossWeights, weighted_losses
from jaxtoon.core.pairs import Pair
from jaxtoon.core.quality import FACE_BOX, FACE_GRID, face_box, mean_field
from jaxtoon.model.network import Architecture, Model, Outputs
from jaxtoon.model.perceiver import Network
from jaxtoon.model.trunk import Relu

_WIDTH = 32
_KEEP = 0.2  # the share of the trunk's channels that a convolutional member sees while it learns
_SEEN_GAIN, _LOCAL_GAIN = 0.8, 1.25  # more is more personal, but less steady when the crop moves
_DRIFT_REACH = 0.1  # of the field's side: the deviation of the blur that finds an error's drift
_DRIFT_DISCOUNT = 0.9
_GAIN = 0.75  # of the artist's mean offset length; more costs likeness once folds are limited
_BACKGROUND_WEIGHT = 0.3  # of an error outside the face, in the loss
_LONGEST_DIRECTION = 3  # offsets beyond this many times the face's typical one are cut to it
_NO_PAPER_LOSSES = LossWeights(0, 0, 0)


class Ensemble(nn.Module):
    """Maps activations to the `field`, and to each member's `guesses` at its direction."""

    members: int
    size: int

    @nn.compact
    def __call__(self, features: Outputs, key: Array | None) -> Outputs:
        def known(name: str, fill: float, *shape: int) -> Array:
            return self.variable("batch_stats", name, jnp.full, shape, fill, jnp.float32).value

        fine, coarse = inputs(features)
        fine = fine - known("fine_centre", 0, *fine.shape[1:])
        fine = fine / known("fine_spread", 1, fine.shape[-1])
        coarse = coarse - known("coarse_centre", 0, coarse.shape[-1])
        coarse = coarse / known("coarse_spread", 1, coarse.shape[-1])
        mean, size = known("mean", 0, self.size, self.size, 2), (self.size, self.size)
        seen = resize_field(Convolutional(self.members, name="convolutional")(coarse, key), size)
        local = resize_field(Local(name="local")(fine), size)
        field = (mean + _SEEN_GAIN * seen.mean(axis=0) + _LOCAL_GAIN * local) * known("length", 1)
        return {"field": field, "guesses": mean + jnp.concatenate([seen, local[None]])}


class Convolutional(nn.Module):
    """Small residual networks side by side. Each cell predicts 2x2 points of the field."""

    members: int

    @nn.compact
    def __call__(self, x: Float[Array, "n h w c"], key: Array | None) -> Float[Array, "m n y x 2"]:
        count, height, width, channels = x.shape
        entry = self._kernel("entry", channels, _WIDTH)[:, None]
        if key is not None:
            kept = jax.random.bernoulli(key, _KEEP, (self.members, count, channels, 1))
            entry = jnp.where(kept, entry, 0) / _KEEP
        entry = jnp.broadcast_to(entry, (self.members, count, channels, _WIDTH))
        x = jnp.moveaxis(jnp.einsum("nhwc,mncd->nhwmd", x, entry), 3, 0)  # leaves x untransposed
        for reach in (1, 2):
            x += self._dense(f"reach{reach}", _neighbourhoods(Relu()(x), reach), _WIDTH)
        x = self._dense("exit", Relu()(x), 8, gain=0).reshape(*x.shape[:4], 2, 2, 2)
        return x.swapaxes(3, 4).reshape(self.members, count, 2 * height, 2 * width, 2)

    def _kernel(self, name: str, inputs: int, outputs: int, gain: float = 1) -> Array:
        start = nn.initializers.normal(gain * inputs**-0.5)
        return self.param(name, start, (self.members, inputs, outputs))

    def _dense(self, name: str, x: Array, outputs: int, gain: float = 1) -> Array:
        bias = self.param(f"{name}_bias", nn.initializers.zeros, (self.members, 1, outputs))
        rows = x.reshape(self.members, -1, x.shape[-1])
        y = rows @ self._kernel(name, x.shape[-1], outputs, gain) + bias
        return y.reshape(*x.shape[:-1], outputs)


class Local(nn.Module):
    """A linear map with its own weights in each cell, which moves the cell's four corners."""

    @nn.compact
    def __call__(self, x: Float[Array, "n h w c"]) -> Float[Array, "n h+1 w+1 2"]:
        x = x * jax.lax.rsqrt(jnp.mean(x**2, axis=-1, keepdims=True) + 1e-6)
        kernel = self.param("kernel", nn.initializers.zeros, (*x.shape[1:], 2, 2, 2))
        moves = jnp.einsum("nhwc,hwcijd->ijnhwd", x, kernel) * (2 / x.shape[-1])
        corners = [
            jnp.pad(moves[i, j], [(0, 0), (i, 1 - i), (j, 1 - j), (0, 0)])
            for i, j in itertools.product(range(2), repeat=2)
        ]
        return sum(corners[1:], corners[0])


def network(architecture: Architecture, dtype: DTypeLike = jnp.float32) -> Network:
    return Network(architecture, Ensemble(architecture.members, architecture.field_size), dtype)


def predict(model: Model, face: Float[Array, "y x 3"]) -> Float[Array, "h w 2"]:
    """The mean of the face's field and its mirror image's, at the artist's length."""
    both = jnp.stack([face, face[:, ::-1]])
    outputs: Any = network(model.architecture).apply(model.variables, both)
    plain, mirrored = outputs["field"]
    length = model.variables["batch_stats"]["head"]["length"]
    return with_length(plain + mirror_field(mirrored), length)


def loss(
    outputs: Outputs, batch: Pair, weights: LossWeights = _NO_PAPER_LOSSES
) -> dict[str, Array]:
    """The direction loss, plus any of the paper's that `weights` asks for."""
    losses = weighted_losses(outputs["field"], batch, weights=weights)
    direction = direction_loss(outputs["guesses"], jnp.asarray(batch.field))
    return losses | {"loss": losses["loss"] + direction}


def optimiser(learning_rate: float, steps: int) -> Any:
    """AdamW with a warm-up and cosine decay. The trunk, if it learns, does so slowly."""
    import optax  # inference does without it

    def adamw(factor: float, weight_decay: float) -> Any:
        rate = optax.warmup_cosine_decay_schedule(0, factor * learning_rate, steps // 20, steps)
        return optax.adamw(rate, weight_decay=weight_decay)

    def groups(params: dict[str, Any]) -> dict[str, Any]:
        return dict.fromkeys(params, "trunk") | {"head": {name: name for name in params["head"]}}

    parts = {"trunk": adamw(0.01, 0), "convolutional": adamw(1, 1), "local": adamw(7, 1)}
    return optax.partition(parts, groups)


def is_trained(model: Model) -> bool:
    """A new local member is all zeros."""
    return bool(np.any(model.params["head"]["local"]["kernel"]))


def calibrate(model: Model, faces: Iterable[Array], artist: Float[Array, "n h w 2"]) -> Model:
    """The model with the artist's mean direction and length, and a new head centred on `faces`."""
    measured = style_statistics(artist)
    if not is_trained(model):
        fine, coarse = zip(*(_inputs_of(model, batch) for batch in faces), strict=True)
        measured |= feature_statistics(jnp.concatenate(fine), jnp.concatenate(coarse))
    known = model.variables["batch_stats"]
    return model.with_variables(batch_stats=known | {"head": known["head"] | measured})


@jax.jit
def _inputs_of(model: Model, faces: Array) -> tuple[Array, Array]:
    features: Any = network(model.architecture).apply(model.variables, faces, method="features")
    return inputs(features)


def inputs(features: Outputs) -> tuple[Array, Array]:
    """Both stages' activations, on the second stage's grid."""
    first, second = (features[name].astype(jnp.float32) for name in ("layer1", "layer2"))
    count, height, width, _ = second.shape
    return first.reshape(count, height, 2, width, 2, -1).mean(axis=(2, 4)), second


@jax.jit
def feature_statistics(fine: Array, coarse: Array) -> dict[str, Array]:
    """What the head must know of the trunk's `inputs` for typical faces."""

    def spread(centred: Array) -> Array:
        power = jnp.mean(centred**2, axis=(0, 1, 2))
        return jnp.sqrt(power) + 0.1 * jnp.sqrt(power.mean()) + 1e-6

    fine_centre, coarse_centre = fine.mean(axis=0), coarse.mean(axis=(0, 1, 2))
    return {
        "fine_centre": fine_centre,
        "fine_spread": spread(fine - fine_centre),
        "coarse_centre": coarse_centre,
        "coarse_spread": spread(coarse - coarse_centre),
    }


@jax.jit
def style_statistics(artist: Float[Array, "n h w 2"]) -> dict[str, Array]:
    """What the head must know of an artist: the mean direction, and how far to go."""
    return {"mean": mean_field(_direction(artist)), "length": _GAIN * _length(artist).mean()}


def with_length(field: Float[Array, "*batch h w 2"], length: Array) -> Float[Array, "*batch h w 2"]:
    """The field scaled so that its offsets on the face have this mean length."""
    return field * (length / _length(field))[..., None, None, None]


def direction_loss(guesses: Float[Array, "m n h w 2"], artist: Float[Array, "n h w 2"]) -> Array:
    """The members' mean squared error on the artist's direction. The face counts most.

    Drift of whole regions counts little. It is much of an artist's field, but a photo says far
    less about it than about the reshaping of each feature, so members would only memorise it.
    """
    weights = jnp.full((*FACE_GRID, 2), _BACKGROUND_WEIGHT).at[FACE_BOX].set(1)
    weights = resize_field(weights, (artist.shape[1], artist.shape[2]))
    error = guesses - _direction(artist)
    return jnp.mean(weights * (error - _DRIFT_DISCOUNT * _drift(error)) ** 2)


def _drift(field: Float[Array, "*batch h w 2"]) -> Float[Array, "*batch h w 2"]:
    def blur(size: int) -> Array:
        places = jnp.linspace(0, 1 / _DRIFT_REACH, size)
        return jax.nn.softmax(-((places[:, None] - places) ** 2) / 2)

    return jnp.einsum("yh,xw,...hwc->...yxc", *map(blur, field.shape[-3:-1]), field)


def _direction(field: Array) -> Array:
    power = jnp.mean(face_box(field) ** 2, axis=(-3, -2, -1), keepdims=True)
    return jnp.clip(field * jax.lax.rsqrt(power + 1e-12), -_LONGEST_DIRECTION, _LONGEST_DIRECTION)


def _length(field: Array) -> Array:
    return jnp.mean(jnp.sqrt(jnp.sum(face_box(field) ** 2, axis=-1) + 1e-16), axis=(-2, -1))


def _neighbourhoods(x: Float[Array, "m n h w c"], reach: int) -> Float[Array, "m n h w 9*c"]:
    """A dilated 3x3 convolution's inputs. Products of these beat XLA's grouped convolutions."""
    height, width = x.shape[2:4]
    x = jnp.pad(x, [(0, 0), (0, 0), (reach, reach), (reach, reach), (0, 0)])
    starts = itertools.product((0, reach, 2 * reach), repeat=2)
    return jnp.concatenate([x[:, :, i : i + height, j : j + width] for i, j in starts], axis=-1)
