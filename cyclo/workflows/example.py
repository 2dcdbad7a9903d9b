"""A small identification that needs no files: the first thing that `cyclo studio` shows."""

import tempfile
from pathlib import Path

import jax
import numpy as np

from cyclo.core.rendering import render_turn
from cyclo.methods.method import Options
from cyclo.workflows.demo import save_clip
from cyclo.workflows.recognition import Finding, enroll, explain

_HEADS, _FRAMES, _SIZE = 3, 32, 192
_THRESHOLD = 0.5  # between the distances of these heads; objects have no calibrated one


def example_finding() -> Finding:
    """Made-up heads are enrolled, and the last is identified from a turn the other way."""
    render, options = jax.jit(render_turn, static_argnames="size"), Options(detector="none")
    keys, angles = jax.random.split(jax.random.key(3), _HEADS), np.linspace(90, -90, _FRAMES)
    with tempfile.TemporaryDirectory() as scratch:
        gallery, clip = Path(scratch, "gallery"), Path(scratch, "turn.mp4")
        for number, key in enumerate(keys, 1):
            save_clip(clip, np.asarray(render(key, angles, size=_SIZE)))
            enroll(gallery, f"head-{number}", [clip], options=options)
        save_clip(clip, np.asarray(render(keys[-1], -0.85 * angles, size=_SIZE)))
        return explain(gallery, clip, threshold=_THRESHOLD, options=options)
