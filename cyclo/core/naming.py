"""When the nearest person is near enough to be named."""

from collections.abc import Sequence
from typing import NamedTuple

RIVALS = 4  # people after the nearest, who show how far away a stranger lies
_WHOLE_TURN = 6  # strips


class Naming(NamedTuple):
    """A name needs a distance below `share` of a stranger's.

    How far strangers lie changes with the room and the camera, and the nearest of many is nearer
    than the nearest of few. So the next nearest people stand for them, beside the fixed distance
    `stranger`, which counts as much as `weight` people. Strangers agree in a few strips more often
    than in many, so the share falls by `doubt` for each strip that a match lacks of a whole turn.
    """

    share: float
    stranger: float
    weight: float = 1.0
    doubt: float = 0.0


def threshold_for(naming: Naming, rivals: Sequence[float], *, strips: int) -> float:
    """The distance from which nobody is named. `rivals` are the other people's, nearest first."""
    share, stranger, weight, doubt = naming
    share -= doubt * max(0, _WHOLE_TURN - strips)
    counted = rivals[:RIVALS]
    return share * (weight * stranger + sum(counted)) / (weight + len(counted))
