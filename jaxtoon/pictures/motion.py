"""How a face moves from one frame to the next, and where a video is cut."""

import cmath
import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from jaxtoon.faces.crops import Crop, crop_to_picture, cut
from jaxtoon.media.photos import Pixels, resize

Motion = tuple[complex, complex]
"""A turn with a scale, then a shift: the point z = x + iy goes to `motion[0] * z + motion[1]`."""

STILL: Motion = (1, 0)
_VIEW = 128  # pixels, of the crop that is followed
_FACE = np.s_[46:102, 42:86]  # its part from brows to chin
_POINTS = np.mgrid[46:102:8, 44:86:8][::-1].reshape(2, -1).T.astype(np.float32)
_SAME_FACE = 0.7  # correlation
_NEW_SHOT = 24  # grey levels, of 255


def follow(before: Pixels, after: Pixels, crop: Crop) -> Motion | None:
    """The motion of the face in `crop`, by optical flow; None if it is not seen again."""
    old, new = (_grey_view(frame, crop) for frame in (before, after))
    landed, _, _ = cv2.calcOpticalFlowPyrLK(old, new, _POINTS, _POINTS.copy(), winSize=(15, 15))
    matrix, _ = cv2.estimateAffinePartial2D(_POINTS, landed, ransacReprojThreshold=2)
    if matrix is None:
        return None
    returned = cv2.warpAffine(new, matrix, old.shape, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    if _correlation(old[_FACE], returned[_FACE]) < _SAME_FACE:
        return None
    (turn, shift), (outward, corner) = map(_as_motion, (matrix, crop_to_picture(crop, _VIEW)))
    return turn, outward * shift + corner * (1 - turn)


def carried(crop: Crop, motion: Motion) -> Crop:
    turn, shift = motion
    centre = turn * complex(crop.x, crop.y) + shift
    return Crop(centre.real, centre.imag, crop.side * abs(turn), crop.roll + cmath.phase(turn))


def same_place(first: Crop, second: Crop) -> bool:
    """Whether two crops can be of one face."""
    near = math.dist(first[:2], second[:2]) < 0.35 * min(first.side, second.side)
    return near and 0.6 < first.side / second.side < 1 / 0.6


def is_cut(before: Pixels, after: Pixels) -> bool:
    """Whether the picture as a whole has changed."""
    step = max(1, min(after.shape[:2]) // 64)
    old, new = (resize(frame[::step, ::step], (12, 12)) for frame in (before, after))
    return before.shape != after.shape or float(np.mean(cv2.absdiff(old, new))) > _NEW_SHOT


def _grey_view(frame: Pixels, crop: Crop) -> Pixels:
    """The face's brightness and contrast are fixed, so that changing light is no motion."""
    grey = cut(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), crop, _VIEW)[..., 0]
    gain = 40 / (grey[_FACE].std() + 1)
    return cv2.addWeighted(grey, gain, grey, 0, 128 - gain * grey[_FACE].mean())


def _correlation(first: Pixels, second: Pixels) -> float:
    covariance = np.mean((first - first.mean()) * second)
    return float(covariance / (first.std() * second.std() + 1))


def _as_motion(matrix: NDArray[Any]) -> Motion:
    return complex(*matrix[:, 0]), complex(*matrix[:, 2])
