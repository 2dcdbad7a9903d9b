"""Face cyclographs: recognition from a turning head, by aligning sequences of strips."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cyclo.core.alignment import cumulative_costs
    from cyclo.core.costs import strip_costs
    from cyclo.matching.averaging import barycentre
    from cyclo.matching.galleries import Gallery, make_gallery
    from cyclo.matching.pairs import Alignment, align, distance, soft_distance
    from cyclo.matching.scoring import distances, pairwise
    from cyclo.matching.searching import Hits, search
    from cyclo.methods.method import Options
    from cyclo.workflows.pictures import cyclograph, draw_alignment, make_cyclograph
    from cyclo.workflows.recognition import Finding, Identity, Match, enroll, explain, identifier

# Names load on first use, so that `cyclo --help` does not wait for JAX.
_HOMES = {
    "core.alignment": ["cumulative_costs"],
    "core.costs": ["strip_costs"],
    "matching.averaging": ["barycentre"],
    "matching.galleries": ["Gallery", "make_gallery"],
    "matching.pairs": ["Alignment", "align", "distance", "soft_distance"],
    "matching.scoring": ["distances", "pairwise"],
    "matching.searching": ["Hits", "search"],
    "methods.method": ["Options"],
    "workflows.pictures": ["cyclograph", "draw_alignment", "make_cyclograph"],
    "workflows.recognition": ["Finding", "Identity", "Match", "enroll", "explain", "identifier"],
}
__all__ = [
    "Alignment",
    "Finding",
    "Gallery",
    "Hits",
    "Identity",
    "Match",
    "Options",
    "align",
    "barycentre",
    "cumulative_costs",
    "cyclograph",
    "distance",
    "distances",
    "draw_alignment",
    "enroll",
    "explain",
    "identifier",
    "make_cyclograph",
    "make_gallery",
    "pairwise",
    "search",
    "soft_distance",
    "strip_costs",
]


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = value = getattr(import_module(f"cyclo.{home}"), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
