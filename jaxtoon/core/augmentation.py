"""Random changes to a training pair, after which its field still turns photo into caricature."""

from functools import partial
from typing import NamedTuple

import dm_pix
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtoon.core.fields import grid, mirror_field
from jaxtoon.core.pairs import Pair, float_pair
from jaxtoon.core.warping import warp_image


class Augmentation(NamedTuple):
    """The most that each property changes, either way. Half of all pairs are also mirrored."""

    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    hue: float = 0  # a share of the colour wheel
    turn: float = 0  # radians
    zoom: float = 0
    shift: float = 0  # the image spans 2


PAPER_AUGMENTATION = Augmentation(brightness=0.1, contrast=0.1, saturation=0.1, hue=0.05)


def augment(key: Array, pair: Pair, *, most: Augmentation = PAPER_AUGMENTATION) -> Pair:
    """A pair, or each of a batch in its own way, mirrored, moved and recoloured at random.

    Images are uint8 or floats in [0, 1], and come back as floats in [0, 1].
    """
    pair = float_pair(pair)
    batch = jnp.shape(pair.photo)[:-3]
    each = partial(_augment_one, most=most)
    for _ in batch:
        each = jax.vmap(each)
    return each(jax.random.split(key, batch) if batch else key, pair)


def _augment_one(key: Array, pair: Pair, most: Augmentation) -> Pair:
    flip_key, frame_key, colour_key = jax.random.split(key, 3)
    flipped = jax.random.bernoulli(flip_key)
    pair = jax.tree.map(lambda a, b: jnp.where(flipped, a, b), mirror_pair(pair), pair)
    if most.turn or most.zoom or most.shift:
        limits = jnp.array([most.turn, most.zoom, most.shift, most.shift], jnp.float32)
        turn, zoom, x, y = limits * jax.random.uniform(frame_key, (4,), minval=-1)
        pair = reframe_pair(pair, turn, 1 + zoom, jnp.stack([x, y]))
    return _jitter(colour_key, pair, most)


def mirror_pair(pair: Pair) -> Pair:
    return Pair(pair.photo[..., ::-1, :], pair.caricature[..., ::-1, :], mirror_field(pair.field))


def reframe_pair(pair: Pair, turn: Array, scale: Array, shift: Float[Array, " 2"]) -> Pair:
    """The pair seen through a frame that is turned, scaled and then shifted."""
    cos, sin = jnp.cos(turn), jnp.sin(turn)
    rotation, corners = jnp.array([[cos, sin], [-sin, cos]]), grid(2, 2)
    frame = scale * corners @ rotation + shift - corners
    photo, caricature, field = (warp_image(part, frame) for part in pair)
    return Pair(photo, caricature, field @ rotation.T / scale)


def _jitter(key: Array, pair: Pair, most: Augmentation) -> Pair:
    """PyTorch's colour jitter, in a fixed order, and the same for both images."""
    limits = jnp.array([most.brightness, most.contrast, most.saturation, most.hue], jnp.float32)
    brightness, contrast, saturation, hue = limits * jax.random.uniform(key, (4,), minval=-1)
    level = jnp.mean(_grey(_away(pair.photo, 0, brightness)))

    def recolour(image: Array) -> Array:
        image = _away(_away(image, 0, brightness), level, contrast)
        image = _away(image, _grey(image), saturation)
        with jax.numpy_dtype_promotion("standard"):  # dm_pix adds booleans to floats
            return jnp.asarray(dm_pix.adjust_hue(image, hue)) if most.hue else image

    return Pair(recolour(pair.photo), recolour(pair.caricature), pair.field)


def _away(image: Array, centre: Array | float, amount: Array) -> Array:
    return jnp.clip(image + amount * (image - centre), 0, 1)


def _grey(image: Array) -> Array:
    return 0.299 * image[..., :1] + 0.587 * image[..., 1:2] + 0.114 * image[..., 2:]
