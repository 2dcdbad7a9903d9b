"""Comparing the methods on a tree of clips, and writing the page about it."""

from pathlib import Path
from typing import Any

from cyclo.evaluation.report import write_report
from cyclo.evaluation.trials import run_trials, summarise
from cyclo.methods.method import Options
from jaxtoon.media.outputs import PAGE, check_typed, free_name

_DEFAULTS = Options()


def report_on(
    folder: Path | str,
    out: Path | str | None = None,
    *,
    enrolled: str | None = None,
    probes: str = "*",
    options: Options = _DEFAULTS,
) -> tuple[Path, dict[str, Any]]:
    """Write the page; returns where it is, and its figures as plain values."""
    page = Path(out) if out else free_name(Path("cyclo-report.html"))
    check_typed(page, PAGE, [folder])
    found = run_trials(Path(folder), options, enrolled=enrolled, probes=probes)
    write_report(page, found)
    return page, summarise(found)
