"""An evaluation as one HTML page."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from cyclo.core.metrics import named_rates
from cyclo.evaluation.trials import Evaluation, Trial, summarise
from jaxtoon.media import page
from jaxtoon.media.pixels import Pixels, resize

_HEIGHT, _NARROWEST, _WIDEST = 120, 90, 240  # pixels, of a cyclograph
_HARDEST, _MOST_PEOPLE = 8, 40
_FITTED = (
    "A head model flatters the people whom it was trained on. The manual's page on recognition "
    "lists those of the shipped ones."
)
_COLUMNS = ("Method", "Detector", "Features", "All pairs: top 1", "top 2", "Gallery: top 1")


def table_of(summary: dict[str, Any]) -> list[list[str]]:
    """The main figures as text, under a header."""
    rows = [[*_COLUMNS, "named", "strangers named", "Unread"]]
    for name, found in summary["methods"].items():
        shares = [*found["precision"][:2], found["top1"], found["named"], found["strangers_named"]]
        cells = ["-" if share is None else f"{share:.1%}" for share in shares]
        rows.append([name, found["detector"], found["features"], *cells, str(len(found["unread"]))])
    return rows


def write_report(path: Path, evaluation: Evaluation) -> None:
    summary = summarise(evaluation)
    header, *rows = table_of(summary)
    name, trial = next(iter(evaluation.trials.items()))
    unread = {config: found["unread"] for config, found in summary["methods"].items()}
    shown = functools.partial(
        _shown, evaluation, functools.cache(functools.partial(_drawn, evaluation))
    )
    parts = [
        page.paragraph(
            "{clips} clips of {people} people. All pairs: precision when each clip queries all "
            "others. Gallery: {probes} probes against {enrolled} enrolled clips. A probe plays a "
            "stranger when its own person is taken out of the gallery.".format(**summary)
        ),
        page.paragraph(_FITTED),
        page.table(header, rows),
        *(
            page.warning(f"Unread by {config}, and counted as misses: {', '.join(clips)}")
            for config, clips in unread.items()
            if clips
        ),
        page.heading("Precision and recall"),
        page.chart(_curves(summary)),
        page.heading("Strangers"),
        page.chart(_trade_off(evaluation, summary), "A dot marks the default threshold."),
        page.heading(f"Worst mistakes and closest calls: {name}"),
        page.table(
            ["Outcome", "Probe", "Own person", "Nearest other"],
            _hardest(evaluation, trial, functools.partial(shown, name)),
        ),
        page.heading(f"Each person's cyclograph: {name}"),
        page.row(shown(name, i) for i in np.flatnonzero(evaluation.enrolled)[:_MOST_PEOPLE]),
        page.heading("One clip by each method"),
        page.row(shown(n, 0, f" ({n})") for n in evaluation.trials),
    ]
    page.write_page(path, "Cyclograph recognition", parts)


def _curves(summary: dict[str, Any]) -> Figure:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 2), ("precision", "recall"), strict=True):
        for name, found in summary["methods"].items():
            axes.plot(range(1, summary["clips"]), found[measure], **_line(name))
        axes.set(xlabel="top n", ylabel=measure, ylim=(0, 1.03))
        axes.locator_params(axis="x", integer=True)
    axes.legend()
    return figure


def _trade_off(evaluation: Evaluation, summary: dict[str, Any]) -> Figure:
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, trial in evaluation.trials.items():
        found, figures = evaluation.nearest_enrolled(trial), summary["methods"][name]
        named, strangers = named_rates(found, np.sort(np.concatenate([*found, [np.inf]])))
        axes.plot(strangers, named, **_line(name))
        if figures["threshold"]:
            axes.plot(figures["strangers_named"], figures["named"], "ko", zorder=3)
    axes.set(xlabel="share of strangers named", ylabel="share named rightly", ylim=(0, 1.03))
    axes.legend()
    return figure


def _line(config: str) -> dict[str, Any]:
    """Where curves coincide, the default's shows from under the others."""
    return {"label": config, "linewidth": 4 if config == "default" else 1.5}


def _hardest(
    evaluation: Evaluation, trial: Trial, shown: Callable[[int, str], str | page.Html]
) -> Iterator[list[str | page.Html]]:
    """The probes whose own person has the least lead, beside both rivals."""
    own, other = (
        np.where(mask & evaluation.enrolled, trial.distances, np.inf)
        for mask in (evaluation.same, ~evaluation.same)
    )
    ranked = np.isfinite(own.min(axis=1) + other.min(axis=1)) & evaluation.probes
    probes = sorted(np.flatnonzero(ranked).tolist(), key=lambda i: other[i].min() - own[i].min())
    for probe in probes[:_HARDEST]:
        rivals = [(int(row.argmin()), f": {row.min():.4g}") for row in (own[probe], other[probe])]
        outcome = "right" if own[probe].min() < other[probe].min() else "wrong"
        yield [outcome, *(shown(*clip) for clip in [(probe, ""), *rivals])]


def _shown(
    evaluation: Evaluation,
    drawn: Callable[[str, int], Pixels],
    config: str,
    index: int,
    note: str = "",
) -> str | page.Html:
    if index not in evaluation.trials[config].namings:
        return ""
    clip = evaluation.clips[index]
    return page.picture(drawn(config, index), f"{clip.parent.name}/{clip.name}{note}")


def _drawn(evaluation: Evaluation, config: str, index: int) -> Pixels:
    method = evaluation.trials[config].method
    pixels = method.draw(method.read(evaluation.clips[index], to_draw=True)).pixels
    width = min(max(pixels.shape[1] * _HEIGHT // len(pixels), _NARROWEST), _WIDEST)
    return resize(pixels, (_HEIGHT, width))
