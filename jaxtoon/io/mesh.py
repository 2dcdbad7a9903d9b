"""The face mesh's file: its network, and what is typical of the faces that it has seen."""

import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy

from jaxtoon.io.trees import flatten, nest
from jaxtoon.media.outputs import MESH, writing

SHIPPED = Path(__file__).parents[1] / "assets" / "mesh.safetensors"


def save_mesh(knowledge: dict[str, Any], path: Path) -> None:
    """`knowledge` holds the `network`'s variables and the `typical` statistics."""
    named = flatten(knowledge)
    halves = {name: np.array(value, np.float16, order="C") for name, value in named.items()}
    with writing(path, MESH) as draft:
        draft.write_bytes(safetensors.numpy.save(halves, {"format": "jaxtoon-mesh 1"}))


@functools.cache
def shipped_mesh() -> dict[str, Any]:
    halves = safetensors.numpy.load_file(SHIPPED)
    named = {name: value.astype(np.float32) for name, value in halves.items()}
    with jax.ensure_compile_time_eval():  # the first caller may be tracing
        return dict(jax.device_put(nest(named)))
