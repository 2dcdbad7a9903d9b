"""Face cyclographs: recognition from a turning head, by aligning sequences of strips."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cyclo.matching.pairs import (
        Alignment,
        Gallery,
        Hits,
        align,
        distance,
        distances,
        make_gallery,
        search,
    )

# Names load on first use, so that `cyclo --help` does not wait for JAX.
_HOMES = dict.fromkeys(
    ["Alignment", "Gallery", "Hits", "align", "distance", "distances", "make_gallery", "search"],
    "pairs",
)
__all__ = [
    "Alignment",
    "Gallery",
    "Hits",
    "align",
    "distance",
    "distances",
    "make_gallery",
    "search",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"cyclo.matching.{_HOMES[name]}"), name)
    return value
