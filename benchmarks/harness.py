"""Timing calls and processes, and the rows that benchmarks report."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

SHARED = Path(__file__).resolve().parents[2] / "shared"


class Row(NamedTuple):
    """One measurement. `target` is the least wanted ratio of the peer's time to ours."""

    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None
    peak_mb: float | None = None
    note: str = ""


class Process(NamedTuple):
    seconds: float
    peak_mb: float


def side_by_side(*calls: Callable[[], object], repeats: int = 5) -> list[float]:
    """Median warm seconds of each call, taken in turn. A call must wait for its own result."""

    def once(call: Callable[[], object]) -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    rounds = [[once(call) for call in calls] for _ in range(repeats + 1)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def process(command: Sequence[object], env: Mapping[str, str] | None = None) -> Process:
    """Wall time and peak memory of one run of a command, which must succeed."""
    with tempfile.NamedTemporaryFile("r") as usage:
        # A child forked from here would report this process's peak memory; GNU time's does not.
        timed = ["time", "--format=%M", f"--output={usage.name}", *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(timed, env={**os.environ, **(env or {})}, capture_output=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(done.stderr.decode())
        return Process(seconds, int(usage.read()) / 1024)


def cold_and_warm(command: Sequence[object], repeats: int = 3) -> tuple[Process, Process]:
    """A command's first run, with no compiled code on disk, and the median of its next runs."""
    with tempfile.TemporaryDirectory() as cache:
        empty = {"JAX_COMPILATION_CACHE_DIR": cache, "XDG_CACHE_HOME": cache}
        runs = [process(command, empty) for _ in range(repeats + 1)]
    return runs[0], sorted(runs[1:])[repeats // 2]
