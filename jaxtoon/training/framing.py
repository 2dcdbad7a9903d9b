"""Putting a caricature into its photo's frame, when it was cropped, padded or turned.

A field fitted across two frames would mostly undo the crop, and melt every face that it is put on.
Details that both pictures show tell how the frames lie.
"""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float
from PIL import Image

from jaxtoon.errors import InputError
from jaxtoon.media.pixels import Pixels

Points = Float[np.ndarray, "n 2"]  # x and y
Similarity = Float[np.ndarray, "2 3"]  # from the caricature's pixels to the photo's

_SEARCH_SIDE = 512  # pixels; details are found on pictures of this size at most
_CLOSE, _NEAR = 0.003, 0.03  # of the photo's side: a detail that kept its place, or roughly so
_CELLS = 16  # along the photo's side; support is counted in cells, so that no corner outvotes
_LEAST_CELLS = 8
_RICH_IN_DETAIL = 60  # details; two such pictures of one scene always have some in common
_CLEAR_MATCH = 0.75  # the most that the best match's distance may be of the next one's
_STILL_SHARE = 0.5  # of the best frame's support; so much unmoved proves that the frames are one
_RIGID_SHARE = 0.4  # of a rough frame's support; with less, the whole picture was reshaped
_LARGEST_DRIFT = 0.025  # of the photo's side; a rough frame nearer than this is the artist's work


class Framed(NamedTuple):
    """A caricature in its photo's frame. Where it is not `shown`, it holds the photo's pixels."""

    caricature: Pixels
    shown: Bool[np.ndarray, "height width"]
    moved: bool


def into_frame(photo: Pixels, caricature: Pixels) -> Framed:
    """The caricature at the photo's size and place. One that cannot be placed is refused."""
    height, width = photo.shape[:2]
    similarity = _find_frame(photo, caricature)
    if similarity is None:
        return Framed(resized(caricature, width, height), np.ones((height, width), bool), False)
    shrink = math.hypot(*similarity[0, :2])
    if shrink < 1:  # a warp alone would alias
        small = resized(caricature, *(max(1, round(s * shrink)) for s in caricature.shape[1::-1]))
        corners = np.array([[0.0, 0.0], [1, 0], [0, 1]])
        targets = _apply(similarity, _rescaled(corners, small, caricature))
        similarity = np.linalg.solve(np.c_[corners, np.ones(3)], targets).T
        caricature = small
    size = (width, height)
    placed = cv2.warpAffine(caricature, similarity, size, borderMode=cv2.BORDER_REPLICATE)
    shown = cv2.warpAffine(np.ones(caricature.shape[:2], np.uint8), similarity, size) > 0
    return Framed(np.where(shown[..., None], placed, photo), shown, True)


def resized(picture: Pixels, width: int, height: int) -> Pixels:
    return np.asarray(Image.fromarray(picture).resize((width, height), Image.Resampling.BILINEAR))


def _find_frame(photo: Pixels, caricature: Pixels) -> Similarity | None:
    """How the caricature lies on the photo, or None if both show the same frame."""
    (height, width), (its_height, its_width) = photo.shape[:2], caricature.shape[:2]
    same_shape = math.isclose(width / height, its_width / its_height, rel_tol=0.01)
    ours, theirs, details = _matches(photo, caricature)
    side = min(height, width)
    plain = _rescaled(theirs, caricature, photo)
    exact, exact_support = _consensus(ours, theirs, _CLOSE, side)
    rough, rough_support = _consensus(ours, theirs, _NEAR, side)
    if rough is None or rough_support < _LEAST_CELLS:
        if not same_shape:
            raise InputError(
                f"is {its_width}x{its_height} but its photo is {width}x{height}, and they cannot "
                "be aligned; a caricature must show the same frame as its photo"
            )
        if details >= _RICH_IN_DETAIL:
            raise InputError("shares no details with its photo; it must be that photo, reshaped")
        return None
    still = _support(ours[np.linalg.norm(plain - ours, axis=1) < _CLOSE * side], side)
    if same_shape and still >= _STILL_SHARE * exact_support:
        return None
    drift = np.median(np.linalg.norm(_apply(rough, theirs) - plain, axis=1)) / side
    if same_shape and drift < _LARGEST_DRIFT and exact_support < _RIGID_SHARE * rough_support:
        return None
    return exact if exact_support >= 2 * _LEAST_CELLS else rough


def _matches(photo: Pixels, caricature: Pixels) -> tuple[Points, Points, int]:
    """Where the same details lie in each picture, and how many the plainer picture has."""
    (ours, our_looks), (theirs, their_looks) = _details(photo), _details(caricature)
    details = min(len(ours), len(theirs))
    nearest = cv2.BFMatcher().knnMatch(our_looks, their_looks, k=2) if details >= 2 else ()
    clear = [best for best, other in nearest if best.distance < _CLEAR_MATCH * other.distance]
    return ours[[m.queryIdx for m in clear]], theirs[[m.trainIdx for m in clear]], details


def _details(picture: Pixels) -> tuple[Points, Any]:
    """SIFT's points, in the picture's own pixels, and their descriptors."""
    scale = min(1, _SEARCH_SIDE / math.sqrt(math.prod(picture.shape[:2])))
    small = resized(picture, *(max(1, round(side * scale)) for side in picture.shape[1::-1]))
    sift = cv2.SIFT.create(nfeatures=1500, contrastThreshold=0.01, enable_precise_upscale=True)
    points, looks = sift.detectAndCompute(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), None)
    return _rescaled(np.reshape([point.pt for point in points], (-1, 2)), small, picture), looks


def _consensus(
    ours: Points, theirs: Points, reach: float, side: int
) -> tuple[Similarity | None, int]:
    """The frame that brings the most details within `reach` of their place, and its support."""
    if len(ours) < _LEAST_CELLS:
        return None, 0
    similarity, agrees = cv2.estimateAffinePartial2D(
        theirs, ours, ransacReprojThreshold=reach * side
    )
    if similarity is None:
        return None, 0
    chosen = agrees.ravel() > 0
    distinct = len(np.unique(theirs[chosen].round(), axis=0))  # many may match one detail
    return similarity, min(distinct, _support(ours[chosen], side))


def _support(points: Points, side: int) -> int:
    return len(np.unique(points * _CELLS // side, axis=0))


def _rescaled(points: Points, old: np.ndarray, new: np.ndarray) -> Points:
    """The points' places when picture `old` is resized to the size of `new`."""
    return np.asarray((points + 0.5) * np.divide(new.shape[1::-1], old.shape[1::-1]) - 0.5)


def _apply(similarity: Similarity, points: Points) -> Points:
    return np.asarray(points @ similarity[:, :2].T + similarity[:, 2])
