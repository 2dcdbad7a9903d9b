"""The default methods, which order views by angle and so leave the turn free."""

import functools
from collections.abc import Callable

import numpy as np

from cyclo.capture.mosaics import unroll_head
from cyclo.capture.turns import SPACING, Posed, is_cut_off, read_head, read_object
from cyclo.capture.unrolling import Unrolled, unroll_object
from cyclo.core.naming import Naming
from cyclo.core.poses import pose_weights, poses_between
from cyclo.io.heads import HeadModel
from cyclo.methods.features import Feature
from cyclo.methods.method import Drawing, Method, Strips
from cyclo.methods.vetting import vet_by_clip, vet_turn
from jaxtoon.faces import Detector

# benchmarks/accuracy.py measures these. The network's is set for a room that it never saw.
NETWORK = Naming(share=0.895, stranger=0.9, weight=0.4, doubt=0.007)
GRADIENTS, GRADIENTS_CUT_OFF = Naming(share=0.89, stranger=0.87), Naming(share=0.89, stranger=0.8)
_PROFILE, _FRONTAL = 90, 12  # degrees
_MOST_VIEWS = 32  # that the network describes, spread evenly over the turn
_OPEN_ENDED = {"partial": True, "mean": True}

Poses = Callable[[np.ndarray], np.ndarray]  # from the angles of views to those of strips


def object_method(feature: Feature) -> Method:
    """An enrolled turn is repeated, since another may start anywhere."""
    strips = functools.partial(_blended, feature, _all_poses)
    draw = functools.partial(_drawing, unroll_object, _all_poses, (1,))
    return Method({}, None, read_object, strips, lambda t: strips(_repeated(t)), draw, _OPEN_ENDED)


def two_sided_method(detector: Detector, model: HeadModel, feature: Feature) -> Method:
    """Strips from profile to profile. An enrolled head's unseen side mirrors the seen one."""
    strips = functools.partial(_blended, feature, _head_poses)
    draw = functools.partial(_drawing, unroll_head, _head_poses, (1,))
    read = functools.partial(read_head, detector, model)
    vet = functools.partial(vet_by_clip, detector)
    return Method(
        {}, detector, read, strips, lambda t: strips(_completed(t)), draw, _OPEN_ENDED, vet=vet
    )


def one_sided_method(detector: Detector, model: HeadModel, feature: Feature) -> Method:
    """Strips from a profile to the front, each from both sides of the head."""

    def strips(turn: Posed) -> Strips:
        return _blended(feature, _side_poses, looking_right(turn))

    draw = functools.partial(_drawing, unroll_head, _side_poses, (1, -1))
    read = functools.partial(read_head, detector, model)
    return Method({}, detector, read, strips, strips, draw, _OPEN_ENDED, vet=vet_turn)


def gradients_naming(turn: Posed) -> Naming:
    """Gradients see the frame's edge, which all heads that it cuts off have in common."""
    return GRADIENTS_CUT_OFF if is_cut_off(turn.track) else GRADIENTS


def looking_right(turn: Posed) -> Posed:
    """Views that look left are mirrored. Frontal ones are kept both ways."""
    both = _with_mirrored(turn, turn.angles < _FRONTAL)
    kept = np.flatnonzero(both.angles > -_FRONTAL)
    kept = kept[np.linspace(0, len(kept) - 1, min(len(kept), _MOST_VIEWS)).round().astype(int)]
    return both._replace(volume=both.volume[kept], angles=both.angles[kept])


def _blended(feature: Feature, poses: Poses, turn: Posed) -> Strips:
    weights = pose_weights(poses(turn.angles), turn.angles)
    return feature.store(weights @ feature.describe(turn.volume, turn.angles))


def _all_poses(angles: np.ndarray) -> np.ndarray:
    return poses_between(angles.min(), angles.max())


def _head_poses(angles: np.ndarray) -> np.ndarray:
    return _all_poses(angles.clip(-_PROFILE, _PROFILE))


def _side_poses(angles: np.ndarray) -> np.ndarray:
    return _head_poses(np.abs(angles))


def _completed(turn: Posed) -> Posed:
    first, last = turn.angles[[0, -1]]
    return _with_mirrored(turn, (-turn.angles < first - SPACING) | (-turn.angles > last + SPACING))


def _with_mirrored(turn: Posed, chosen: np.ndarray) -> Posed:
    return _joined(turn, turn.volume[chosen, :, ::-1], -turn.angles[chosen])


def _repeated(turn: Posed) -> Posed:
    return _joined(turn, turn.volume, turn.angles + np.ptp(turn.angles) + SPACING)


def _joined(turn: Posed, views: np.ndarray, angles: np.ndarray) -> Posed:
    angles = np.concatenate([turn.angles, angles])
    order = np.argsort(angles)
    return turn._replace(volume=np.concatenate([turn.volume, views])[order], angles=angles[order])


def _drawing(
    unrolling: Callable[[Posed], Unrolled], poses: Poses, sides: tuple[int, ...], turn: Posed
) -> Drawing:
    pixels, angles = unrolling(turn)
    wanted = np.outer(poses(turn.angles), sides)
    return Drawing(pixels, np.interp(-wanted, -angles, np.arange(len(angles)), np.nan, np.nan))
