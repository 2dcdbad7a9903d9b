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
FARTHEST, NEAREST = -0.3, 0.35  # face heights toward the camera, from the middle of the face
# Spreads of what changes from one clip of a person to the next.
_TURN, _NOD, _NEARNESS = 0.16, 0.34, 0.2  # radians, and growth for each face height of depth
_WOBBLE, _SMILE, _JAW, _SQUINT = 0.009, 0.022, 0.018, 0.25  # face heights, and a share
_MOUTH_LEVEL, _EYE_LEVEL = 0.26, -0.1
_SHADOWS = (2, 4, 7)  # pixels toward a lamp, at which something may cast one

Places = Float[Array, "2 size size"]
Grey = Float[Array, "size size"]


def refilm(
    key: Array, view: UInt8[Array, "side side 3"], scene: Grey, places: Places, yaw: Array
) -> tuple[Grey, Array]:
    """The view at `places`, filmed anew, and its new yaw in degrees.

    A view's channels are its grey level, 255 where it shows a plain backdrop, and its relief from
    `FARTHEST` to `NEAREST`. `scene` may take the backdrop's place.
    """
    keys, angle = jax.random.split(key, 7), jnp.radians(yaw)
    turn = _TURN * jax.random.normal(keys[0])
    relief = FARTHEST + (NEAREST - FARTHEST) / 255 * view[..., 2].astype(jnp.float32)
    moved = _moved(keys[2], places, relief, angle, turn)
    seen = _cut_off(keys[1], moved)
    grey = _with_glasses(keys[6], _at(view[..., 0], seen) / 255, moved, angle)
    backdrop = _at(view[..., 1], seen, order=0) / 255
    grey = _relit(keys[4], grey, _at(relief, seen))
    grey = _covered(keys[3], grey, backdrop, scene, places, angle)
    return 255 * _exposed(keys[5], grey), yaw - jnp.degrees(turn)


def crop_places(size: int, span: float, miss: Float[Array, " 4"]) -> Places:
    """Where the pixels of a crop lie, when it takes the step `miss` to put it on the face.

    A step is an offset along the crop's own axes, a log scale and a roll.
    """
    right, down, growth, roll = miss
    x, y = jnp.meshgrid(*[span * ((jnp.arange(size, dtype=jnp.float32) + 0.5) / size - 0.5)] * 2)
    x, y, cos, sin = x - right, y - down, jnp.cos(roll), jnp.sin(roll)
    return jnp.stack([cos * x + sin * y, cos * y - sin * x]) / jnp.exp(growth)


def scenes_from(views: UInt8[Array, "n side side 3"], size: int) -> Float[Array, "n size size"]:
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


def _at(channel: Array, places: Places, order: int = 1) -> Grey:
    x, y = (places / SURROUNDINGS + 0.5) * len(channel) - 0.5
    return jnp.asarray(map_coordinates(channel.astype(jnp.float32), [y, x], order, "nearest"))


def _moved(key: Array, places: Places, relief: Array, yaw: Array, turn: Array) -> Places:
    """Where each pixel comes from after a turn, a nod, a step nearer, a smile and a squint."""
    draw_key, wobble_key = jax.random.split(key)
    spreads = jnp.array([_NOD, _NEARNESS, _SMILE, _JAW, _SQUINT])
    nod, nearness, smile, jaw, squint = spreads * jax.random.normal(draw_key, (5,))
    angles = jnp.array([turn, nod * jnp.cos(yaw)])[:, None, None]
    way, places = angles - nearness * places, places * (1 + 0.4 * angles**2)
    rough = places + way * _at(relief, places, order=0)
    (x, y), middle = places + way * _at(relief, rough), 0.22 * jnp.sin(yaw)
    mouth, aside = _bump(places, middle, _MOUTH_LEVEL, 0.18, 0.12), (x - middle) / 0.15
    x = x + smile * mouth * aside
    y = y - 0.5 * smile * mouth * aside**2
    y = y + jaw * _bump(places, middle, 0.45, 0.25, 0.13)
    y = y + squint * (y - _EYE_LEVEL) * _bump(places, middle, _EYE_LEVEL, 0.3, 0.07)
    return jnp.stack([x, y]) + _WOBBLE * smooth_noise(wobble_key, places.shape, knots=5)


def _cut_off(key: Array, places: Places) -> Places:
    """Now and then the frame ends near the face, and its border repeats from there."""
    low, high = jax.random.uniform(key, (2, 2, 1, 1), minval=0.33, maxval=1.6)
    return jnp.clip(places, -low, high)


def _with_glasses(key: Array, grey: Grey, places: Places, yaw: Array) -> Grey:
    """Now and then two rims, a bridge and an arm toward the ear, dark or bright."""
    worn, level, width, height, thickness, shade, tint, slope = jax.random.uniform(key, (8,))
    ahead, facing = jnp.sin(yaw), jnp.cos(yaw)
    x, y = places[0] - 0.27 * ahead, places[1] - _EYE_LEVEL - 0.06 * (level - 0.3)
    apart, across, down = 0.17 * facing, (0.11 + 0.04 * width) * facing + 0.015, 0.06 + height / 20
    off_rim = jnp.cbrt(jnp.abs((jnp.abs(x) - apart) / across) ** 3 + jnp.abs(y / down) ** 3) - 1
    by_arm = (off_rim > 0) & (x < apart) & (x > -0.33 * facing - 0.55 * jnp.abs(ahead))
    off_arm = y + down / 2 + 0.3 * (slope - 0.3) * jnp.minimum(x + apart, 0)
    off_frame = jnp.minimum(jnp.abs(off_rim) * down, jnp.where(by_arm, jnp.abs(off_arm), 1))
    frame = jnp.exp(-((off_frame / (0.006 + 0.014 * thickness)) ** 2))
    glazed = grey * jnp.where(off_rim < 0, 1.15 - 0.4 * tint, 1)
    return jnp.where(worn < 0.2, glazed + frame * (0.7 * shade**3 - glazed), grey)


def _relit(key: Array, grey: Grey, depth: Grey) -> Grey:
    """A lamp, most often from above, that shades and casts shadows; and blotches of light."""
    lamp_key, strength_key, blotch_key = jax.random.split(key, 3)
    lamp = 0.9 * jax.random.normal(lamp_key, (2,)) + jnp.array([0, -0.7])
    share, patchiness, gloss = jax.random.uniform(strength_key, (3,))
    down, right = jnp.gradient(depth * len(grey))
    lengths = jnp.sqrt((1 + right**2 + down**2) * (1 + lamp @ lamp))
    facing = (1 - lamp[0] * right - lamp[1] * down) / lengths
    light = jnp.maximum(facing, 0) * _unshadowed(depth, lamp)
    light = light / (light.mean() + 0.05) + gloss**3 * light**12
    blotches = smooth_noise(blotch_key, grey.shape, knots=4)
    lit: Grey = grey * (1 + 0.95 * share * (light - 1)) ** 0.7
    return lit * jnp.exp(0.2 * patchiness * blotches)


def _unshadowed(depth: Grey, lamp: Float[Array, " 2"]) -> Grey:
    """1 where nothing stands between the surface and a lamp at (x, y, 1), and 0 in full shadow."""
    size, slant = len(depth), jnp.linalg.norm(lamp) + 1e-3
    padded, above = jnp.pad(depth, max(_SHADOWS), "edge"), jnp.zeros_like(depth)
    for reach in _SHADOWS:
        x, y = max(_SHADOWS) + jnp.round(reach * lamp / slant).astype(int)
        there = jax.lax.dynamic_slice(padded, (y, x), depth.shape)
        above = jnp.maximum(above, there - depth - reach / size / slant)
    return jnp.exp(-50 * above)


def _covered(
    key: Array, grey: Grey, backdrop: Grey, scene: Grey, places: Places, yaw: Array
) -> Grey:
    """Often another backdrop, or other hair; now and then a patch on the mouth, or anywhere."""
    swap, hair, contrast, level, mouth, patch, x, y, width, height = jax.random.uniform(key, (10,))
    ahead = jnp.sin(yaw)
    across = (places[0] + 0.2 * (x - 0.5)) / (0.46 + 0.1 * jnp.abs(ahead) + 0.3 * width)
    beyond = 8 * (jnp.hypot(across, (places[1] + 0.2 * (y - 0.5)) / (0.54 + 0.3 * height)) - 1)
    cover = (
        jnp.where(swap < 0.75, blurred(backdrop, 0.8), 0)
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
    grey = jnp.minimum(grey / (grey.mean() + 1e-3) * (0.35 + 0.7 * burn**4), 1)
    grain = jax.random.uniform(noise_key, grey.shape, minval=-1)
    return jnp.clip((grey + 0.07 * noise**3 * grain) * (1 - 0.7 * dim**2), 0, 1)
