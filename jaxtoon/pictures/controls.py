"""Caricatures of aligned crops, with control over each part of the face."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxtoon.core.folds import unfold
from jaxtoon.core.parts import PARTS, PIECES, followed_by, head_field, resizing_field, spared
from jaxtoon.core.warping import warp_image
from jaxtoon.errors import InputError
from jaxtoon.io.mesh import shipped_mesh
from jaxtoon.model.network import Model
from jaxtoon.model.predict import predict_field

LEAST_FACTOR, GREATEST_FACTOR = 0.5, 2.0


class Caricature(NamedTuple):
    image: Float[Array, "*batch height width 3"]
    field: Float[Array, "*batch h w 2"]


jax.export.register_namedtuple_serialization(Caricature, serialized_name="jaxtoon.Caricature")


def caricature(
    model: Model,
    face: ArrayLike,
    strength: ArrayLike = 1.0,
    *,
    resize: Mapping[str, ArrayLike] | None = None,
    spare: Iterable[str] = (),
) -> Caricature:
    """Aligned face crops exaggerated at their own resolution, and the fields that did it.

    Args:
        model: From `load`.
        face: `(..., height, width, 3)` RGB floats in [0, 1].
        strength: Multiplies the model's field. It broadcasts against the leading axes.
        resize: A factor from 0.5 to 2 for any of eyes, nose, mouth, chin, forehead and head. It
            acts at any strength, 0 included, and may be traced.
        spare: Parts that the model must leave as they are. Under `jit` they are static.
    """
    field, factors, kept = predict_field(model, face), check_factors(resize), check_parts(spare)
    if factors or kept:
        applied = controlled(field, face, strength, factors, kept)
    else:
        applied = field * jnp.asarray(strength, jnp.float32)[..., None, None, None]
    return Caricature(warp_image(face, applied), applied)


def controlled(
    field: ArrayLike,
    face: ArrayLike,
    strength: ArrayLike,
    resize: Mapping[str, ArrayLike],
    spare: tuple[str, ...],
) -> Array:
    """Any fields for these faces, spared, at a strength, and resized. Leading axes broadcast."""
    needs_mesh = spare or PIECES.keys() & resize.keys()
    points = mesh_points(face) if needs_mesh else jnp.zeros((1, 2))
    result: Array = _controlled(field, points, strength, dict(resize), spare)
    return result


def mesh_points(face: ArrayLike) -> Float[Array, "*batch 468 2"]:
    """The mesh of aligned crops, in a field's units."""
    points: Array = _mesh_points(shipped_mesh()["network"], face)
    return points


def check_parts(parts: Iterable[str]) -> tuple[str, ...]:
    named = {parts} if isinstance(parts, str) else set(parts)
    _check_names("spare", named)
    return tuple(sorted(named))


def check_factors(resize: Mapping[str, ArrayLike] | None) -> dict[str, Any]:
    """A traced factor cannot be checked; the result is still free of folds."""
    if not isinstance(resize, Mapping | None):
        raise InputError(
            f'resize: must map parts to factors, as {{"nose": 1.3}} does, not {resize}'
        )
    factors = dict(resize or {})
    _check_names("resize", factors)
    for part, factor in factors.items():
        if not isinstance(factor, jax.core.Tracer) and not _is_factor(np.asarray(factor)):
            limits = f"{LEAST_FACTOR:g} to {GREATEST_FACTOR:g}"
            raise InputError(f"resize: {part} must have a factor from {limits}, not {factor}")
    return factors


def _is_factor(values: np.ndarray) -> bool:
    if values.dtype.kind not in "fiu":
        return False
    return bool(np.all((values >= LEAST_FACTOR) & (values <= GREATEST_FACTOR)))


def _check_names(option: str, parts: Collection[str]) -> None:
    for part in parts:
        if part not in PARTS:
            raise InputError(f"{option}: the parts are {', '.join(PARTS)}; not {part!r}")


@jax.jit
def _mesh_points(variables: dict[str, Any], faces: Array) -> Array:
    from jaxtoon.model.mesh import read_aligned  # loads Flax, which a plain warp does without

    def one(face: Array) -> Array:
        return read_aligned(variables, face.astype(jnp.float32)).points

    points: Array = jnp.vectorize(one, signature="(y,x,3)->(p,2)")(faces)
    return points


@partial(jax.jit, static_argnames="spare")
def _controlled(
    fields: Array, points: Array, strength: Array, resize: dict[str, Array], spare: tuple[str, ...]
) -> Array:
    def one(field: Array, points: Array, strength: Array, *values: Array) -> Array:
        factors, size = dict(zip(resize, values, strict=True)), len(field)
        field = (spared(field, points, spare) if spare else field) * strength.astype(jnp.float32)
        if PIECES.keys() & factors.keys():
            field = followed_by(resizing_field(points, factors, size), field)
        if "head" in factors:
            field = followed_by(field, head_field(factors["head"], size))
        return unfold(field) if factors else field

    signature = f"(h,w,2),(p,2),(){',()' * len(resize)}->(h,w,2)"
    result: Array = jnp.vectorize(one, signature=signature)(
        fields, points, strength, *resize.values()
    )
    return result
