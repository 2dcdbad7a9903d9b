"""A small network that says how a head sits in a window, and how far it is turned."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, UInt8

from cyclo.core.features import orientation_histograms
from cyclo.core.whitening import Whitening

WINDOW, FACE = 48, 64  # pixels, of what the network sees and of what strips are made from
CONTEXT = 1.5  # the window's side over the face's height
# Offset right and down in face heights, log scale, roll in radians, yaw in degrees, and a logit.
UNITS = (0.1, 0.1, 0.1, 0.15, 20.0, 1.0)
MIRRORED = (-1, 1, 1, -1, -1, 1)
WIDTHS = (192, 96, len(UNITS))

Layers = list[tuple[Array, Array]]


class HeadModel(NamedTuple):
    """The network's weights and biases, and the whitening of gradient strips."""

    layers: Layers
    whitening: Whitening


def window_features(windows: UInt8[Array, "n 48 48 3"]) -> Float[Array, "n features"]:
    histograms = orientation_histograms(windows, cells=12)
    return 4 * (jnp.sqrt(histograms) - 0.3).reshape(len(windows), -1)


def apply_layers(layers: Layers, features: Float[Array, "n features"]) -> Float[Array, "n 6"]:
    """The outputs, in `UNITS`."""
    for weights, bias in layers[:-1]:
        features = jax.nn.relu(features @ weights + bias)
    weights, bias = layers[-1]
    return features @ weights + bias


def locate_head(layers: Layers, window: UInt8[Array, "48 48 3"]) -> Float[Array, " 6"]:
    """Offset, log scale and roll that would level the head; its yaw; the chance that it is one."""
    plain, mirrored = apply_layers(layers, window_features(jnp.stack([window, window[:, ::-1]])))
    answer: Array = (plain + mirrored * jnp.array(MIRRORED)) / 2 * jnp.array(UNITS)
    return answer.at[5].set(jax.nn.sigmoid(answer[5]))
