"""The page's controls, and what they mean as options and as a command."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from typing import Any

import gradio as gr

from jaxtoon.core.folds import SAFE_STRENGTHS
from jaxtoon.core.parts import PARTS
from jaxtoon.pictures.controls import GREATEST_FACTOR, LEAST_FACTOR
from jaxtoon.pictures.styles import BUILT_IN

Options = dict[str, Any]  # keywords of `make_settings`

_STEP = 0.05
_DEFAULTS = {"strength": 1, "faces": "all", "detector": "auto"}


def lay_out_controls() -> tuple[list[Any], gr.CheckboxGroup]:
    """The controls in the order that `options_of` takes, and the one of them that picks faces."""
    strength = gr.Slider(*SAFE_STRENGTHS, 1, step=_STEP, label="Strength")
    style = gr.Radio(["none", *BUILT_IN], value="none", label="Style")
    faces = gr.Radio(["all", "largest"], value="all", label="Faces")
    pick = gr.CheckboxGroup([], label="Only these faces", visible=False)
    with gr.Row(elem_id="parts"):
        factors = [
            gr.Slider(LEAST_FACTOR, GREATEST_FACTOR, 1, step=_STEP, label=part.capitalize())
            for part in PARTS
        ]
    spare = gr.CheckboxGroup(PARTS[:-1], value=[], label="Leave as in the photo")
    return [strength, style, faces, pick, spare, *factors], pick


def options_of(values: Sequence[Any]) -> Options:
    strength, style, faces, pick, spare, *factors = values
    strength, *factors = (1 if n is None else n for n in (strength, *factors))  # an emptied box
    return {
        "strength": strength,
        "resize": {part: by for part, by in zip(PARTS, factors, strict=True) if by != 1},
        "spare": spare or [],
        "faces": "all" if pick else faces,
        "pick": sorted(map(int, pick or [])),
        "style": None if style == "none" else style,
    }


def command(source: str, output: str, options: Options) -> str:
    """The `jaxtoon warp` that does the same, quoted for this system's shell."""
    source, output = (f"./{name}" if name.startswith("-") else name for name in (source, output))
    words = ["jaxtoon", "warp", source, "-o", output]
    for name, value in options.items():
        if value in (_DEFAULTS.get(name), [], {}):
            continue
        values = [f"{part}={by}" for part, by in value.items()] if name == "resize" else value
        words += [f"--{name}", *map(str, values if isinstance(values, list) else [values])]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
