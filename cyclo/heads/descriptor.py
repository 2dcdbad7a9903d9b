"""The network that describes a face, so that two views of one person lie close together."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, UInt8

from cyclo.core.features import ORIENTATIONS, face_maps, luma

_LAYERS = ((48, 1), (96, 2), (96, 1), (192, 2))  # channels and stride
_PART = 48  # values
_POSES, _POSE_BLUR = (0.0, 20.0, 40.0, 60.0, 85.0), 12.0  # degrees


class Projection(NamedTuple):
    """The mean face at a few poses, and the directions from it in which people differ most."""

    means: Float[Array, "poses features"]
    directions: Float[Array, "features values"]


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
    """A unit vector for each face. All but frontal ones must look to the right."""
    (means, directions), maps = descriptor.projection, face_maps(luma(faces))
    with jax.default_matmul_precision("highest"):
        departures = face_features(descriptor.params, maps) - pose_shares(yaws) @ means
        return unit(departures @ directions)


def face_features(
    params: Any, maps: Float[Array, "n 16 16 channels"]
) -> Float[Array, "n features"]:
    """The network's parts, and the edges that it read them from."""
    parts, edges = jnp.asarray(PartsNetwork().apply(params, maps)), maps[..., :ORIENTATIONS]
    return jnp.hstack([parts.reshape(len(maps), -1) * _PART**0.5, edges.reshape(len(maps), -1)])


def pose_shares(yaws: Float[Array, " n"]) -> Float[Array, "n poses"]:
    return jax.nn.softmax(-0.5 * ((yaws[:, None] - jnp.array([_POSES])) / _POSE_BLUR) ** 2)


def unit(vectors: Float[Array, "*batch values"]) -> Float[Array, "*batch values"]:
    return vectors / jnp.sqrt(jnp.sum(vectors**2, axis=-1, keepdims=True) + 1e-12)
