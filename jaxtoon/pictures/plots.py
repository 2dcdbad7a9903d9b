"""The paper's figures. Each is drawn as RGB pixels, without a display or global state."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Float
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from jaxtoon.core.fields import resize_field
from jaxtoon.core.warping import warp_image
from jaxtoon.media.photos import write_photo
from jaxtoon.media.pixels import Pixels

PLOTS = ("orig", "out", "quiver", "overlaid", "xflow", "yflow")
_SIDE = 256
_PIXELS_A_UNIT = (_SIDE - 1) / 2
_ARROWS = 24


def plot_paths(stem: Path) -> list[Path]:
    """Where `write_plots` writes."""
    return [stem.with_name(f"{stem.name}_{plot}.jpg") for plot in PLOTS]


def write_plots(stem: Path, face: Pixels, field: ArrayLike) -> list[Path]:
    """Write a face, its caricature and four views of the field as STEM_quiver.jpg and so on."""
    toon = warped(face, field)
    views = [face, toon, quiver(field), quiver(field, over=toon), flow(field, 0), flow(field, 1)]
    paths = plot_paths(stem)
    for path, view in zip(paths, views, strict=True):
        write_photo(path, view, marked=True)
    return paths


def warped(face: Pixels, field: ArrayLike, strength: float = 1.0) -> Pixels:
    """`warp_image`, from 8-bit pixels to 8-bit pixels."""
    pixels: Pixels = np.rint(np.asarray(warp_image(face, field, strength))).astype(np.uint8)
    return pixels


def quiver(field: ArrayLike, *, over: Pixels | None = None) -> Pixels:
    """Arrows at true length, from where a point is in the photo to where it lands."""
    figure, axes = _square()
    moves = -np.asarray(resize_field(field, (_ARROWS, _ARROWS))) * _PIXELS_A_UNIT
    if over is not None:
        axes.imshow(over, extent=(-0.5, _SIDE - 0.5, _SIDE - 0.5, -0.5))
    places = np.linspace(0, _SIDE - 1, _ARROWS)
    axes.quiver(
        *(places, places, moves[..., 0], moves[..., 1]),
        color="#1c3d6e" if over is None else "#7dff4f",
        angles="xy",
        scale_units="xy",
        scale=1,
        pivot="tip",
        width=0.004,
    )
    return _pixels(figure)


def flow(field: ArrayLike, component: int) -> Pixels:
    """How far each point moves along x (0) or y (1). Both share one colour scale."""
    figure, axes = _square()
    moves = -np.asarray(resize_field(field, (_SIDE, _SIDE))) * _PIXELS_A_UNIT
    most = max(1, math.ceil(np.abs(moves).max()))
    shown = axes.imshow(moves[..., component], cmap="RdBu_r", vmin=-most, vmax=most)
    bar = figure.colorbar(shown, axes.inset_axes((0.2, 0.11, 0.6, 0.025)), location="bottom")
    ends = (("left", "right"), ("up", "down"))[component]
    bar.set_ticks([-most, most], labels=[f"{most} px {end}" for end in ends], fontsize=7)
    return _pixels(figure)


def heat_over(face: Pixels, heat: Float[np.ndarray, "y x"], box: Sequence[float]) -> Pixels:
    """A map in [0, 1] laid over the face, from blue to red as in the paper, and a box's outline."""
    colours = colormaps["jet"](heat, bytes=True)[..., :3]
    picture = Image.blend(Image.fromarray(face), Image.fromarray(colours), 0.55)
    ImageDraw.Draw(picture).rectangle([edge * (len(face) - 1) for edge in box], outline="white")
    return np.asarray(picture)


def captioned_row(panels: Sequence[Pixels], captions: Sequence[str]) -> Pixels:
    """Panels of one size side by side, each with a line of text below it."""
    height, width = panels[0].shape[:2]
    sheet = Image.new("RGB", (width * len(panels), height + 28), "white")
    for index, (panel, caption) in enumerate(zip(panels, captions, strict=True)):
        sheet.paste(Image.fromarray(panel), (index * width, 0))
        middle = ((index + 0.5) * width, height + 14)
        ImageDraw.Draw(sheet).text(middle, caption, "black", anchor="mm", font_size=16)
    return np.asarray(sheet)


def write_curves(path: Path, records: Sequence[Mapping[str, float | None]]) -> None:
    """Draw each metric against "step". "validation_X" shares the panel of "X"."""
    keys = dict.fromkeys(key for record in records for key in record if key != "step")
    titles = list(dict.fromkeys(key.removeprefix("validation_") for key in keys))
    columns = max(1, min(len(titles), 4))
    rows = max(1, math.ceil(len(titles) / columns))
    figure = Figure((3.6 * columns, 2.8 * rows), dpi=100, layout="constrained")
    for index, title in enumerate(titles, start=1):
        axes = figure.add_subplot(rows, columns, index, title=title, xlabel="step")
        for key, label, colour in (
            (title, "training", "C0"),
            (f"validation_{title}", "validation", "C1"),
        ):
            points = [(r["step"], r[key]) for r in records if r.get(key) is not None]
            if points:
                marker = "." if len(points) < 30 else ""
                axes.plot(*zip(*points, strict=True), color=colour, label=label, marker=marker)
                axes.legend(frameon=False)
    write_photo(path, _pixels(figure), marked=True)


def _square() -> tuple[Figure, Axes]:
    """A figure that is all axes, in the pixels of a crop."""
    figure = Figure((2, 2), dpi=_SIDE / 2, facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.5, _SIDE - 0.5), ylim=(_SIDE - 0.5, -0.5))
    axes.set_axis_off()
    return figure, axes


def _pixels(figure: Figure) -> Pixels:
    content, (width, height) = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    return np.frombuffer(content, np.uint8).reshape(height, width, 4)[..., :3].copy()
