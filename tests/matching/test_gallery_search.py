import tracemalloc

import jax
import numpy as np
import pytest

import cyclo
from cyclo.core.alignment import Metric
from cyclo.core.costs import SQUARED, Norm
from cyclo.io import store
from cyclo.matching import bounds, calls, galleries, scoring, searching
from cyclo.matching.batches import match_pairs
from cyclo.matching.sketches import Grain, choose_pools, sketch
from jaxtoon.errors import InputError


@pytest.mark.parametrize(
    ("values", "dtype", "options"),
    [
        (20, np.uint8, {}),
        (20, np.float32, {"partial": True, "mean": True, "norm": 2}),
        (2, np.uint8, {"band": 0, "mean": True}),
        (2, np.float32, {"partial": True, "band": 2}),
    ],
)
def test_mixed_lengths_agree_with_the_table(draw, reference, values, dtype, options):
    items = draw([2, 64, 1, 49, 16, 64, 33, 55], values, dtype)
    gallery = cyclo.make_gallery(items)
    for probe in draw([33, 55, 62], values, dtype):
        expected = [reference(probe, item, **options) for item in items]
        found = cyclo.distances(probe, gallery, **options)
        np.testing.assert_allclose(found, expected, rtol=1e-5 if options else 0)


def test_a_band_keeps_every_lengths_answer(draw, reference):
    walk = (draw([140], 20)[0] // 128).cumsum(axis=0).astype(np.uint8)
    probe = walk[12:120]  # the items are shifted either way, so their paths press on the band
    items = [walk[24 * (length % 2) :][:length] for length in range(100, 116)]
    found = cyclo.distances(probe, cyclo.make_gallery(items), band=3)
    assert found.tolist() == [reference(probe, item, band=3) for item in items]


def test_a_gallery_owns_a_copy_of_its_items(draw):
    items = draw([3, 9, 5], 20)
    gallery, second = cyclo.make_gallery(items), items[1].copy()
    items[1][:] = 0
    assert len(gallery) == 3
    np.testing.assert_array_equal(gallery[1], second, strict=True)
    assert not gallery[1].flags.writeable


def test_wide_float_and_byte_strips_mix(draw, reference):
    first, second, probe = draw([5, 9, 7], 101)
    items = [first, second + 0.5]
    expected = [reference(probe, item, band=1) for item in items]
    np.testing.assert_allclose(cyclo.distances(probe, cyclo.make_gallery(items), band=1), expected)


def test_one_array_with_lengths_is_the_same_gallery_as_a_list(draw):
    stacked, lengths = np.stack(draw([13] * 5, 20, np.float32)), [5, 13, 1, 8, 12]
    items = [item[:length].copy() for item, length in zip(stacked, lengths, strict=True)]
    stacked[2, 1:] = np.nan
    gallery = cyclo.make_gallery(stacked, lengths=lengths)
    assert gallery.lengths.tolist() == lengths
    for found, item in zip(gallery, items, strict=True):
        np.testing.assert_array_equal(found, item, strict=True)


def test_one_long_item_does_not_pad_all_the_others(draw, reference, monkeypatch):
    monkeypatch.setattr(galleries, "_SMALL_BYTES", 0)
    items = draw([3, 4, 64, 2, 4, 3, 1, 2], 2)
    gallery = cyclo.make_gallery(items)
    assert sum(group.strips.nbytes for group in gallery.groups) < 4 * sum(map(np.size, items))
    expected = [[reference(a, b) for b in items] for a in items]
    assert cyclo.pairwise(gallery).tolist() == expected
    assert jax.jit(cyclo.distances)(items[1], gallery).tolist() == expected[1]
    with pytest.raises(InputError, match="split by items"):
        jax.jit(cyclo.distances)(items[1], jax.tree.map(lambda leaf: leaf[:1], gallery))


@pytest.mark.parametrize("options", [{"band": 2}, {"partial": True}])
def test_pairwise_matches_each_pair_once_where_it_is_symmetric(
    draw, reference, monkeypatch, options
):
    items, counts = draw([9, 16, 16, 1, 12, 16, 5], 1, np.float32), []

    def counted(x, y, pairs, metric):
        counts.append(len(pairs.i))
        return calls.listed_distances(x, y, pairs, metric)

    monkeypatch.setattr(scoring, "listed_distances", counted)
    monkeypatch.setattr(scoring, "_LISTED_PAIRS", 28)
    expected = np.array([[reference(a, b, **options) for b in items] for a in items])
    np.testing.assert_allclose(cyclo.pairwise(items, **options), expected, rtol=1e-5)
    assert sum(counts) == (49 if "partial" in options else 28)
    np.testing.assert_allclose(cyclo.pairwise(items[:4], items, **options), expected[:4], rtol=1e-5)


def test_new_lengths_reuse_compiled_code(draw, monkeypatch):
    traces = []

    def counted(*arrays, **options):
        traces.append(options)
        return match_pairs(*arrays, **options)

    monkeypatch.setattr(calls, "match_pairs", counted)
    for longest in range(161, 209, 6):
        gallery = cyclo.make_gallery(draw([longest, 130, 150][: 2 + longest % 4 // 2], 7))
        for probe in draw(range(161, 209, 9), 7):
            cyclo.distances(probe, gallery)
    assert len(traces) == 1


@pytest.fixture(scope="module")
def turns():
    """Smooth sequences, of which every fifth is there twice, and a probe like the first."""
    rng = np.random.default_rng(1)

    def turn(look, length):
        path = np.stack([np.interp(np.linspace(0, 3, length), range(4), row) for row in look], 1)
        return (np.tile(path, 25) + rng.normal(0, 2, (length, 100))).clip(0, 255).astype(np.uint8)

    looks = rng.uniform(0, 255, (500, 4, 4))
    items = [turn(look, rng.integers(33, 49)) for look in looks]
    items += items[::5]
    return turn(looks[0], 45), items, cyclo.make_gallery(items)


@pytest.mark.parametrize("options", [{}, {"norm": 2, "mean": True}])
def test_search_skips_most_items_and_equals_the_full_search(turns, monkeypatch, options):
    probe, items, gallery = turns
    matched = []

    def counted(a, part, chosen, metric):
        matched.append(len(chosen))
        return scoring.some_distances(a, part, chosen, metric)

    monkeypatch.setattr(searching, "some_distances", counted)
    for a in (probe, items[7], 255 - probe):
        full = np.asarray(cyclo.distances(a, gallery, **options))
        for top in (1, 5, 40):
            matched.clear()
            hits = cyclo.search(a, gallery, top=top, **options)
            assert hits.indices.tolist() == full.argsort(kind="stable")[:top].tolist()
            np.testing.assert_array_equal(hits.distances, full[hits.indices], strict=True)
            assert sum(matched) < len(items) / 2


def test_several_probes_and_several_parts_give_what_each_alone_does(turns):
    probe, items, gallery = turns
    probes, pieces = (
        [probe, items[7], items[9][:40]],
        [cyclo.make_gallery(items[:500]), *items[500:]],
    )
    alone = np.array([cyclo.search(a, gallery) for a in probes]).swapaxes(0, 1)
    np.testing.assert_array_equal(cyclo.search(probes, gallery), alone)
    np.testing.assert_array_equal(cyclo.search(probes, iter(pieces)), alone)


def test_an_earlier_twin_wins_even_when_its_bound_looks_worst(turns, monkeypatch):
    probe, items, gallery = turns
    misleading = np.linspace(1, 0, len(items))
    misleading[0], misleading[500] = cyclo.distances(probe, gallery)[0], 0
    monkeypatch.setattr(searching, "lower_bounds", lambda a, part, some, *_: misleading[some])
    assert cyclo.search(probe, gallery, top=1).indices.tolist() == [0]


@pytest.mark.parametrize(
    ("grain", "metric"),
    [
        (Grain(8, 5), Metric()),
        (Grain(8, 5), Metric(SQUARED)),
        (Grain(1, 4), Metric(Norm(2), mean=True)),
    ],
)
def test_bounds_hold_even_where_they_are_tight(grain, metric):
    """Flat pieces lose nothing to a sketch, so a run too many or a strip left out would show."""
    rng = np.random.default_rng(2)

    def steps(length):
        levels = np.repeat(rng.choice([0, 60, 200], 6), 8)[:length]
        return np.repeat(levels[:, None], 100, axis=1).astype(np.uint8)

    gallery = cyclo.make_gallery([steps(length) for length in rng.integers(33, 49, 300)])
    closest = 0
    for probe in map(steps, [40, 41, 47, 48] * 3):
        one = cyclo.make_gallery([probe])
        found = bounds.lower_bounds(one, gallery, np.arange(300), metric, grain)
        full = scoring.table(one, gallery, None, metric)[0]
        assert (found <= full).all()
        closest = max(closest, (found[full > 0] / full[full > 0]).max())
    assert closest > 0.99


def test_the_last_envelope_takes_the_strips_left_over():
    counts = np.arange(32, dtype=np.float32)[None, :, None]
    runs = sketch(counts, np.array([19]), np.ones((1, 1), np.float32), 8)
    assert runs[0, :2].tolist() == [[0, -7], [8, -18]]


def test_items_shorter_than_a_run_are_bounded():
    gallery = cyclo.make_gallery([np.full((length, 4), 9.0) for length in (1, 3, 7, 9)])
    probe = cyclo.make_gallery([np.zeros((32, 4))])
    found = bounds.lower_bounds(probe, gallery, np.arange(4), Metric(), Grain(8, 1))
    assert ((found > 0) & (found <= 32 * 4 * 9)).all()


def test_pools_hold_values_that_move_together():
    channels = np.random.default_rng(0).normal(size=(99, 3))
    np.testing.assert_array_equal(choose_pools(np.tile(channels, 4), 4), np.tile(np.eye(3), (4, 1)))


@pytest.mark.parametrize("people", [3, 150])
def test_labels_give_each_person_once(turns, people):
    probe, items, gallery = turns
    labels = np.array([f"person {index % people}" for index in range(len(items))])
    full, expected = np.asarray(cyclo.distances(probe, gallery)), {}
    for index in full.argsort(kind="stable"):
        expected.setdefault(labels[index], index)
    assert cyclo.search(probe, gallery, labels=labels).indices.tolist() == [*expected.values()][:5]


def test_a_stored_gallery_is_streamed_to_the_same_answer(turns, tmp_path, monkeypatch):
    probe, items, _ = turns
    items, path = items[499::-1], tmp_path / "people.db"
    store.add(path, "Ada", items, {})
    whole, labels = cyclo.make_gallery(items), np.arange(500) % 70
    monkeypatch.setattr(galleries, "_PART_ITEMS", 200)
    with store.reading(path) as stored:
        found = cyclo.distances(probe, stored.gallery)
        hits = cyclo.search(probe, stored.gallery, labels=labels)
    np.testing.assert_array_equal(found, cyclo.distances(probe, whole))
    np.testing.assert_array_equal(hits, cyclo.search(probe, whole, labels=labels))


def test_streaming_holds_a_few_parts_at_most(monkeypatch):
    monkeypatch.setattr(galleries, "_PART_BYTES", 1 << 21)
    probe = np.zeros((16, 2048), np.uint8)
    cyclo.search(probe, [probe] * 64)
    tracemalloc.start()
    hits = cyclo.search(probe, (probe + index % 251 for index in range(1, 2049)), top=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert hits.indices.tolist() == [250, 501]
    assert peak < 2048 * probe.nbytes / 4


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        ([], {}, "no items"),
        ([np.ones((3, 20)), np.ones((3, 5))], {}, "item 1: strips have 5 values"),
        ([np.ones((3, 20)), np.full((2, 20), np.nan)], {}, "item 1: a value is NaN"),
        (np.ones((2, 2, 3, 20)), {}, "shape"),
        (7, {}, "not a collection"),
        ([np.ones((3, 5))], {}, "probe: strips have 20 values"),
        ([np.ones((3, 20))], {"top": 0}, "top"),
        ([np.ones((3, 20))], {"labels": []}, "labels"),
        ([np.ones((3, 20))], {"labels": [1, 2]}, "labels"),
    ],
)
def test_bad_input_is_named(items, options, message):
    with pytest.raises(InputError, match=message):
        cyclo.search(np.ones((3, 20), np.uint8), items, **options)
