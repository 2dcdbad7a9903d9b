"""Refusing clips that would put a wrong or useless entry in a gallery."""

import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from cyclo.capture.settling import nudge
from cyclo.capture.tracking import Track
from cyclo.capture.turns import Filmed, Posed, share_shown, spaced_frames, track_head
from cyclo.io.heads import SHIPPED, load_heads
from cyclo.methods.features import in_chunks
from jaxtoon.errors import FileError
from jaxtoon.faces import Detector

_FEWEST_PIXELS = 36  # of a face's height
_DARKEST = 45  # the level of a face's highlights, which depends little on its skin
_FACE_SPAN, _FACE_DROP = 0.7, 0.1  # face heights: a square from brow to chin, below a crop's middle
_LEAST_SHOWN = 0.85  # of that square
_SAMPLES = 24  # frames taken evenly through a clip, beside those that strips are made from
_SAME_POSE = 20  # degrees
_FEWEST_VIEWS = 3  # of a second person
_NEIGHBOURS = 3  # views so near in time are one pass of the head, whatever their yaws
_ABSENCE = 5  # frames without the head


class _Proof(NamedTuple):
    """Two stretches show two people if they are less alike than `cosine` over these degrees."""

    cosine: float
    degrees: float
    mirrored: bool


_AWAY = _Proof(0.32, 0, mirrored=True)
_SAME_SIDE = _Proof(0.25, 50, mirrored=False)
_OTHER_SIDE = _Proof(0.16, 40, mirrored=True)  # a head's two sides differ by their light


def vet_turn(turn: Posed) -> None:
    """For a turn that the network's own locator followed."""
    _check_quality(turn)
    _check_one_person(turn.clip, turn.track)


def vet_by_clip(detector: Detector, turn: Posed | Filmed) -> None:
    """For any other turn of a head. The network needs its own crops, so it is followed anew."""
    _check_one_person(turn.clip, track_head(detector, load_heads(SHIPPED["network"]), turn.clip))


def _check_quality(turn: Posed) -> None:
    """Refuse a face that is too small, dark or cut off to be told from others later."""
    seen = [turn.track[index] for index in spaced_frames(turn.track)]
    if (side := np.median([sighting.crop.side for sighting in seen])) < _FEWEST_PIXELS:
        cause = (
            f"the face is too small to enrol ({side:.0f} pixels as tracked); film it from closer"
        )
        raise FileError(turn.clip, cause)
    rim = turn.volume.shape[1] // 4
    middles = turn.volume[:, rim:-rim, rim:-rim].max(axis=-1)
    if np.median(np.quantile(middles, 0.98, axis=(1, 2))) < _DARKEST:
        raise FileError(turn.clip, "the face is too dark to enrol; film it in more light")
    lowered = (each._replace(crop=nudge(each.crop, (0, _FACE_DROP, 0, 0))) for each in seen)
    if np.median([share_shown(sighting, _FACE_SPAN) for sighting in lowered]) < _LEAST_SHOWN:
        cause = "the face is too cut off to enrol; film the whole head, from further back"
        raise FileError(turn.clip, cause)


def _check_one_person(clip: Path, track: Track) -> None:
    """Refuse a track in which one person takes another's place."""
    followed = np.array(list(track))
    even = followed[np.linspace(0, len(followed) - 1, _SAMPLES).astype(int)]
    frames = np.union1d(even, spaced_frames(track))
    yaws = np.array([track[frame].yaw for frame in frames])
    faces = np.array([track[frame].face for frame in frames])
    vectors = _either_way(faces, yaws)
    lost = np.diff(frames) - np.diff(np.searchsorted(followed, frames))
    if shows_two_people(vectors, yaws, lost >= _ABSENCE):
        raise FileError(clip, "shows more than one person in turn; cut it down to one of them")


def _either_way(faces: np.ndarray, yaws: np.ndarray) -> Float[np.ndarray, "t values"]:
    """A unit vector for each face as it looks to the right, and for a frontal one, both ways."""
    describe = load_heads(SHIPPED["network"]).describe
    both = [in_chunks(describe, faces[:, :, ::way], way * yaws) for way in (1, -1)]
    vectors = both[0] * (yaws > -_SAME_POSE)[:, None] + both[1] * (yaws < _SAME_POSE)[:, None]
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def shows_two_people(
    vectors: Float[np.ndarray, "t values"],
    yaws: Float[np.ndarray, " t"],
    absent: Bool[np.ndarray, " t-1"],
) -> bool:
    """Whether a stretch of views is unlike the rest at the same poses, and set off by breaks.

    One person's nod may look like somebody else too, but there each view leads to the next. Less
    proof is needed where the head was `absent` from the picture between two views.
    """
    cosines, count = vectors @ vectors.T, len(yaws)
    joins = [float(cosines[max(0, i - 2) : i, i : i + 2].max()) for i in range(1, count)]
    breaks = {0: (-1.0, False), count: (-1.0, False)}
    breaks |= {
        i + 1: (join, bool(absent[i])) for i, join in enumerate(joins) if join < _AWAY.cosine
    }
    for start, end in itertools.combinations(sorted(breaks), 2):
        joined, went_away = map(max, zip(breaks[start], breaks[end], strict=True))
        inside = (start <= np.arange(count)) & (np.arange(count) < end)
        proofs = (_AWAY,) if went_away else (_SAME_SIDE, _OTHER_SIDE)
        if any(max(joined, _likeness(vectors, yaws, inside, p)) < p.cosine for p in proofs):
            return True
    return False


def _likeness(vectors: np.ndarray, yaws: np.ndarray, inside: np.ndarray, proof: _Proof) -> float:
    """The cosine of the mean views inside and outside, at the poses that both have; 1 if few."""
    poses = np.abs(yaws) if proof.mirrored else yaws
    paired = (np.abs(poses[:, None] - poses) < _SAME_POSE) & (inside[:, None] != inside)
    order = np.arange(len(poses))
    paired &= proof.mirrored | (np.abs(order[:, None] - order) > _NEIGHBOURS)
    parts = [paired.any(axis=1) & side for side in (inside, ~inside)]
    if any(part.sum() < _FEWEST_VIEWS or np.ptp(poses[part]) < proof.degrees for part in parts):
        return 1.0
    first, second = (vectors[part].sum(axis=0) for part in parts)
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second)))
