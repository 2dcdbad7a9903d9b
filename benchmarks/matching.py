"""Matching speed beside tslearn, dtaidistance and aeon, and its scale.

The peers have no L1 strip cost, so they compute their own (squared L2, float64, on every core)
from the same strips, converted beforehand. Each row takes the fastest of them. Where a peer would
take seconds it is timed on a sample of the items and scaled up, and the row's note says so.
Ours and theirs are both best times. Galleries are made before the clock starts, and every
result is waited for.
"""

import os
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

import cyclo
from benchmarks.harness import SHARED, Row, process, side_by_side
from cyclo.io import store

PEER_WORK = 1.5e8  # values compared in one timed call of a peer, roughly
PAPER = 208, 384  # the mean clip of the paper's database, with strips of 128 colour pixels
SHAPES = [  # shortest and longest length, values, items, type
    (13, 13, 1, 1000, np.float32),
    (13, 13, 1000, 1000, np.float32),
    (5, 11, 2048, 1000, np.uint8),
    (50, 150, 3, 500, np.float32),
    (98, 290, 24, 300, np.float32),
    (98, 290, 100, 300, np.uint8),
    (2000, 2000, 1, 30, np.uint8),
    (2000, 2000, 1000, 2, np.float32),
    (13, 13, 1, 1, np.float32),
    (13, 13, 1000, 1, np.uint8),
    (200, 200, 1, 1, np.float32),
    (100, 100, 50, 1, np.float32),
    (208, 208, 384, 1, np.uint8),
    (2000, 2000, 1, 1, np.float32),
]


def run() -> Iterator[Row]:
    warnings.filterwarnings("ignore", module="aeon|numba|tslearn")
    for dtype in (np.uint8, np.float32):
        yield all_distances(PAPER[0], *PAPER, 1000, dtype, target=20)
    for shape in SHAPES:
        yield all_distances(*shape, target=2)
    yield band()
    yield from pruned_search()
    yield from streaming()
    yield long_pair()


def noise(shortest: int, longest: int, values: int, count: int, dtype: type) -> list[np.ndarray]:
    """The time of a full search does not depend on what the strips hold."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(shortest, longest + 1, count)
    return [rng.integers(0, 256, (length, values), np.uint8).astype(dtype) for length in lengths]


def peers(probe: np.ndarray, items: Sequence[np.ndarray]) -> dict[str, Callable[[], object]]:
    from aeon.distances import dtw_distance, dtw_pairwise_distance
    from dtaidistance import dtw, dtw_ndim
    from tslearn.metrics import cdist_dtw
    from tslearn.metrics import dtw as tslearn_dtw
    from tslearn.utils import to_time_series_dataset

    rows = [np.array(each, np.float64) for each in (probe, *items)]
    columns = [np.ascontiguousarray(each.T) for each in rows]
    dtai, series = (dtw, [r[:, 0] for r in rows]) if probe.shape[1] == 1 else (dtw_ndim, rows)
    if len(items) == 1:
        return {
            "tslearn": lambda: tslearn_dtw(*rows),
            "aeon": lambda: dtw_distance(*columns),
            "dtaidistance": lambda: dtai.distance_fast(*series, use_pruning=False),
        }
    jobs, padded = os.cpu_count(), to_time_series_dataset(rows[1:])
    if len({len(each) for each in rows}) == 1:
        columns, series = np.stack(columns), np.stack(series)
    block = (1, len(rows)), (0, 1), False  # rows are what it shares between cores
    return {
        "tslearn": lambda: cdist_dtw(padded, rows[0][None], n_jobs=jobs),
        "aeon": lambda: dtw_pairwise_distance(columns[1:], columns[:1], n_jobs=jobs),
        "dtaidistance": lambda: dtai.distance_matrix_fast(series, block=block, compact=True),
    }


def best_time(call: Callable[[], object]) -> float:
    """The least of at least 3 warm calls, over at least 0.15 s.

    Calls are not taken in turn: the peers' idle threads spin for a while, and slow whoever is next.
    """
    call()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.15:
        times.append(timeit.timeit(call, number=1))
    return min(times)


def beside_peers(
    work: str, ours: Callable[[], object], probe: np.ndarray, items: Sequence, target: float
) -> Row:
    pairs = max(2, int(PEER_WORK / (len(probe) ** 2 * (probe.shape[1] + 8))) // 2 * 2)
    sample = items[:pairs]
    shorter = min(1, (4 * PEER_WORK / (len(probe) * probe.size * len(sample))) ** 0.5)
    cut = int(len(probe) * shorter) if shorter < 1 else None
    calls = peers(probe[:cut], [item[:cut] for item in sample])
    theirs, name = min((best_time(call), name) for name, call in calls.items())
    scale = sum(map(len, items)) / sum(map(len, sample)) / shorter**2
    note = f"peer scaled from 1/{scale:.3g} of the cells" if scale > 1 else ""
    return Row(work, best_time(ours), name, theirs * scale, target, note=note)


def all_distances(
    shortest: int, longest: int, values: int, count: int, dtype: type, *, target: float
) -> Row:
    probe, *items = noise(shortest, longest, values, count + 1, dtype)
    match = cyclo.distance if count == 1 else cyclo.distances
    other = items[0] if count == 1 else cyclo.make_gallery(items)
    lengths = shortest if shortest == longest else f"{shortest} to {longest}"
    what = "One pair" if count == 1 else f"All distances, {count:,} items"
    work = f"{what}, {lengths} x {values} {dtype.__name__}"
    return beside_peers(work, lambda: np.asarray(match(probe, other)), probe, items, target)


def band() -> Row:
    probe, *items = noise(190, 226, PAPER[1], 201, np.uint8)
    gallery = cyclo.make_gallery(items)
    banded, free = side_by_side(
        lambda: np.asarray(cyclo.distances(probe, gallery, band=20)),
        lambda: np.asarray(cyclo.distances(probe, gallery)),
    )
    return Row("Band of 20, 200 items, 190 to 226 x 384 uint8", banded, "no band", free, 1)


def cyclographs(people: int, takes: int, seed: int) -> Iterator[np.ndarray]:
    """Stand-ins for cyclographs: `takes` of each person, whose face blends two real portraits.

    A take has its own uneven speed, height (2 px), exposure (5%), tint (2%) and noise (4 levels).
    """
    files = sorted((SHARED / "data" / "autotoon" / "photos").iterdir())
    faces = [
        cv2.resize(cv2.imread(str(f)), (208, 208), interpolation=cv2.INTER_AREA) for f in files
    ]
    faces = [np.ascontiguousarray(face.swapaxes(0, 1), np.float32) for face in faces]
    (length, _), rng = PAPER, np.random.default_rng(seed)
    grain = rng.normal(0, 4, (2 * length, 128, 3)).astype(np.float32)
    for person in range(people):
        own = np.random.default_rng(person)
        (one, other), share = own.choice(len(faces), 2, replace=False), own.uniform(0.2, 0.8)
        face = cv2.addWeighted(faces[one], share, faces[other], 1 - share, 0)
        for _ in range(takes):
            speed = np.interp(np.linspace(0, 5, length), range(6), rng.uniform(0.5, 1.5, 6))
            across = 40 + 128 * np.cumsum(speed) / speed.sum()
            places = np.meshgrid(np.arange(50, 178) + rng.normal(0, 2), across)
            take = cv2.remap(face, *np.float32(places), cv2.INTER_LINEAR)
            take = cv2.transform(take, np.diag(rng.normal(1, 0.05) * rng.normal(1, 0.02, 3)))
            take += grain[rng.integers(length) :][:length]
            yield take.clip(0, 255).astype(np.uint8).reshape(PAPER)


def pruned_search() -> Iterator[Row]:
    """New takes of 4 of the 5,000 people. Each has two items, so a top 5 holds three strangers."""
    items, probes = list(cyclographs(5000, 2, seed=0)), list(cyclographs(4, 1, seed=1))
    gallery = cyclo.make_gallery(items)
    start = time.perf_counter()
    hits = cyclo.search(probes[0], gallery)
    yield Row("First search of 10,000 items: sketching and compiling", time.perf_counter() - start)
    full = np.asarray(cyclo.distances(probes[0], gallery))
    assert np.array_equal(hits.indices, full.argsort(kind="stable")[:5])
    for top in (1, 5):
        work = f"Exact top {top} of 10,000 items, 208 x 384 uint8"
        row = beside_peers(
            work,
            lambda top=top: [cyclo.search(probe, gallery, top=top) for probe in probes],
            probes[0],
            items,
            target=100,
        )
        yield row._replace(seconds=row.seconds / len(probes))


def streaming() -> Iterator[Row]:
    """A new process opens and searches a stored gallery of the size that `cyclo enroll` makes."""
    script = (
        "import sys, pathlib, cyclo; from cyclo.io import store\n"
        "with store.reading(pathlib.Path(sys.argv[1])) as stored:\n"
        "    cyclo.search(stored.gallery[0], stored.gallery, partial=True, mean=True)"
    )
    clips = noise(11, 11, 2048, 1000, np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "people.db")
        command = [sys.executable, "-c", script, path]
        cache = {
            "JAX_COMPILATION_CACHE_DIR": folder,
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        for thousands in range(1, 101):
            store.add(path, f"person {thousands}", clips, {})
            if thousands in (1, 50, 100):
                if thousands == 1:
                    cold = process(command, cache)
                    yield Row("Process searching 1,000 stored items, cold", cold.seconds)
                seconds, peak = process(command, cache)
                work = f"Process searching {thousands},000 stored items, 11 x 2048 uint8"
                yield Row(
                    work, seconds, peak_mb=peak, note=f"{path.stat().st_size / 1e9:.2g} GB file"
                )

        def open_it() -> int:
            with store.reading(path) as stored:
                return len(stored.names)

        yield Row("Opening 100,000 stored items", *side_by_side(open_it))


def long_pair() -> Row:
    script = (
        "import numpy as np, cyclo\n"
        "a, b = np.random.default_rng(0).integers(0, 256, (2, 20_000, 384), np.uint8)\n"
        "print(cyclo.distance(a, b))"
    )
    seconds, peak = process([sys.executable, "-c", script])
    work = "Process matching one pair, 20,000 x 384 uint8"
    return Row(work, seconds, peak_mb=peak, note="the whole table would take 1,600 MB")
