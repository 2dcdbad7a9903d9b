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
from jaxtoon.core.batches import map_batches
from jaxtoon.core.fields import grid, mirror_field, resize_field
from jaxtoon.core.folds import count_folds
from jaxtoon.core.losses import paper_losses
from jaxtoon.core.pairs import Pair
from jaxtoon.core.warping import warp_image
from jaxtoon.media.pixels import Pixels
from jaxtoon.model.predict import Predictor, predict_crops
from jaxtoon.pictures.plots import warped
from jaxtoon.training.pairs import Pairs

Fields = Float[np.ndarray, "n _h _w 2"]

Scores = dict[str, float | None]
BATCH = 16
MEASURES = {  # each score's title and format
    "agreement": ("Agreement", "z.3f"),
    "specificity": ("Specificity", "z.3f"),
    "magnitude": ("Magnitude", ".2f"),
    "folds": ("Folded cells a face", ".2f"),
    "folds_to_strength_3": ("Folded cells a face, to strength 3", ".2f"),
    "image_l1": ("Image L1, 0 to 255", ".2f"),
    "reconstruction_loss": ("Reconstruction loss", ".4f"),
    "warp_loss": ("Warp loss", ".5f"),
    "smoothness_loss": ("Smoothness loss a face", ".0f"),
}
_STRENGTHS = (0.5, 1, 1.5, 2, 2.5, 3)
_MOVES = {  # of the face: along x and y in shares of the crop, and its zoom
    "3% left": (-0.03, 0, 1),
    "3% right": (0.03, 0, 1),
    "3% up": (0, -0.03, 1),
    "3% down": (0, 0.03, 1),
    "3% smaller": (0, 0, 0.97),
    "3% larger": (0, 0, 1.03),
}


def predict_all(model: Predictor, photos: Pixels) -> Fields:
    """Each aligned photo's field, predicted in batches."""
    return np.asarray(map_batches(partial(predict_crops, model), BATCH, photos))


def score(fields: Fields, pairs: Pairs, groups: Int[np.ndarray, " n"]) -> Scores:
    """Every measure of the fields predicted for these pairs, as means over the faces.

    Specificity compares faces within a group only, since the others were learnt from.
    """
    each = map_batches(_measure, BATCH, fields, *pairs[1:])
    scores = jax.device_get(_resemblance(fields, pairs.fields, groups))
    scores |= {name: values.mean() for name, values in each.items()}
    return {name: float(value) if np.isfinite(value) else None for name, value in scores.items()}


def stability(
    model: Predictor, photos: Pixels, fields: Fields
) -> dict[str, Float[np.ndarray, " n"]]:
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
def _resemblance(fields: Array, artist: Array, groups: Array) -> dict[str, Array]:
    return {
        "agreement": quality.agreement(fields, artist),
        "specificity": quality.specificity(fields, artist, groups=groups),
        "magnitude": quality.magnitude(fields, artist),
    }


@jax.jit
@jax.vmap
def _measure(field: Array, photo: Array, caricature: Array, artist: Array) -> dict[str, Array]:
    field = resize_field(field, (artist.shape[0], artist.shape[1]))
    losses = paper_losses(field, Pair(photo, caricature, artist))
    folds = count_folds(field * np.array(_STRENGTHS, np.float32).reshape(-1, 1, 1, 1))
    return {
        "folds": folds[_STRENGTHS.index(1)],
        "folds_to_strength_3": folds.max(),
        "image_l1": abs(warp_image(photo, field) - caricature.astype(np.float32)).mean(),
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
