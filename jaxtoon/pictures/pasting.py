"""Carrying a crop's field back to the whole picture.

A field is first feathered: continued past the crop and faded to zero, so that it leaves no seam.
Faces are warped one after another, which composes their maps. Maps that do not fold compose to
one that does not, whereas their sum might.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from jaxtoon.faces.crops import CROP_SIZE, Crop, crop_to_picture
from jaxtoon.media.pixels import Pixels

Field = NDArray[np.float32]

_CELLS, _FADE_CELLS = 31, 5  # a field fades over 5 cells for every 31 that it has
FEATHERED_SPAN = (_CELLS + 2 * _FADE_CELLS) / _CELLS  # a feathered field's side, over its crop's
_HEAD_RADIUS = 0.3  # as a share of the crop's side
_REFINEMENT = 9  # OpenCV reads at 1/32 of a cell, so cells are split first
_BAND_PIXELS = 1 << 19  # that are warped at once, so that their offsets stay in the cache


class Warp(NamedTuple):
    """A feathered field, strength included, and the crop that it belongs to."""

    crop: Crop
    field: Field

    def weakened(self, share: float) -> "Warp":
        return Warp(self.crop, self.field * np.float32(share))


def feather(
    field: Field, crop: Crop, neighbours: Sequence[Crop] = (), *, own: Crop | None = None
) -> Field:
    """The field on a wider square, zero at its border and on the faces of `neighbours`.

    It stays whole on its `own` face, which is that of `crop` unless another is given.
    """
    multiple = min(math.ceil((max(field.shape[:2]) - 1) / _CELLS) or 1, _REFINEMENT)
    cells, fade = _CELLS * multiple, _FADE_CELLS * multiple
    if field.shape[:2] != (cells + 1, cells + 1):
        from jaxtoon.core.fields import resize_field

        field = np.asarray(resize_field(field, (cells + 1, cells + 1)))
    wide = np.pad(field, ((fade, fade), (fade, fade), (0, 0)), "linear_ramp") / FEATHERED_SPAN
    steps = np.linspace(-0.5, 0.5, len(wide)) * crop.side * FEATHERED_SPAN
    nodes = complex(crop.x, crop.y) + (steps + 1j * steps[:, None]) * np.exp(1j * crop.roll)

    def radii(head: Crop) -> NDArray[np.float64]:
        return np.asarray(abs(nodes - complex(head.x, head.y)) / (_HEAD_RADIUS * head.side))

    nearest = np.min([radii(other) for other in neighbours], axis=0, initial=np.inf)
    weight = np.clip(np.maximum(nearest - 0.8, 1.6 - radii(own or crop)), 0, 1)
    return np.asarray(wide * weight[..., None], np.float32)


def paste(
    pixels: Pixels,
    crop: Crop,
    feathered: Field,
    *,
    sharp: bool = True,
    chroma: Sequence[Pixels] = (),
) -> None:
    """Warp, in place, the part of the picture that a feathered field covers.

    `sharp` reads bicubically, which keeps detail as fine as one pixel at three times the cost.
    A video's `chroma`, at half the size of its luma, moves with it.
    """
    rows, columns = _reach(pixels, crop, feathered)
    region, method = pixels[rows, columns], cv2.INTER_CUBIC if sharp else cv2.INTER_LINEAR
    if not region.size:
        return
    read, half = _reader(region.copy(), method), (_halved(rows), _halved(columns))
    halves = [(plane[half], plane[half].copy()) for plane in chroma]
    step = 2 * math.ceil(_BAND_PIXELS / region.shape[1] / 2)
    for top in range(0, len(region), step):
        band = region[top : top + step]
        local = crop._replace(x=crop.x - columns.start, y=crop.y - rows.start - top)
        places = pixel_offsets(feathered, local, band.shape[:2], from_row=top)
        band[:] = read(places)
        if halves:
            places = (cv2.resize(places, None, fx=0.5, fy=0.5) - np.float32(0.5)) / 2
        for part, source in halves:
            part[_halved(slice(top, top + step))] = _sample(source, places)


def pixel_offsets(
    feathered: Field, crop: Crop, shape: Sequence[int], *, from_row: int | None = None
) -> Field:
    """Each pixel's backward offset in pixels, for a picture of this shape.

    For a band that starts `from_row` of a picture, each pixel's own place there is added.
    """
    # The field's corner nodes lie on the centres of the crop's corner pixels.
    half = crop.side * FEATHERED_SPAN * (CROP_SIZE - 1) / CROP_SIZE / 2
    refinement = _REFINEMENT if len(feathered) < 100 else 3
    cell, size = 2 * half / (len(feathered) - 1), len(feathered) * refinement
    to_picture = crop_to_picture(crop._replace(side=cell * len(feathered)), size)
    turned = feathered @ (to_picture[:, :2].T * half * refinement / cell)
    fine = cv2.resize(turned.astype(np.float32), (size, size))
    # Offsets are smooth, so they are read every few pixels and enlarged.
    step = max(1, round(cell / 4))
    to_lattice = (to_picture + np.array([0, 0, (step + 1) / 2])) / step
    lattice = cv2.warpAffine(fine, to_lattice, (shape[1] // step + 3, shape[0] // step + 3))
    if from_row is not None:
        y, x = np.indices(lattice.shape[:2], np.float32, sparse=True)
        lattice[..., 0] += x * step - (step + 1) / 2
        lattice[..., 1] += y * step - (step + 1) / 2 + from_row
    offsets = cv2.resize(lattice, None, fx=step, fy=step)
    return np.asarray(offsets[step : step + shape[0], step : step + shape[1]], np.float32)


def _reach(pixels: Pixels, crop: Crop, feathered: Field) -> tuple[slice, slice]:
    """The rows and columns that the field changes or reads, in whole pairs."""
    steps = np.linspace(-1, 1, len(feathered))
    read = (steps + feathered[..., 0]) + 1j * (steps[:, None] + feathered[..., 1])
    read *= np.exp(1j * crop.roll) * crop.side * FEATHERED_SPAN / 2

    def span(centre: float, extent: NDArray[np.float64], size: int) -> slice:
        ends = centre + extent.min() - 2, centre + extent.max() + 5
        return slice(*(min(max(0, 2 * int(end / 2)), size) for end in ends))

    return span(crop.y, read.imag, pixels.shape[0]), span(crop.x, read.real, pixels.shape[1])


def _halved(part: slice) -> slice:
    return slice(part.start // 2, part.stop // 2)


def _reader(region: Pixels, method: int) -> Callable[[Field], Pixels]:
    """Colours are weighted by alpha, so that those hidden under it do not bleed into view."""
    white = np.iinfo(region.dtype).max
    if region.shape[2] == 1 and method == cv2.INTER_CUBIC:  # three times as fast in floats
        floats = region.astype(np.float32)
        return lambda places: np.rint(_sample(floats, places, method)).clip(0, white)
    if region.shape[2] % 2 or region[..., -1].min(initial=white) == white:
        return lambda places: _sample(region, places, method)
    weight = region[..., -1:].astype(np.float32) + 1
    weighted = region[..., :-1] * weight

    def read(places: Field) -> Pixels:
        warped = _sample(region, places, method)
        colours = np.rint(_sample(weighted, places) / _sample(weight, places))
        warped[..., :-1] = np.where(warped[..., -1:] < white, colours, warped[..., :-1])
        return warped

    return read


def _sample(image: NDArray[Any], places: Field, method: int = cv2.INTER_LINEAR) -> NDArray[Any]:
    no_map: Any = None  # given an empty array in its place, OpenCV 5.1 reads garbage
    return np.atleast_3d(cv2.remap(image, places, no_map, method, None, cv2.BORDER_REFLECT))
