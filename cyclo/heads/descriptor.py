"""The network that describes a face, so that two views of one person lie close together."""

import math
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.ndimage import map_coordinates
from jaxtyping import ArrayLike, Float, UInt8

from cyclo.core.features import face_maps, luma
from cyclo.core.refilming import crop_places

_LAYERS = ((48, 1), (96, 2), (96, 1), (192, 2))  # channels and stride
_PART = 48  # values
_OTHER_CROPS = ((0.05, 0.12), (0.05, -0.12), (-0.07, 0.0))  # log scale, and roll in radians
_POSES, _POSE_BLUR = (0.0, 20.0, 40.0, 60.0, 85.0), 12.0  # degrees


class Projection(NamedTuple):
    """The mean face at a few poses, and the directions from it in which people differ most."""

    means: Float[ArrayLike, "poses features"]
    directions: Float[ArrayLike, "features values"]


class Descriptor(NamedTuple):
    params: Any
    projection: Projection


class PartsNetwork(nn.Module):
    """A unit vector for each of 4 x 4 parts of a face. Each is trained to tell people apart."""

    @nn.compact
    def __call__(self, maps: Float[Array, "n 16 16 channels"]) -> Float[Array, "n 16 values"]:
        for index, (channels, stride) in enumerate(_LAYERS):
            mixed = nn.Conv(channels, (3, 3), stride, padding=1, use_bias=False)(maps)
            # Faces are aligned, so each place has a bias of its own.
            mixed += self.param(f"places_{index}", nn.initializers.zeros, (1, *mixed.shape[1:]))
            mixed = nn.relu(nn.LayerNorm()(mixed))
            maps = maps + mixed if maps.shape == mixed.shape else mixed
        cells = maps.reshape(len(maps), -1, maps.shape[-1])
        shape = (*cells.shape[1:], _PART)
        return unit(nn.Einsum(shape, "npc,pcv->npv")(cells))


def describe_faces(
    descriptor: Descriptor, faces: UInt8[Array, "n 64 64 3"], yaws: Float[Array, " n"]
) -> Float[Array, "n values"]:
    """A unit vector for each face. All but frontal ones must look to the right.

    It is the mean over a few crops, since the locator's is never quite the same twice.
    """
    means, directions = map(jnp.asarray, descriptor.projection)
    grey = luma(faces)
    crops = jnp.concatenate([grey, *(_recropped(grey, *crop) for crop in _OTHER_CROPS)])
    with jax.default_matmul_precision("highest"):
        features = face_features(descriptor.params, face_maps(crops))
        mean = features.reshape(-1, len(faces), features.shape[1]).mean(axis=0)
        return unit((mean - pose_shares(yaws) @ means) @ directions)


def _recropped(faces: Float[Array, "n side side"], growth: float, roll: float) -> Array:
    side = faces.shape[1]
    x, y = (crop_places(side, 1.0, jnp.array([0, 0, growth, roll])) + 0.5) * side - 0.5
    return jnp.asarray(jax.vmap(lambda face: map_coordinates(face, [y, x], 1, "nearest"))(faces))


def face_features(
    params: Any, maps: Float[Array, "n 16 16 channels"]
) -> Float[Array, "n features"]:
    """The parts side by side, each value of about unit spread."""
    return jnp.asarray(PartsNetwork().apply(params, maps)).reshape(len(maps), -1) * math.sqrt(_PART)


def pose_shares(yaws: Float[ArrayLike, " n"]) -> Float[Array, "n poses"]:
    return jax.nn.softmax(
        -0.5 * ((jnp.expand_dims(yaws, 1) - jnp.array([_POSES])) / _POSE_BLUR) ** 2
    )


def unit(vectors: Float[Array, "*batch values"]) -> Float[Array, "*batch values"]:
    return vectors / jnp.sqrt(jnp.sum(vectors**2, axis=-1, keepdims=True) + 1e-12)
