"""Whether a caricature is this person's own. These measures need no artist.

A face's mesh is carried through its field at strength 1, and its traits are compared.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtoon.core.batches import map_batches
from jaxtoon.core.pinning import landing_places
from jaxtoon.core.quality import sameness
from jaxtoon.core.traits import GUARDED_TRAITS, SHAPE_TRAITS, traits

_BATCH = 16
_FEWEST = 3  # faces for a correlation


class Changes(NamedTuple):
    """For each face: its field, its traits in the photo, and by how much the field changes them."""

    fields: Float[np.ndarray, "n h w 2"]
    before: dict[str, np.ndarray]
    change: dict[str, np.ndarray]

    def take(self, which: Sequence[int]) -> "Changes":
        chosen: Changes = jax.tree.map(lambda values: values[np.array(which, int)], self)
        return chosen


def trait_changes(
    fields: Float[np.ndarray, "n h w 2"], points: Float[np.ndarray, "n points 2"]
) -> Changes:
    return Changes(fields, *map_batches(_changes, _BATCH, fields, points))


def of_people(faces: Changes) -> dict[str, Any]:
    """Sameness and response, from one photo of each person."""
    if len(faces.fields) < _FEWEST:
        return {}
    each = {name: _correlation(faces.before[name], faces.change[name]) for name in SHAPE_TRAITS}
    return {
        "people": len(faces.fields),
        "sameness": float(sameness(faces.fields)),
        "response": float(np.mean(list(each.values()))),
        "least_response": min(each.values()),
        "responses": each,
    }


def of_expressions(neutral: Changes, smiling: Changes) -> dict[str, Any]:
    """Steadiness and closed mouths, from two photos of each person."""
    if len(neutral.fields) < _FEWEST:
        return {}
    each = [_correlation(neutral.change[name], smiling.change[name]) for name in SHAPE_TRAITS]
    closed = float(neutral.change["mouth width"].mean())
    return {"steadiness": float(np.mean(each)), "closed_mouths": closed}


def of_groups(faces: Changes, groups: Sequence[str]) -> dict[str, Any]:
    """Each group's mean change in the guarded traits, and the range of those means."""
    means = {
        group: {
            name: float(faces.change[name][np.array(groups) == group].mean())
            for name in GUARDED_TRAITS
        }
        for group in sorted(set(groups))
    }
    gaps = {name: float(np.ptp([each[name] for each in means.values()])) for name in GUARDED_TRAITS}
    return {
        "group_gaps": gaps,
        "most_thickened_lips": max(each["lips"] for each in means.values()),
        "groups": {group: {"faces": groups.count(group), **means[group]} for group in means},
    }


@jax.jit
def _changes(fields: Array, points: Array) -> tuple[dict[str, Array], dict[str, Array]]:
    before, after = traits(points), traits(jax.vmap(landing_places)(fields, points))
    return before, jax.tree.map(jnp.subtract, after, before)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """It is 0 if either does not vary."""
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))
