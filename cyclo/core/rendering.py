"""Made-up heads on a turntable, for the demo and for tests."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, UInt8

_RADIUS, _HALF_HEIGHT = 0.56, 0.78  # of a picture that spans -1 to 1
_WALL = (0.89, 0.91, 0.93)
_SKINS = ((0.98, 0.82, 0.71), (0.45, 0.29, 0.2))
_HAIRS = ((0.09, 0.07, 0.07), (0.8, 0.52, 0.22))


def render_turn(key: Array, angles: Float[Array, " t"], *, size: int) -> UInt8[Array, "t s s 3"]:
    """The head that `key` picks, seen at each angle in degrees; positive looks to the right."""
    y, x = jnp.meshgrid(
        *[(jnp.arange(size, dtype=jnp.float32) + 0.5) * 2 / size - 1] * 2, indexing="ij"
    )
    level = y / _HALF_HEIGHT
    radius = _RADIUS * jnp.sqrt(jnp.maximum(1 - jnp.abs(level) ** 2.6, 1e-6)) * (1 - 0.1 * level)
    around = jnp.arcsin(jnp.clip(x / radius, -1, 1))
    light = (0.6 + 0.4 * jnp.cos(around) * radius / _RADIUS)[..., None]
    inside = jnp.where(jnp.abs(level) < 1, jnp.clip((radius - jnp.abs(x)) * size / 2, 0, 1), 0)

    def view(angle: Array) -> Array:
        longitude = (around - jnp.radians(angle) + jnp.pi) % (2 * jnp.pi) - jnp.pi
        return _paint(jnp.array(_WALL), inside, _surface(key, longitude, level) * light)

    return jnp.round(255 * jnp.clip(jax.vmap(view)(angles), 0, 1)).astype(jnp.uint8)


def _surface(key: Array, longitude: Array, level: Array) -> Array:
    """Skin, features and hair, by longitude from the nose and level from crown (-1) to chin (1)."""
    tone, dye, apart, brow, nose, lips, fringe, sweep, beard, locks = jax.random.uniform(key, (10,))
    skin = _paint(jnp.array(_SKINS[0]), tone, _SKINS[1])
    strands = jnp.sin((24 + 12 * locks) * longitude + 3 * jnp.sin(4 * level + 3 * longitude))
    hair = _paint(jnp.array(_HAIRS[0]), dye, _HAIRS[1]) * (1 + 0.22 * strands[..., None])
    side, eye, mouth = jnp.abs(longitude), 0.38 + 0.1 * apart, 0.5 + 0.08 * nose

    def oval(x: ArrayLike, y: ArrayLike, width: ArrayLike, height: ArrayLike) -> Array:
        return jax.nn.sigmoid(12 * (1 - jnp.hypot((side - x) / width, (level - y) / height)))

    hairline = -0.45 - 0.2 * fringe + 0.35 * (sweep - 0.5) * jnp.sin(longitude)
    hairline += 1.1 * jax.nn.sigmoid(4 * (side - 1.7 + 0.3 * locks)) + 0.02 * strands
    layers = [
        (jnp.where(beard > 0.65, oval(0, 0.85, 1.1, 0.42), 0), hair),
        (oval(0.72, 0.22, 0.26, 0.14) * 0.15, (0.85, 0.3, 0.3)),
        (oval(eye, -0.08, 0.21, 0.08), skin * 0.72),
        (oval(eye, -0.07, 0.17, 0.055), (0.97, 0.96, 0.94)),
        (oval(eye, -0.07, 0.08, 0.058), (0.16, 0.15 + 0.2 * lips, 0.1 + 0.4 * brow)),
        (oval(eye, -0.07, 0.038, 0.027), (0.02, 0.02, 0.02)),
        (oval(eye, -0.22 - 0.05 * brow + (side - eye) ** 2, 0.24, 0.025 + 0.02 * beard), hair),
        (oval(0, mouth - 0.26, 0.16 + 0.06 * lips, 0.06), skin * 0.8),
        (oval(0, mouth - 0.4, 0.08, 0.18), skin * 1.06),
        (oval(0.1, mouth - 0.25, 0.045, 0.018), skin * 0.4),
        (oval(0, mouth - 0.3 * side**2, 0.3 + 0.14 * lips, 0.06), (0.68, 0.3, 0.3)),
        (oval(0, mouth - 0.3 * side**2, 0.32 + 0.14 * lips, 0.012), (0.3, 0.1, 0.1)),
        (jax.nn.sigmoid(60 * (hairline - level)), hair),
        (oval(1.55, 0.06, 0.15, 0.17), skin * 0.92),
        (oval(1.54, 0.06, 0.07, 0.1), skin * 0.68),
    ]
    colours = skin
    for cover, colour in layers:
        colours = _paint(colours, cover, colour)
    return colours


def _paint(under: Array, cover: Array, colour: object) -> Array:
    return under + cover[..., None] * (jnp.asarray(colour) - under)
