"""The weights that training starts from."""

import dataclasses
import logging
from pathlib import Path

import jax
import numpy as np

from jaxtoon.io.porting import starting_model
from jaxtoon.io.weights import is_model_file, load
from jaxtoon.model.network import Architecture
from jaxtoon.model.predict import Model, new_model
from jaxtoon.model.recipes import Recipe


def starting_point(recipe: Recipe, init: str | None) -> Model:
    """A model of the recipe's shape, with the trunk that `init` names and its head if that fits.

    `init` is "default" (the shipped model), "imagenet", "random", a model or a run's folder, or a
    file that can be ported. None is the shipped model's ImageNet trunk under a new head.
    """
    source = None if init == "random" else _source(init)
    architecture = dataclasses.replace(
        source.architecture if source else Architecture(),
        field_size=recipe.field_size,
        input_size=recipe.input_size,
        members=recipe.members,
    )
    fresh = new_model(jax.random.key(recipe.seed), architecture)
    if source is None:
        return fresh
    keep_head = init is not None and is_trained(source)
    if keep_head and _head_shapes(source) != _head_shapes(fresh):
        logging.getLogger(__name__).info("%s: its head is of another kind; using its trunk", init)
        keep_head = False
    variables = {
        kind: new | {k: v for k, v in source.variables[kind].items() if keep_head or k != "head"}
        for kind, new in fresh.variables.items()
    }
    return Model(variables, architecture)


def is_trained(model: Model) -> bool:
    """Whether the head has learnt anything. A ported trunk's and a new ensemble's end in zeros."""
    head = model.variables["params"]["head"]
    return bool(np.any(head.get("local", head)["kernel"]))


def _source(init: str | None) -> Model:
    if init is None or init == "default":
        return load()
    return load(init) if init != "imagenet" and is_model_file(Path(init)) else starting_model(init)


def _head_shapes(model: Model) -> object:
    return jax.tree.map(np.shape, model.variables["params"]["head"])
