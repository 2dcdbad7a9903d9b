"""A head's cyclograph, as a mosaic of strips from one level sweep.

The head is taken for a cylinder. The picture's columns are longitudes on it, from the nose, and
its rows are heights. Each strip is then moved and bent to continue its neighbour. Lengths are in
face heights, and angles in radians.
"""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cyclo.capture.frames import full_frames
from cyclo.capture.settling import nudge
from cyclo.capture.sweeps import View, level_sweep
from cyclo.capture.turns import Posed
from cyclo.capture.unrolling import Unrolled
from jaxtoon.faces import Crop, cut
from jaxtoon.faces.mesh import find_mesh
from jaxtoon.media.pixels import Pixels

_RADIUS = 0.42
# A head is longer than it is wide: how far its near side's axis lies behind a crop's middle.
_SETBACK_YAWS, _SETBACKS = np.radians([-90, -45, 45, 90]), (-0.33, -0.13, 0.13, 0.33)
_TOP, _BOTTOM, _SQUARE = -0.66, 0.56, 2.0  # of the picture, and the side of what is cut for a view
_EYES, _MOUTH = -0.1, 0.245  # their heights
_FACING = math.radians(40)  # further round than this, a view is no longer stretched
_FRONT = math.radians(38)  # the longitude up to which one view gives both eyes, nose and mouth
_REACH, _WIDEST = math.radians(72), math.radians(108)  # beyond the last view, and from the nose
_FEATHER, _OVERLAP = math.radians(6), math.radians(18)  # on each side of a seam
_SIDE_YAWS = (45, 80)  # degrees, of the views that give the cheek and the ear
_FEWEST_DEGREES = 14  # between two views that both give a strip
# A face narrows to its crown and its chin, so at those heights the seams draw in, by these shares.
_SEAM_HEIGHTS, _SEAM_SHARES = (-0.7, -0.35, 0.2, 0.5), (0.6, 1.0, 1.0, 0.6)
_FEWEST_PIXELS, _MOST_PIXELS, _REGISTERED = 96, 1024, 96  # in a face height
_GLIMPSE = (24, 24)  # pixels, of a frame
_FADING, _MOST_BEND = math.radians(35), 0.05
_MOST_SHIFT = (0.16, 0.08)  # of a strip, sideways and up or down

Floats = NDArray[Any]  # float32 wherever OpenCV takes them


class _Strip(NamedTuple):
    """A view's square of pixels, and its pose; how to bend it, and what to multiply it by."""

    square: Pixels
    yaw: float
    pitch: float
    bend: Floats
    gain: Floats


def unroll_head(turn: Posed) -> Unrolled:
    """The face is as large as it was filmed, within limits."""
    views = level_sweep(turn.track)
    front = min(views, key=lambda view: abs(view.yaw))
    sides = [_outward(views, front, way) for way in (-1, 1)]
    strips, size = _cut_strips(turn, front, [*sides[0], *sides[1]])
    # As a head turns right, what faces the camera lies further and further to its left.
    left = max(-math.radians(views[-1].yaw) - _REACH, -_WIDEST)
    right = min(-math.radians(views[0].yaw) + _REACH, _WIDEST)
    columns = np.arange(left, right, 1 / (_RADIUS * size), dtype=np.float32)
    picture = _painted(strips[front.frame], columns, size)
    for way, side in zip((1, -1), sides, strict=True):
        inner = strips[front.frame]
        # A front view that is a little turned runs out sooner on its far side.
        seam = _FRONT - _OVERLAP - float(np.clip(way * inner.yaw, 0, _OVERLAP / 2))
        for strip in (strips[view.frame] for view in side):
            seam = max(seam + _OVERLAP, -way * (inner.yaw + strip.yaw) / 2)
            inner = _registered(strip, inner, way * seam)
            _lay(picture, inner, columns, size, way * seam)
    return Unrolled(np.asarray(np.rint(picture.clip(0, 255)), np.uint8), -np.degrees(columns))


def _outward(views: list[View], front: View, way: int) -> list[View]:
    """The views that give strips on one side of the front one."""
    kept = [front]
    for yaw in _SIDE_YAWS:
        if further := [view for view in views if way * (view.yaw - kept[-1].yaw) > _FEWEST_DEGREES]:
            kept.append(further[np.argmin([abs(view.yaw - way * yaw) for view in further])])
    return kept[1:]


def _cut_strips(turn: Posed, front: View, others: list[View]) -> tuple[dict[int, _Strip], int]:
    """Each view's strip by its frame, and the pixels in a face height."""
    views = {view.frame: view for view in (front, *others)}
    strips, glimpses, size = {}, {}, _FEWEST_PIXELS
    for frame, pixels, crop in full_frames(turn.clip, {i: view.crop for i, view in views.items()}):
        _, _, yaw, pitch = views[frame]
        if frame == front.frame:
            crop = _on_the_features(pixels, crop, math.radians(yaw), math.radians(pitch))
            size = int(np.clip(crop.side, _FEWEST_PIXELS, _MOST_PIXELS))
        glimpses[frame] = cv2.resize(pixels, _GLIMPSE, interpolation=cv2.INTER_AREA) + np.float32(1)
        still, even = np.zeros((1, 1, 2), np.float32), np.ones((1, 1, 3), np.float32)
        strips[frame] = _Strip(
            _square(pixels, crop), math.radians(yaw), math.radians(pitch), still, even
        )
    for frame, glimpse in glimpses.items():  # a change of exposure shows all over the frame
        gain = np.median(glimpses[front.frame] / glimpse, axis=(0, 1), keepdims=True)
        strips[frame] = strips[frame]._replace(gain=gain)
    return strips, size


def _on_the_features(pixels: Pixels, crop: Crop, yaw: float, pitch: float) -> Crop:
    """The crop that puts the mesh's eyes and mouth at their usual places, if it finds them."""
    if (mesh := find_mesh(pixels, nudge(crop, (0, 0.06, 0.05, 0)))) is None:
        return crop
    left, right, _, *corners = np.asarray(mesh.face.landmarks)
    eyes, mouth = (left + right) / 2, np.mean(corners, axis=0)
    x, y = (eyes + mouth) / 2
    level = Crop(x, y, math.dist(eyes, mouth) / (_MOUTH - _EYES) / math.cos(pitch), mesh.roll)
    level = level._replace(side=math.sqrt(level.side * crop.side))
    across, down = _seen_at(np.zeros(1), np.full(1, (_EYES + _MOUTH) / 2), yaw, pitch)
    return nudge(level, (-across[0], -down[0], 0, 0))


def _square(pixels: Pixels, crop: Crop) -> Pixels:
    """The head at its own size. What lies beyond the frame is filled smoothly, not in streaks."""
    wide = crop._replace(side=_SQUARE * crop.side)
    size = round(_SQUARE * min(crop.side, _MOST_PIXELS))
    inside = np.zeros((*pixels.shape[:2], 1), np.uint8)
    inside[4:-4, 4:-4] = 255
    square, shown = cut(pixels, wide, size), cut(inside, wide, size) > 127
    if shown.all():
        return square
    small = cv2.resize(
        np.dstack([square * shown, shown]).astype(np.float32), (32, 32), None, 0, 0, cv2.INTER_AREA
    )
    spread = cv2.GaussianBlur(small, (0, 0), 2) + 1e-3 * cv2.GaussianBlur(small, (0, 0), 8)
    filling = cv2.resize(spread[..., :3] / (spread[..., 3:] + 1e-9), (size, size))
    return np.where(shown, square, filling.astype(np.uint8))


def _seen_at(
    longitudes: Floats, heights: Floats, yaw: float, pitch: float
) -> tuple[Floats, Floats]:
    """Where points of the cylinder lie in a view, from the middle of its crop."""
    aside = longitudes + yaw
    facing = aside.clip(-_FACING, _FACING)
    across = _RADIUS * (np.sin(facing) + (aside - facing) * np.cos(facing))
    across -= np.interp(yaw, _SETBACK_YAWS, _SETBACKS)
    nod = pitch * math.cos(yaw)  # the rest of it is a roll, which the crop has undone
    return across, heights * math.cos(nod) + _RADIUS * (np.cos(facing) - 0.9) * math.sin(nod)


def _painted(strip: _Strip, columns: Floats, size: int) -> Floats:
    """These longitudes as one strip shows them, with `size` pixels in a face height."""
    longitudes, heights = np.meshgrid(columns, _heights(size))
    places = ((longitudes + _WIDEST) * _RADIUS * _REGISTERED, (heights - _TOP) * _REGISTERED)
    bend, gain = (
        cv2.remap(table, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for table in (strip.bend, strip.gain)
    )
    seen = _seen_at(longitudes + bend[..., 0] / _RADIUS, heights + bend[..., 1], *strip[1:3])
    side = min(len(strip.square), round(_SQUARE * size))
    square = cv2.resize(strip.square, (side, side), interpolation=cv2.INTER_AREA)
    x, y = ((place / _SQUARE + 0.5) * side - 0.5 for place in seen)
    pixels = cv2.remap(square, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(pixels * gain, np.float32)


def _heights(size: int) -> Floats:
    return np.arange(_TOP, _BOTTOM, 1 / size, dtype=np.float32)


def _past(seam: float, columns: Floats, size: int) -> Floats:
    """How far each pixel lies outward of a seam."""
    drawn_in = _FRONT * (1 - np.interp(_heights(size), _SEAM_HEIGHTS, _SEAM_SHARES))
    return np.asarray(np.sign(seam) * columns - abs(seam) + drawn_in[:, None], np.float32)


def _lay(picture: Floats, strip: _Strip, columns: Floats, size: int, seam: float) -> None:
    cover = np.clip(0.5 + _past(seam, columns, size) / (2 * _FEATHER), 0, 1)
    if (part := np.flatnonzero(cover.any(axis=0))).size:
        under = picture[:, part[0] : part[-1] + 1]
        under += cover[:, part, None] * (_painted(strip, columns[part], size) - under)


def _registered(strip: _Strip, inner: _Strip, seam: float) -> _Strip:
    """The strip, shifted, bent and shaded to agree with the inner one at the seam.

    All of that fades with the distance from the seam, so that errors do not add up.
    """
    columns = np.arange(-_WIDEST, _WIDEST, 1 / (_RADIUS * _REGISTERED), dtype=np.float32)
    past, wanted = _past(seam, columns, _REGISTERED), _painted(inner, columns, _REGISTERED)
    fading = np.exp(-((past.clip(0)[..., None] / _FADING) ** 2))

    def found(bend: Floats) -> Floats:
        return _painted(strip._replace(bend=bend), columns, _REGISTERED)

    def along_the_seam(values: Floats) -> Floats:
        weights = np.exp(-((past[..., None] / _FEATHER) ** 2))
        rows = (weights * values).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
        return np.asarray(cv2.GaussianBlur(rows, (1, 0), 0, sigmaY=_REGISTERED / 16), np.float32)

    near = np.abs(columns - seam) < _OVERLAP
    shift = _best_shift(_detail(found(strip.bend)), _detail(wanted), near).reshape(1, 1, 2)
    flow = cv2.DISOpticalFlow.create().calc(_detail(wanted), _detail(found(shift)), np.empty(0))
    bend = fading * (shift + along_the_seam(flow / _REGISTERED).clip(-_MOST_BEND, _MOST_BEND))
    shade = along_the_seam(np.log((wanted.clip(0) + 8) / (found(bend).clip(0) + 8)))
    return strip._replace(bend=bend, gain=strip.gain * np.exp(fading**3 * shade.clip(-0.3, 0.3)))


def _best_shift(found: Pixels, wanted: Pixels, near: NDArray[np.bool_]) -> Floats:
    """By correlation over the face's rows. Where that tells little, the least shift wins."""
    across, down = (round(most * _REGISTERED) for most in _MOST_SHIFT)
    rows, part = _face_rows(), np.flatnonzero(near)
    padded = np.pad(found, ((down, down), (across, across)), mode="edge")
    area = padded[rows[0] : rows[-1] + 1 + 2 * down, part[0] : part[-1] + 1 + 2 * across]
    likeness = cv2.matchTemplate(area, wanted[np.ix_(rows, part)], cv2.TM_CCOEFF_NORMED)
    y, x = np.mgrid[-down : down + 1, -across : across + 1]
    best = np.argmax(likeness - 0.2 * ((x / across) ** 2 + (y / down) ** 2))
    return np.array([x.flat[best], y.flat[best]], np.float32) / _REGISTERED


def _face_rows() -> NDArray[np.int64]:
    """From the hairline to the jaw."""
    return np.arange(round((-0.45 - _TOP) * _REGISTERED), round((0.4 - _TOP) * _REGISTERED))


def _detail(pixels: Floats) -> Pixels:
    """Local contrast, which exposure and shading leave alone."""
    grey = np.log(pixels.mean(axis=2).clip(0) + 16)
    band = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 5)
    return np.asarray(128 + 100 * np.tanh(6 * band), np.uint8)
