"""How a caricature's crop differs from its photo's, and the field that makes the difference."""

from collections.abc import Iterator, Sequence

import cv2
import jax
import numpy as np
from jaxtyping import Float, UInt8

from jaxtoon.console import progress
from jaxtoon.core.batches import in_batches
from jaxtoon.core.pairs import as_floats
from jaxtoon.core.warping import warp_image
from jaxtoon.media.pixels import Pixels
from jaxtoon.model.fitting import fit_field

Crops = UInt8[np.ndarray, "2 y x 3"]  # the photo's, then the caricature's

_CPU_BATCH, _ACCELERATOR_BATCH = 5, 64
_BLUR = 1.5  # pixels; it hides what compression and resampling change
_LEAST_CHANGE = 0.1  # of the picture's own contrast
_CHANGED_SHARE = 0.001  # of the pixels


def fit_pairs(pairs: Sequence[Crops], *, size: int) -> Iterator[Float[np.ndarray, "size size 2"]]:
    """Each pair's field (equation 1), fitted in batches."""

    def fit(indices: np.ndarray) -> jax.Array:
        photos, caricatures = as_floats(np.stack([pairs[index] for index in indices], axis=1))
        fields: jax.Array = fit_field(photos, caricatures, size=size)
        return fields

    most = _CPU_BATCH if jax.default_backend() == "cpu" else _ACCELERATOR_BATCH
    fields = (field for batch in in_batches(fit, most, np.arange(len(pairs))) for field in batch)
    return iter(progress(fields, "Fitting fields", len(pairs)))


def image_distances(field: Float[np.ndarray, "h w 2"], crops: Crops) -> tuple[float, float]:
    """Mean L1 distance (0 to 255) from the photo to the caricature, before and after warping."""
    photo, caricature = crops.astype(np.float32)
    warped = np.asarray(warp_image(photo, field))
    return float(np.abs(photo - caricature).mean()), float(np.abs(warped - caricature).mean())


def differ(photo: Pixels, caricature: Pixels) -> bool:
    """Whether anything has moved. Saving again, resizing and a change of exposure do not count."""

    def shapes(picture: Pixels) -> np.ndarray:
        grey = cv2.cvtColor(np.ascontiguousarray(picture), cv2.COLOR_RGB2GRAY).astype(np.float32)
        smooth = cv2.GaussianBlur(grey, (0, 0), _BLUR)
        return np.asarray((smooth - smooth.mean()) / max(smooth.std(), 1))

    changed = np.abs(shapes(photo) - shapes(caricature)) > _LEAST_CHANGE
    return bool(changed.mean() > _CHANGED_SHARE)
