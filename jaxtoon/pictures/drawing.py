"""What the built-in styles share: each draws the whole picture, then each face at its own scale.

An artist gives four 8-bit layers: three of colour, and one that says how like a line each pixel
is. Layers are enlarged before that one becomes ink, so lines are crisp at any size. Nothing is
random or decided by a hard threshold, so video does not flicker.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from jaxtoon.core import meshes
from jaxtoon.faces import Crop, cut
from jaxtoon.faces.crops import crop_to_picture
from jaxtoon.media.pixels import Pixels, resize
from jaxtoon.pictures.outlines import Outline, Points

Plane = NDArray[np.float32]

# In pixels: the mean side of the whole picture's drawing, and the largest side of a face's.
_FINE, _QUICK = (720, 512), (480, 256)
_WIDTHS_AT = 640  # the mean side for which the widths of the whole picture's lines are given
_MOST_ENLARGED, _LONGEST_SIDE = 2.0, 16000  # OpenCV samples no picture of 32,767 pixels a side
_BOLD_RADIUS, _FINEST = 70, 0.6  # pixels at that side; below it lines get finer, to this share
_PATCH_RADII = 3.8  # a face's patch, in mean distances of its oval from its centre
_SMALLEST_PATCH, _PATCH_STEP = 96, 8  # pixels
_SMALL_FACE_ENLARGED = 1.4
_BAND_PIXELS = 1 << 20  # that are enlarged and inked at once
_SUBPIXEL_BITS = 4
_DARK = 40  # grey levels that are added to a divisor, since shadows are noisy
_NOSTRILS = (49, 129, 98, 97, 2, 326, 327, 358, 279, 4)  # mesh points


class Guide(NamedTuple):
    """Soft masks, 0 to 1, over a face's patch. `unit` is a hundredth of its side, in pixels.

    `skin` is the oval less the features, and `plain` is that less the oval's `edge`. `mouth` lies
    between the lips.
    """

    unit: float
    skin: Plane
    plain: Plane
    eyes: Plane
    brows: Plane
    nose: Plane
    lips: Plane
    mouth: Plane
    edge: Plane


class Artist(NamedTuple):
    """`scene` also gets a factor for its lines' width. `ink` is a table from the last layer to the
    share of the colour that stays, of 255.
    """

    scene: Callable[[Pixels, float], Pixels]
    face: Callable[[Pixels, Guide], Pixels]
    ink: Pixels


class _Patch(NamedTuple):
    crop: Crop
    layers: Pixels
    weight: Plane


def draw(artist: Artist, image: Pixels, faces: Sequence[Outline], *, quick: bool) -> Pixels:
    """An RGB picture in a style. Beside the result, memory does not grow with the picture.

    `quick` draws at a lower resolution, for video and previews.
    """
    height, width = image.shape[:2]
    mean_side = math.sqrt(height * width)
    side, largest = _QUICK if quick else _FINE
    scale = min(side / mean_side, _LONGEST_SIDE / max(height, width))
    shape = [math.ceil(length * min(scale, _MOST_ENLARGED)) for length in (height, width)]
    boldness = side / _WIDTHS_AT * _boldness(faces, _WIDTHS_AT / mean_side)
    scene = artist.scene(_shrunk(image, shape), boldness)
    patches = [_patch(artist, image, face, largest) for face in sorted(faces, key=_radius)]
    result, rows = np.empty_like(image), max(1, _BAND_PIXELS // width)
    for top in range(0, height, rows):
        band = result[top : top + rows]
        layers = _enlarged(scene, (height, width), top, len(band))
        for patch in patches:
            _lay(layers, patch._replace(crop=patch.crop._replace(y=patch.crop.y - top)))
        kept = cv2.cvtColor(cv2.LUT(cv2.extractChannel(layers, 3), artist.ink), cv2.COLOR_GRAY2RGB)
        cv2.multiply(cv2.cvtColor(layers, cv2.COLOR_RGBA2RGB, band), kept, band, scale=1 / 255)
    return result


def blur(plane: NDArray[Any], deviation: float) -> Plane:
    """A Gaussian blur in floats. A wide one is done at a lower resolution."""
    floats, step = np.asarray(plane, np.float32), int(deviation / 1.5)
    if step < 2 or min(plane.shape[:2]) < step:
        reach = 2 * math.ceil(2.5 * deviation) + 1
        return np.asarray(cv2.GaussianBlur(floats, (reach, reach), deviation), np.float32)
    height, width = plane.shape[:2]
    small = cv2.resize(floats, (width // step, height // step))
    return np.asarray(cv2.resize(blur(small, deviation / step), (width, height)), np.float32)


def valleys(grey: Pixels | Plane, width: float) -> Plane:
    """By what share each pixel is darker than its surroundings: a difference of Gaussians."""
    near = blur(grey, width)
    far = blur(near, 1.25 * width)
    return (far - near) / (far + np.float32(_DARK))


def along_edges(plane: Plane, grey: Pixels, reach: float) -> Plane:
    """Blurred along the edges of `grey` only, which joins specks into strokes."""
    small = cv2.pyrDown(grey)
    dx, dy = cv2.Sobel(small, cv2.CV_32F, 1, 0), cv2.Sobel(small, cv2.CV_32F, 0, 1)
    cosine, sine = blur(dy**2 - dx**2, 1.4), blur(-2 * dx * dy, 1.4)  # of twice the edges' angle
    dx, dy = (
        cv2.resize(way, grey.shape[::-1], interpolation=cv2.INTER_NEAREST)  # its sign may flip
        for way in cv2.polarToCart(np.full_like(cosine, reach), cv2.phase(cosine, sine) / 2)
    )
    y, x = np.indices((len(dy), dy.shape[1]), np.float32, sparse=True)
    ahead, behind = (
        cv2.remap(plane, step(x, dx), step(y, dy), cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        for step in (np.add, np.subtract)
    )
    return np.asarray(cv2.addWeighted(plane, 0.4, ahead + behind, 0.3, 0), np.float32)


def ramp(values: NDArray[np.floating], low: float, high: float) -> Plane:
    """0 at `low`, rising smoothly to 1 at `high`."""
    share = np.clip((values - low) / (high - low), 0, 1)
    return np.asarray(share * share * (3 - 2 * share), np.float32)


def mix(first: NDArray[Any], second: NDArray[Any], share: NDArray[Any]) -> Pixels:
    """`share` of the second picture, and the rest of the first."""
    return cv2.blendLinear(first, second, 1 - share, share)


def mean_over(plane: NDArray[Any], mask: Plane) -> float:
    return float((plane * mask).sum() / (mask.sum() + 1e-3))


def as_layer(plane: NDArray[Any]) -> Pixels:
    """Values from 0 to 1 as 8 bits."""
    return np.asarray(cv2.convertScaleAbs(np.maximum(plane, 0), alpha=255))


def _boldness(faces: Sequence[Outline], scale: float) -> float:
    """Small faces mean small people, whose clothes and hair need finer lines."""
    own = [np.clip(scale * _radius(face) / _BOLD_RADIUS, _FINEST, 1) for face in faces]
    presences = [face.presence for face in faces]
    return float(np.average([*own, 1], weights=[*presences, max(0, 1 - sum(presences))]))


def _radius(face: Outline) -> float:
    oval = face.part(meshes.OVAL)
    return float(abs(oval - oval.mean()).mean())


def _shrunk(image: Pixels, shape: Sequence[int]) -> Pixels:
    """Averaging is slow at odd ratios, and is needed only from a half down."""
    if 2 * shape[0] < len(image):
        return resize(image, tuple(shape))
    return cv2.resize(image, (shape[1], shape[0]))


def _enlarged(layers: Pixels, shape: tuple[int, int], top: int, rows: int) -> Pixels:
    """Some rows of the layers at the picture's `shape`."""
    if rows == shape[0]:
        return _shrunk(layers, shape)
    down, across = layers.shape[0] / shape[0], layers.shape[1] / shape[1]
    matrix = np.array([[across, 0, (across - 1) / 2], [0, down, (top + 0.5) * down - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(layers, matrix, (shape[1], rows), None, flags, cv2.BORDER_REPLICATE)


def _patch(artist: Artist, image: Pixels, face: Outline, largest: int) -> _Patch:
    oval = face.part(meshes.OVAL)
    centre = oval.mean()
    crop = Crop(centre.real, centre.imag, max(1.0, _PATCH_RADII * _radius(face)))
    wanted = np.clip(_SMALL_FACE_ENLARGED * crop.side, _SMALLEST_PATCH, largest)
    size = _PATCH_STEP * round(wanted / _PATCH_STEP)
    local = face.cut(crop, size)
    layers = artist.face(cut(image, crop, size), _guide(local, size))
    weight = _mask(size, [local.part(meshes.OVAL)], grown=11, soft=2.5) * np.float32(face.presence)
    if size > 1.5 * crop.side:  # else laying it would skip pixels
        layers, weight = (resize(each, (math.ceil(crop.side),) * 2) for each in (layers, weight))
    return _Patch(crop, layers, weight)


def _guide(face: Outline, size: int) -> Guide:
    def mask(*parts: Sequence[int], grown: float, soft: float) -> Plane:
        return _mask(size, [face.part(part) for part in parts], grown=grown, soft=soft)

    oval = mask(meshes.OVAL, grown=0, soft=1.6)
    eyes = mask(meshes.LEFT_EYE, meshes.RIGHT_EYE, grown=1.3, soft=0.7)
    brows = mask(meshes.LEFT_BROW, meshes.RIGHT_BROW, grown=1, soft=0.8)
    lips = mask(meshes.OUTER_LIPS, grown=0.4, soft=0.6)
    nose = mask(_NOSTRILS, grown=1.2, soft=0.9)
    mouth = mask(meshes.INNER_LIPS, grown=0.3, soft=0.4)
    skin = oval * (1 - eyes) * (1 - brows) * (1 - lips)
    edge = 4 * oval * (1 - oval)
    return Guide(size / 100, skin, skin * (1 - edge), eyes, brows, nose, lips, mouth, edge)


def _mask(size: int, outlines: list[Points], *, grown: float, soft: float) -> Plane:
    """The outlines filled, then `grown` and softened by hundredths of `size`."""
    canvas, unit = np.zeros((size, size), np.uint8), size / 100
    corners = [np.stack([points.real, points.imag], axis=1) for points in outlines]
    polygons = [np.rint(each * (1 << _SUBPIXEL_BITS)).astype(np.int32) for each in corners]
    cv2.fillPoly(canvas, polygons, 255, cv2.LINE_AA, _SUBPIXEL_BITS)
    thickness = max(1, round(2 * grown * unit))
    cv2.polylines(canvas, polygons, True, 255, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
    return blur(canvas, soft * unit) / np.float32(255)


def _lay(layers: Pixels, patch: _Patch) -> None:
    """Blend a face's layers into the picture's, in place."""
    x, y, side, _ = patch.crop
    left, top = (max(0, math.floor(centre - side / 2)) for centre in (x, y))
    right, bottom = (max(0, math.ceil(centre + side / 2)) for centre in (x, y))
    region = layers[top:bottom, left:right]
    if region.size:
        matrix = crop_to_picture(Crop(x - left, y - top, side), len(patch.layers))
        own, weight = (
            cv2.warpAffine(each, matrix, region.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
            for each in (patch.layers, patch.weight)
        )
        region[:] = mix(region, own, weight)
