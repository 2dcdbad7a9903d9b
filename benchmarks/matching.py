"""Matching speed beside other libraries, inside the caller's own `jit`, and at scale.

A row takes the fastest of the peers in `dtw_peers`. Where they would take seconds they are timed
on a sample and scaled up, and the row's note says so. Ours and theirs are both best times.
Galleries are made before the clock starts, except for `pairwise`, and every result is waited for.
"""

import math
import sys
import time
import timeit
import warnings
from collections.abc import Callable, Iterator, Sequence

import cv2
import jax
import numpy as np

import cyclo
from benchmarks import dtw_peers
from benchmarks.harness import SHARED, Row, process

PEER_VALUES = 1e8  # compared in one timed call of a peer, roughly
PEER_CELLS = 3e7  # the same for series of single values
PAPER = 208, 384  # the mean clip of the paper's database, with strips of 128 colour pixels
GALLERIES = [  # shortest and longest length, values, items, type, cost, target
    (208, 208, 384, 256, np.uint8, None, 40),
    (208, 208, 384, 128, np.float32, None, 25),
    (208, 208, 384, 128, np.float32, "squared", 25),
    (120, 120, 17, 500, np.float32, None, 4),
    (98, 290, 24, 300, np.float32, None, 4),
    (60, 60, 39, 1000, np.float32, None, 4),
    (100, 200, 50, 300, np.uint8, None, 4),
    (50, 150, 3, 500, np.float32, None, None),
    (13, 13, 1000, 1000, np.float32, None, None),
    (5, 11, 2048, 1000, np.uint8, None, None),
]
SERIES = [(1000, 24), (400, 60), (200, 150), (100, 500), (50, 1000)]  # count and length


def run() -> Iterator[Row]:
    warnings.filterwarnings("ignore", module="aeon|numba|sklearn|tslearn|wildboar")
    for part in (galleries, all_pairs, inside_jit, soft_gradients, pruned_search, at_scale):
        yield from part()


def noise(shortest: int, longest: int, values: int, count: int, dtype: type) -> list[np.ndarray]:
    """The time of a full search does not depend on what the strips hold."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(shortest, longest + 1, count)
    return [rng.integers(0, 256, (length, values), np.uint8).astype(dtype) for length in lengths]


def best_time(call: Callable[[], object]) -> float:
    """The least of at least 3 warm calls, over at least 0.3 s.

    Calls are not taken in turn: the peers' idle threads spin for a while, and slow whoever is next.
    """
    jax.block_until_ready(call())
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.3:
        times.append(timeit.timeit(lambda: jax.block_until_ready(call()), number=1))
    return min(times)


def beside(
    work: str, seconds: float, peers: dtw_peers.Calls, scale: float, target: float | None
) -> Row:
    theirs, name = min((best_time(call), name) for name, call in peers.items())
    note = f"peer scaled from 1/{round(scale, 1):,g} of the cells" if scale > 1 else ""
    return Row(work, seconds, name, theirs * scale, target, note=note)


def beside_a_sample(
    work: str, seconds: float, probe: np.ndarray, items: Sequence, target: float | None
) -> Row:
    sample = items[: 2 * math.ceil(PEER_VALUES / (len(probe) ** 2 * (probe.shape[1] + 8)) / 2)]
    scale = sum(map(len, items)) / sum(map(len, sample))
    return beside(work, seconds, dtw_peers.one_against_many(probe, sample), scale, target)


def described(shortest: int, longest: int, values: int, count: int, dtype: type) -> str:
    lengths = shortest if shortest == longest else f"{shortest} to {longest}"
    return f"{count:,} items, {lengths} x {values} {dtype.__name__}"


def galleries() -> Iterator[Row]:
    for *shape, cost, target in GALLERIES:
        yield all_distances(shape, cost, target)


def all_distances(shape: Sequence, cost: str | None, target: float | None) -> Row:
    items = noise(*shape)
    probe, gallery = items[0], cyclo.make_gallery(items)
    seconds = best_time(lambda: cyclo.distances(probe, gallery, cost=cost))
    work = f"`distances`, {described(*shape)}" + (f", {cost}" if cost else "")
    return beside_a_sample(work, seconds, probe, items, target)


def all_pairs() -> Iterator[Row]:
    for count, length in SERIES:
        for band in (None, length // 10):
            yield all_pairs_of(count, length, band)


def all_pairs_of(count: int, length: int, band: int | None) -> Row:
    walks = np.random.default_rng(0).normal(size=(count, length)).cumsum(axis=1)
    seconds = best_time(lambda: cyclo.pairwise(walks, cost="squared", band=band))
    some = min(count, max(16, int(math.sqrt(2 * PEER_CELLS) / length)))
    work = f"`pairwise`, {count:,} series of {length:,}" + (f", band {band}" if band else "")
    scale = math.comb(count, 2) / math.comb(some, 2)
    return beside(work, seconds, dtw_peers.all_pairs(walks[:some], band), scale, 3)


def inside_jit() -> Iterator[Row]:
    for shape in (
        (208, 208, 384, 128, np.uint8),
        (208, 208, 384, 128, np.float32),
        (98, 290, 24, 300, np.float32),
        (300, 300, 1, 1000, np.float32),
    ):
        yield from jitted(shape)


def jitted(shape: Sequence) -> Iterator[Row]:
    items = noise(*shape)
    probe, gallery = items[0], cyclo.make_gallery(items)
    direct = best_time(lambda: cyclo.distances(probe, gallery))
    programs = {"jit(distances)": (jax.jit(cyclo.distances), gallery)}
    if shape[0] == shape[1]:
        mapped = jax.jit(jax.vmap(cyclo.distance, (None, 0)))
        programs["jit(vmap(distance))"] = mapped, np.stack(items)
    for name, (program, others) in programs.items():
        arrays = jax.device_put((probe, others))
        seconds = best_time(lambda program=program, arrays=arrays: program(*arrays))
        yield Row(f"`{name}`, {described(*shape)}", seconds, "the direct call", direct, 0.5)


def soft_gradients() -> Iterator[Row]:
    for shape in ((64, 128, 64), (64, 256, 2), (256, 50, 13)):
        yield soft_gradient(*shape)


def soft_gradient(pairs: int, length: int, values: int) -> Row:
    a, b = np.random.default_rng(0).random((2, pairs, length, values), np.float32)
    gradient = jax.grad(lambda x, y: cyclo.soft_distance(x, y, cost="squared").sum())
    ours, peers = jax.jit(gradient).lower(a, b).compile(), dtw_peers.soft_gradients(a, b)
    np.testing.assert_allclose(ours(a, b), peers["pysdtw"](), atol=0.02)
    floats = ours.memory_analysis().temp_size_in_bytes / a.itemsize / (pairs * length**2)
    work = f"Gradient of {pairs} soft distances, {length} x {values}, squared"
    row = beside(work, best_time(lambda: ours(a, b)), peers, 1, 3)
    return row._replace(note=f"{floats:.1f} floats a cell")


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
        seconds = best_time(lambda top=top: cyclo.search(probes, gallery, top=top)) / len(probes)
        yield beside_a_sample(work, seconds, probes[0], items, target=100)


def at_scale() -> Iterator[Row]:
    rng, shape = np.random.default_rng(0), (5, 13, 256, 100_000, np.uint8)
    clips = rng.integers(0, 256, (100_000, 13, 256), np.uint8)
    lengths, start = rng.integers(5, 14, len(clips)), time.perf_counter()
    gallery = cyclo.make_gallery(clips, lengths=lengths)
    yield Row(f"`make_gallery` from one array, {described(*shape)}", time.perf_counter() - start)
    seconds = best_time(lambda: cyclo.search(clips[0], gallery, norm=2, partial=True, mean=True))
    yield Row("`search` of that gallery, partial, norm 2", seconds)
    yield long_pair()


def long_pair() -> Row:
    script = (
        "import numpy as np, cyclo\n"
        "a, b = np.random.default_rng(0).integers(0, 256, (2, 20_000, 384), np.uint8)\n"
        "print(cyclo.distance(a, b))"
    )
    seconds, peak = process([sys.executable, "-c", script])
    work = "Process matching one pair, 20,000 x 384 uint8"
    return Row(work, seconds, peak_mb=peak, note="the whole table would take 1,600 MB")
