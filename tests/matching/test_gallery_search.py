import tracemalloc

import jax
import numpy as np
import pytest

import cyclo
from cyclo.core.alignment import Metric, accumulate
from cyclo.core.envelopes import Grain, choose_pools, sketch
from cyclo.io import store
from cyclo.matching import bounds, galleries, plans, scoring, searching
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


def test_a_band_narrows_the_work_and_keeps_every_lengths_answer(draw, reference):
    walk = (draw([140], 20)[0] // 128).cumsum(axis=0).astype(np.uint8)
    probe = walk[12:120]  # the items are shifted either way, so their paths press on the band
    items = [walk[24 * (length % 2) :][:length] for length in range(100, 116)]
    found = cyclo.distances(probe, cyclo.make_gallery(items), band=3)
    assert found.tolist() == [reference(probe, item, band=3) for item in items]
    layout = plans.Layout(16, 100, 115, probe.dtype)
    assert plans.plan(probe, layout, Metric(band=3), for_gradients=False)[1].columns < 50


def test_a_gallery_owns_a_copy_of_its_items(draw):
    items = draw([3, 9, 5], 20)
    gallery, second = cyclo.make_gallery(items), items[1].copy()
    items[1][:] = 0
    assert len(gallery) == 3
    np.testing.assert_array_equal(gallery[1], second, strict=True)
    assert not gallery[1].flags.writeable


def test_float_and_byte_strips_mix(draw, reference):
    first, second, probe = draw([5, 9, 7], 20)
    items = [first, second + 0.5]
    expected = [reference(probe, item) for item in items]
    np.testing.assert_allclose(cyclo.distances(probe, cyclo.make_gallery(items)), expected)


def test_a_traced_probe(draw, reference):
    *items, probe = draw([5, 20, 9, 7], 20, np.float32)
    gallery = cyclo.make_gallery(items)
    found = jax.jit(lambda a: cyclo.distances(a, gallery))(probe)
    np.testing.assert_allclose(found, [reference(probe, item) for item in items], rtol=1e-5)


def test_new_lengths_reuse_compiled_code(draw, monkeypatch):
    traces = []

    def counted(*arrays, **options):
        traces.append(options)
        return accumulate(*arrays, **options)

    monkeypatch.setattr(scoring, "accumulate", counted)
    for longest in range(161, 209, 6):
        gallery = cyclo.make_gallery(draw([longest, 130, 150], 7))
        for probe in draw(range(129, 257, 21), 7):
            cyclo.distances(probe, gallery)
    assert len(traces) == 1


def test_blocks_stay_small_however_large_the_gallery():
    gallery = cyclo.make_gallery(np.zeros((300, 208, 384), np.uint8))
    assert max(block.strips.nbytes for block in gallery.blocks) < 4e6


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
        return scoring.score_some(a, part, chosen, metric)

    monkeypatch.setattr(searching, "score_some", counted)
    for a in (probe, items[7], 255 - probe):
        full = np.asarray(cyclo.distances(a, gallery, **options))
        for top in (1, 5, 40):
            matched.clear()
            hits = cyclo.search(a, gallery, top=top, **options)
            assert hits.indices.tolist() == full.argsort(kind="stable")[:top].tolist()
            np.testing.assert_array_equal(hits.distances, full[hits.indices], strict=True)
            assert sum(matched) < len(items) / 2


def test_an_earlier_twin_wins_even_when_its_bound_looks_worst(turns, monkeypatch):
    probe, items, gallery = turns
    misleading = np.linspace(1, 0, len(items))
    misleading[0], misleading[500] = cyclo.distances(probe, gallery)[0], 0
    monkeypatch.setattr(searching, "lower_bounds", lambda a, part, some, *_: misleading[some])
    assert cyclo.search(probe, gallery, top=1).indices.tolist() == [0]


@pytest.mark.parametrize("grain", [Grain(8, 5), Grain(1, 4)])
@pytest.mark.parametrize("metric", [Metric(), Metric(2.0, mean=True)])
def test_bounds_hold_even_where_they_are_tight(grain, metric):
    """Flat pieces lose nothing to a sketch, so a run too many or a strip left out would show."""
    rng = np.random.default_rng(2)

    def steps(length):
        levels = np.repeat(rng.choice([0, 60, 200], 6), 8)[:length]
        return np.repeat(levels[:, None], 100, axis=1).astype(np.uint8)

    gallery = cyclo.make_gallery([steps(length) for length in rng.integers(33, 49, 300)])
    closest = 0
    for probe in map(steps, [40, 41, 47, 48] * 3):
        found = bounds.lower_bounds(probe, gallery, np.arange(300), metric, grain)
        full = scoring.score(probe, gallery, metric)
        assert (found <= full).all()
        closest = max(closest, (found[full > 0] / full[full > 0]).max())
    assert closest > 0.99


def test_the_last_envelope_takes_the_strips_left_over():
    counts = np.arange(32, dtype=np.float32)[None, :, None]
    runs = sketch(counts, np.array([19]), np.ones((1, 1), np.float32), 8)
    assert runs[0, :2].tolist() == [[0, -7], [8, -18]]


def test_items_shorter_than_a_run_are_bounded():
    gallery = cyclo.make_gallery([np.full((length, 4), 9.0) for length in (1, 3, 7, 9)])
    found = bounds.lower_bounds(
        np.zeros((32, 4), "f4"), gallery, np.arange(4), Metric(), Grain(8, 1)
    )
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
        ([np.ones((3, 5))], {}, "probe: strips have 20 values"),
        ([np.ones((3, 20))], {"top": 0}, "top"),
        ([np.ones((3, 20))], {"labels": []}, "labels"),
        ([np.ones((3, 20))], {"labels": [1, 2]}, "labels"),
    ],
)
def test_bad_input_is_named(items, options, message):
    with pytest.raises(InputError, match=message):
        cyclo.search(np.ones((3, 20), np.uint8), items, **options)
