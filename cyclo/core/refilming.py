"""Augmentation: a grey face as another camera, light, pose and expression might show it.

Places are in face heights from the middle of the face, x to the right and y down.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Float, UInt8

from cyclo.core.features import blurred

SURROUNDINGS = 2.5  # the side of a view that is refilmed, in face heights
# Spreads of what changes from one clip of a person to the next.
_TURN, _NOD = 0.13, 0.24  # radians
_WOBBLE, _SMILE, _JAW = 0.008, 0.022, 0.018  # face heights
_MOUTH_LEVEL, _NOSE_LEVEL = 0.26, 0.08

Places = Float[Array, "2 size size"]
Grey = Float[Array, "size size"]


def refilm(
    key: Array, view: UInt8[Array, "side side 2"], scene: Grey, places: Places, yaw: Array
) -> tuple[Grey, Array]:
    """The view at `places`, filmed anew, and its new yaw in degrees.

    A view's channels are its grey level, and 255 where it shows a plain backdrop. `scene` may
    take the backdrop's place.
    """
    keys, angle = jax.random.split(key, 6), jnp.radians(yaw)
    turn = _TURN * jax.random.normal(keys[0])
    moved = _cut_off(keys[1], _moved(keys[2], places, angle, turn))
    x, y = (moved / SURROUNDINGS + 0.5) * len(view) - 0.5
    grey = map_coordinates(view[..., 0].astype(jnp.float32), [y, x], 1, "nearest") / 255
    backdrop = map_coordinates(view[..., 1].astype(jnp.float32), [y, x], 0, "nearest") / 255
    grey = _covered(keys[3], _relit(keys[4], grey, places, angle), backdrop, scene, places, angle)
    return 255 * _exposed(keys[5], grey), yaw - jnp.degrees(turn)


def crop_places(size: int, span: float, miss: Float[Array, " 4"]) -> Places:
    """Where the pixels of a crop lie, when it takes the step `miss` to put it on the face.

    A step is an offset along the crop's own axes, a log scale and a roll.
    """
    right, down, growth, roll = miss
    x, y = jnp.meshgrid(*[span * ((jnp.arange(size, dtype=jnp.float32) + 0.5) / size - 0.5)] * 2)
    x, y, cos, sin = x - right, y - down, jnp.cos(roll), jnp.sin(roll)
    return jnp.stack([cos * x + sin * y, cos * y - sin * x]) / jnp.exp(growth)


def scenes_from(views: UInt8[Array, "n side side 2"], size: int) -> Float[Array, "n size size"]:
    """Clutter for each view: another's temple and what lies beside it, upside down."""
    end = views.shape[1] * 9 // 20
    corners = views[:, end - size : end, end - size : end, 0]
    return jnp.roll(corners[:, ::-1], 3, axis=0).astype(jnp.float32)


def smooth_noise(key: Array, shape: tuple[int, ...], *, knots: int) -> Array:
    """Noise of about unit spread, smooth along the last two axes."""
    coarse = jax.random.normal(key, (*shape[:-2], knots, knots))
    return jnp.asarray(jax.image.resize(coarse, shape, "cubic"))


def _bump(places: Places, x: Array, y: Array | float, width: float, height: float) -> Grey:
    """A Gaussian about (x, y), with these spreads."""
    return jnp.exp(-0.5 * (((places[0] - x) / width) ** 2 + ((places[1] - y) / height) ** 2))


def _depth(places: Places, yaw: Array) -> Grey:
    """How far a usual face stands out toward the camera: a dome, a nose, and the eyes' hollow."""
    ahead = jnp.sin(yaw)
    dome = _bump(places, 0.05 * ahead, 0.0, 0.3, 0.48)
    nose = _bump(places, 0.32 * ahead, _NOSE_LEVEL, 0.06, 0.09)
    return 0.4 * dome + 0.08 * nose - 0.03 * _bump(places, 0.2 * ahead, -0.1, 0.25, 0.05) - 0.28


def _moved(key: Array, places: Places, yaw: Array, turn: Array) -> Places:
    """Where each pixel comes from after a small turn, a nod and a smile."""
    draw_key, wobble_key = jax.random.split(key)
    nod, smile, jaw = jnp.array([_NOD, _SMILE, _JAW]) * jax.random.normal(draw_key, (3,))
    (x, y), depth, middle = places, _depth(places, yaw), 0.22 * jnp.sin(yaw)
    mouth, aside = _bump(places, middle, _MOUTH_LEVEL, 0.18, 0.12), (x - middle) / 0.15
    x = x + turn * depth + smile * mouth * aside
    y = y * (1 + 0.4 * nod**2) + nod * jnp.cos(yaw) * depth - 0.5 * smile * mouth * aside**2
    y = y + jaw * _bump(places, middle, 0.45, 0.25, 0.13)
    return jnp.stack([x, y]) + _WOBBLE * smooth_noise(wobble_key, places.shape, knots=5)


def _cut_off(key: Array, places: Places) -> Places:
    """Now and then the frame ends near the face, and its border repeats from there."""
    low, high = jax.random.uniform(key, (2, 2, 1, 1), minval=0.33, maxval=1.6)
    return jnp.clip(places, -low, high)


def _relit(key: Array, grey: Grey, places: Places, yaw: Array) -> Grey:
    """A lamp from any side with a soft shadow, and blotches of light and shade."""
    lamp_key, strength_key, blotch_key = jax.random.split(key, 3)
    down, right = jnp.gradient(_depth(places, yaw) * len(grey))
    lamp, strength = jax.random.normal(lamp_key, (2,)), jax.random.uniform(strength_key, (2,))
    shade = jnp.tanh(1.5 * lamp[0] * right + lamp[1] * down)
    blotches = smooth_noise(blotch_key, grey.shape, knots=4)
    return grey * jnp.exp(0.8 * strength[0] ** 2 * shade + 0.3 * strength[1] * blotches)


def _covered(
    key: Array, grey: Grey, backdrop: Grey, scene: Grey, places: Places, yaw: Array
) -> Grey:
    """Often another backdrop, or other hair; now and then a patch on the mouth, or anywhere."""
    swap, hair, contrast, level, mouth, patch, x, y, width, height = jax.random.uniform(key, (10,))
    ahead = jnp.sin(yaw)
    across = (places[0] + 0.2 * (x - 0.5)) / (0.46 + 0.1 * jnp.abs(ahead) + 0.3 * width)
    beyond = 8 * (jnp.hypot(across, (places[1] + 0.2 * (y - 0.5)) / (0.54 + 0.3 * height)) - 1)
    cover = (
        jnp.where(swap < 0.6, blurred(backdrop, 0.8), 0)
        + jnp.where(hair < 0.5, jnp.maximum(beyond + 0.5, 0), 0)
        + jnp.where(mouth < 0.2, 1.5 * _bump(places, 0.22 * ahead, _MOUTH_LEVEL, 0.12, 0.04), 0)
        + jnp.where(patch < 0.2, 2 * _bump(places, x - 0.5, y - 0.5, 0.08, 0.08), 0)
    )
    scene = jnp.clip(level + contrast * (scene / 255 - 0.5), 0, 1)
    return grey + jnp.minimum(cover, 1) * (scene - grey)


def _exposed(key: Array, grey: Grey) -> Grey:
    """A lens's blur, a tone curve, burnt highlights, dimness and a sensor's noise."""
    draw_key, noise_key = jax.random.split(key)
    blur, curve, burn, dim, noise = jax.random.uniform(draw_key, (5,))
    grey = blurred(grey, 0.3 + 1.0 * blur**3) ** jnp.exp(0.9 * (curve - 0.5))
    grey = jnp.minimum(grey / (grey.mean() + 1e-3) * (0.35 + 0.45 * burn**3), 1)
    grain = jax.random.uniform(noise_key, grey.shape, minval=-1)
    return jnp.clip((grey + 0.07 * noise**3 * grain) * (1 - 0.7 * dim**2), 0, 1)
