"""The demo: made-up heads are enrolled, and one of them is identified from a different turn."""

import math
import tempfile
from fractions import Fraction
from pathlib import Path

import jax
import numpy as np

from cyclo.core.rendering import render_turn
from cyclo.methods.method import Options
from cyclo.workflows.pictures import draw_alignment, make_cyclograph
from cyclo.workflows.recognition import Identity, enroll, identifier
from jaxtoon.console import progress
from jaxtoon.media.outputs import free_name
from jaxtoon.media.pixels import Pixels
from jaxtoon.media.recording import VideoSpec, record

HEADS, SECRET = ("head-1", "head-2", "head-3", "head-4"), "head-3"
_FRAMES, _SIZE = 48, 256
_TURNTABLE = Options(detector="none")


def run_demo(folder: Path | str) -> Identity:
    """Save the clips, their cyclographs and an alignment; returns who the probe is taken for."""
    keys = dict(zip(HEADS, jax.random.split(jax.random.key(3), len(HEADS)), strict=True))
    render = jax.jit(render_turn, static_argnames="size")
    even = np.linspace(90, -90, _FRAMES)
    uneven = np.interp(np.linspace(0, 1, _FRAMES), (0, 0.3, 0.55, 1), (-80, 20, 20, 70))
    turns = {**{name: (keys[name], even) for name in HEADS}, "probe": (keys[SECRET], uneven)}
    clips = {name: free_name(Path(folder, f"{name}.mp4")) for name in turns}
    for name, (key, angles) in progress(turns.items(), "heads"):
        save_clip(clips[name], np.asarray(render(key, angles, size=_SIZE)))
        make_cyclograph(clips[name], free_name(Path(folder, f"{name}.png")), options=_TURNTABLE)
    with tempfile.TemporaryDirectory() as scratch:
        gallery = Path(scratch, "gallery")
        for name in HEADS:
            enroll(gallery, name, [clips[name]], options=_TURNTABLE)
        with identifier(gallery, threshold=math.inf) as identify:
            identity = identify(clips["probe"])
    best, picture = clips[identity.matches[0].name], free_name(Path(folder, "alignment.png"))
    draw_alignment(best, clips["probe"], picture, options=_TURNTABLE)
    return identity


def save_clip(path: Path, frames: Pixels) -> None:
    height, width = frames.shape[1:3]
    with record(path, VideoSpec(height, width, Fraction(30), Fraction(1, 30))) as recorder:
        for index, pixels in enumerate(frames):
            recorder.frame(pixels, index, 1)
