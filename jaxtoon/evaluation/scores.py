"""Scoring predicted fields against an artist's, and how they bear small changes to the photo."""

import io
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from jaxtyping import Array, Float, Int
from PIL import Image

from jaxtoon.console import progress
from jaxtoon.core import quality
from jaxtoon.core.fields import grid, mirror_field, resize_field
from jaxtoon.core.folds import count_folds
from jaxtoon.core.losses import paper_losses
from jaxtoon.core.pairs import Pair
from jaxtoon.core.warping import warp_image
from jaxtoon.io.dataset import Pairs
from jaxtoon.media.photos import Pixels
from jaxtoon.model.network import Model
from jaxtoon.model.predict import predict_field
from jaxtoon.pictures.plots import warped

Fields = Float[np.ndarray, "n h w 2"]
Scores = dict[str, float | None]
_STRENGTHS = (0.5, 1, 1.5, 2, 2.5, 3)
_MOVES = {  # of the face: along x and y in shares of the crop, and its zoom
    "3% left": (-0.03, 0, 1),
    "3% right": (0.03, 0, 1),
    "3% up": (0, -0.03, 1),
    "3% down": (0, 0.03, 1),
    "3% smaller": (0, 0, 0.97),
    "3% larger": (0, 0, 1.03),
}


def predict_all(model: Model, photos: Pixels) -> Fields:
    """Each aligned photo's field, one at a time, so that any number of them compiles once."""
    return np.stack([predict_field(model, photo / np.float32(255)) for photo in photos])


def score(fields: Fields, pairs: Pairs, folds: Int[np.ndarray, " n"]) -> Scores:
    """Every measure of the fields predicted for these pairs, as means over the faces.

    Specificity compares faces within a fold only, since the others were learnt from.
    """
    faces = zip(fields, pairs.photos, pairs.caricatures, pairs.fields, strict=True)
    each = [jax.device_get(_measure(*face)) for face in faces]
    scores = jax.device_get(_resemblance(fields, pairs.fields, folds))
    scores |= {name: np.mean([face[name] for face in each]) for name in each[0]}
    return {name: float(value) if np.isfinite(value) else None for name, value in scores.items()}


def stability(model: Model, photos: Pixels, fields: Fields) -> dict[str, Float[np.ndarray, " n"]]:
    """For each change to the photos, the cosine of each new field with that of the original.

    A face that moves is compared twice: "in the crop" with the original field where it was, and
    "on the face" with that field moved along, which is what shows in a whole picture.
    """
    mirrored = predict_all(model, photos[:, :, ::-1])
    cosines = {"mirrored": face_agreements(mirrored, np.asarray(mirror_field(fields)))}
    for name, retouch in progress(_RETOUCHES.items(), "Retouching", len(_RETOUCHES)):
        new = predict_all(model, np.stack([retouch(photo) for photo in photos]))
        cosines[name] = face_agreements(new, fields)
    for name, (x, y, zoom) in progress(_MOVES.items(), "Reframing", len(_MOVES)):
        move = np.asarray(grid(2, 2)) * (1 / zoom - 1) - (2 * x, 2 * y)
        new = predict_all(model, np.stack([warped(photo, move) for photo in photos]))
        cosines[f"{name}, in the crop"] = face_agreements(new, fields)
        cosines[f"{name}, on the face"] = face_agreements(new, np.asarray(warp_image(fields, move)))
    return cosines


def face_agreements(fields: Fields, others: Fields) -> Float[np.ndarray, " n"]:
    return np.asarray(jax.jit(quality.cosines)(fields, others))


@jax.jit
def _resemblance(fields: Array, artist: Array, folds: Array) -> dict[str, Array]:
    return {
        "agreement": quality.agreement(fields, artist),
        "specificity": quality.specificity(fields, artist, groups=folds),
        "magnitude": quality.magnitude(fields, artist),
    }


@jax.jit
def _measure(field: Array, photo: Array, caricature: Array, artist: Array) -> dict[str, Array]:
    field = resize_field(field, (artist.shape[0], artist.shape[1]))
    losses = paper_losses(field, Pair(photo, caricature, artist))
    folds = count_folds(field * np.reshape(_STRENGTHS, (-1, 1, 1, 1)))
    return {
        "folds": folds[_STRENGTHS.index(1)],
        "folds_to_strength_3": folds.max(),
        "image_l1": abs(warp_image(photo, field) - caricature).mean(),
        **{f"{name}_loss": loss for name, loss in losses._asdict().items()},
    }


def _compressed(photo: Pixels) -> Pixels:
    encoded = io.BytesIO()
    Image.fromarray(photo).save(encoded, "JPEG", quality=60)
    return np.asarray(Image.open(encoded))


def _grey(photo: Pixels) -> Pixels:
    return np.asarray(Image.fromarray(photo).convert("L").convert("RGB"))


def _exposed(photo: Pixels, stops: float) -> Pixels:
    """A stop doubles the light, which pixels store with a gamma of 2.2."""
    return np.asarray(np.rint(np.minimum(photo * 2 ** (stops / 2.2), 255)), np.uint8)


_RETOUCHES: dict[str, Callable[[Pixels], Pixels]] = {
    "JPEG quality 60": _compressed,
    "greyscale": _grey,
    "a stop darker": partial(_exposed, stops=-1),
    "a stop brighter": partial(_exposed, stops=1),
}
