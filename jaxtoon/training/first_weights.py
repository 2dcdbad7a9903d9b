"""The weights that training starts from."""

import dataclasses
import logging
import os
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from jaxtoon.io.imagenet import fetch_imagenet
from jaxtoon.io.weights import is_model_file, load, seen_photos
from jaxtoon.model.heads import head_of, new_model
from jaxtoon.model.network import STAGES, Architecture, Model, without_mesh
from jaxtoon.model.recipes import Recipe
from jaxtoon.training.porting import port_weights

Init = str | os.PathLike[str] | None
_NAMES = ("default", "imagenet", "random")
_TRUNK_COLLECTIONS = ("params", "batch_stats")


def first_model(recipe: Recipe, *, init: Init = None) -> Model:
    """A model of the recipe's shape, with the trunk that `init` names and its head if that fits.

    `init` is "default" (the shipped model), "imagenet", "random", a model or a run's folder, or a
    file that can be ported. None is the shipped model's ImageNet trunk under a new head.
    """
    source = None if init == "random" else without_mesh(_source(init))
    architecture = dataclasses.replace(
        source.architecture if source else Architecture(),
        field_size=recipe.field_size,
        input_size=recipe.input_size,
        members=recipe.members,
    )
    key = jax.random.key(recipe.seed)
    if source is None:
        return new_model(key, architecture)  # type: ignore[no-any-return]
    heads = _new_head(key, architecture)
    if init is not None and head_of(source.architecture).is_trained(source):
        if _shapes(heads["params"]) == _shapes(source.variables["params"]["head"]):
            return Model(source.variables, architecture)
        logging.getLogger(__name__).info("%s: its head is of another kind; using its trunk", init)
    variables = {
        kind: {s: source.variables[kind][s] for s in STAGES} for kind in _TRUNK_COLLECTIONS
    }
    for kind, head in heads.items():
        variables.setdefault(kind, {})["head"] = head
    return Model(variables, architecture)


def photos_seen_by(init: Init) -> set[str]:
    """The checksums of the photos that `init` learnt from, as far as its file says."""
    return set() if init is None or init in _NAMES else seen_photos(init)


def _source(init: Init) -> Model:
    if init is None or init == "default":
        return load()
    path = fetch_imagenet() if init == "imagenet" else Path(init)
    return load(path) if is_model_file(path) else port_weights(path).model


@partial(jax.jit, static_argnames="architecture")
def _new_head(key: Array, architecture: Architecture) -> dict[str, Any]:
    """Under `jit` the random trunk, which is slow to compile, is never made."""
    variables = new_model(key, architecture).variables
    return {kind: parts["head"] for kind, parts in variables.items() if "head" in parts}


def _shapes(tree: Any) -> Any:
    return jax.tree.map(np.shape, tree)
