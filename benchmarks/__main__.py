"""Print every benchmark as a Markdown table: `python -m benchmarks [NAME...]`."""

import importlib
import sys

from benchmarks.harness import Row

NAMES = ("matching", "recognition", "pictures", "studio", "network", "kernels", "fitting")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def cells(row: Row) -> list[str]:
    ratio = "" if row.peer_seconds is None else f"{row.peer_seconds / row.seconds:.3g}x"
    target = ""
    if row.target and row.peer_seconds:
        missed = row.peer_seconds / row.seconds < row.target
        target = f"{row.target:.3g}x" + (", **missed**" if missed else "")
    peak = "" if row.peak_mb is None else f"{row.peak_mb:.0f} MB"
    times = [duration(row.seconds), row.peer, duration(row.peer_seconds)]
    return [row.work, *times, ratio, target, peak, row.note]


for name in sys.argv[1:] or NAMES:
    print(f"\n### {name.capitalize()}\n")
    print(
        "| Work | Ours | Against | Its time | Ratio | Target | Peak | Note |\n" + "|---" * 8 + "|"
    )
    for row in importlib.import_module(f"benchmarks.{name}").run():
        print("| " + " | ".join(cells(row)) + " |", flush=True)
