import itertools
import math

import jax
import numpy as np
import pytest
from tslearn.metrics import dtw, dtw_path_from_metric, dtw_subsequence_path, soft_dtw

import cyclo
from cyclo.matching.calls import enable_x64
from cyclo.matching.plans import bucket
from jaxtoon.errors import InputError


@pytest.mark.parametrize(("values", "band"), [(3, None), (20, 2)])
def test_distances_and_paths_agree_with_tslearn(draw, costs, values, band):
    limits = {"global_constraint": "sakoe_chiba", "sakoe_chiba_radius": band} if band else {}
    for n, m in [(1, 1), (1, 60), (64, 2), (40, 16), (64, 49), (60, 60), (50, 63)]:
        a, b = draw((n, m), values, np.float32)
        path, total = dtw_path_from_metric(costs(a, b), metric="precomputed", **limits)
        found = cyclo.align(a, b, band=band)
        assert found.path.tolist() == [list(cell) for cell in path]
        assert found.distance == pytest.approx(total, rel=1e-5)


@pytest.mark.parametrize("norm", [0.5, 2, 40, math.inf])
def test_any_norm(draw, reference, norm):
    a, b = draw((11, 14), 9)
    assert cyclo.distance(a, b, norm=norm) == pytest.approx(reference(a, b, norm), rel=1e-4)
    assert cyclo.distance(a, a, norm=norm) == 0


def test_bytes_give_exact_integers_past_the_reach_of_float32(draw, reference):
    a, b = draw((16, 15), 40_001)
    total = cyclo.distance(a, b)
    assert total.dtype == np.int32
    assert int(total) == int(reference(a, b)) > 2**25


def test_a_sum_too_large_for_int32_does_not_wrap():
    a, b = np.zeros((16, 600_000), np.uint8), np.full((1, 600_000), 255, np.uint8)
    assert cyclo.distance(a, b) == pytest.approx(16 * 600_000 * 255, rel=1e-3)


def test_a_partial_match_finds_the_stretch_from_either_side(draw):
    (whole,) = draw([14], 20)
    for first, final in [(0, 5), (4, 9), (11, 14), (0, 14)]:
        cells = [[i, first + i] for i in range(final - first)]
        found = cyclo.align(whole[first:final], whole, partial=True)
        assert (found.distance, found.path.tolist()) == (0, cells)
        assert cyclo.align(whole, whole[first:final], partial=True).path[:, ::-1].tolist() == cells


def test_a_path_costs_its_distance_across_stripes_and_windows(draw, costs, reference):
    for a, b in itertools.permutations(draw((100, 104, 110), 20), 2):
        total, path = cyclo.align(a, b, partial=True, band=1)
        assert int(total) == costs(a, b)[*path.T].sum() == reference(a, b, band=1, partial=True)
        assert {tuple(step) for step in np.diff(path, axis=0)} <= {(0, 1), (1, 0), (1, 1)}


def test_a_probe_is_taken_whole_even_when_it_is_the_longer(draw, reference):
    a, b = draw((15, 12), 20, np.float32)
    b[3:8], a[:] = a[::3], np.repeat(a[::3], 3, axis=0) + 1
    found = cyclo.align(a, b, partial="probe", cost="squared", mean=True)
    path, root = dtw_subsequence_path(a, b)
    assert (found.start, found.stop, found.steps) == (3, 8, 15)
    assert found.path.tolist() == [list(cell) for cell in path]
    assert found.distance == pytest.approx(root**2 / 15, rel=1e-4)


def test_the_squared_cost_gives_the_numbers_in_tslearns_and_aeons_manuals(draw):
    def squared(a, b):
        return cyclo.distance(a, b, cost="squared")

    assert squared([1, 2, 3], [1.0, 2.0, 2.0, 3.0]) == 0
    assert squared([1, 2, 3], [1.0, 2.0, 2.0, 3.0, 4.0]) == 1
    assert squared(np.arange(1, 11), np.arange(11, 21)) == 768
    table = cyclo.pairwise([[1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11, 12]], cost="squared")
    assert table.tolist() == [[0, 42, 292], [42, 0, 83], [292, 83, 0]]
    a, b = (each / 256 for each in draw((9, 14), 1, np.float32))
    assert squared(a, b) == pytest.approx(dtw(a, b) ** 2, rel=1e-5)
    soft = cyclo.soft_distance(a, b, cost="squared", gamma=np.float64(0.1))
    assert soft == pytest.approx(soft_dtw(a, b, gamma=0.1), rel=1e-4)


def test_leading_axes_broadcast_and_padding_is_not_read(draw, reference):
    a, b = np.stack(draw([9] * 2, 3, np.float32)), np.stack(draw([12] * 3, 3, np.float32))
    n, m = np.array([9, 4]), np.array([1, 12, 7])
    a[1, 4:], b[2, 7:] = np.nan, np.inf
    expected = [[reference(a[i, : n[i]], b[j, : m[j]]) for j in range(3)] for i in range(2)]
    found = cyclo.distance(a[:, None], b, lengths=(n[:, None], m))
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_doubles_that_float32_would_blur_give_the_right_value_or_an_error():
    a = 1.7e9 + np.arange(8.0)
    assert cyclo.distance(a, a + 0.25) == cyclo.align(a, a + 0.25).distance == 2
    assert cyclo.distance([0, 1_700_000_000], [0, 1_700_000_001]) == 1
    gallery = cyclo.make_gallery([a + 0.25, a])
    assert cyclo.search(a, gallery).distances.tolist() == [0, 2]
    with pytest.raises(InputError, match="jax_enable_x64"):
        jax.jit(lambda x: cyclo.distance(x, a))(a)
    with pytest.raises(InputError, match="jax_enable_x64"):
        jax.jit(cyclo.distances)(a, gallery)
    with enable_x64(True):
        found = jax.jit(cyclo.distances)(a, gallery)
    assert (found.dtype, found.tolist()) == (np.float64, [2, 0])
    assert jax.jit(cyclo.distance)(np.int32(a), np.int32(a) + 1) == 2


def test_buckets_are_few_and_waste_little():
    lengths = np.arange(64, 4097)
    padded = np.array([bucket(int(length)) for length in lengths])
    assert ((lengths <= padded) & (padded < 1.34 * lengths)).all()
    assert len(set(padded)) == 19


def test_two_long_sequences_do_not_build_the_table():
    long = jax.ShapeDtypeStruct((20_000, 64), np.uint8)
    memory = jax.jit(cyclo.distance).lower(long, long).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 20_000**2 * 4 / 20


def test_concrete_strips_inside_somebody_elses_jit(draw):
    a, b = draw((11, 14), 9)
    assert jax.jit(lambda: cyclo.distance(a, b, norm=2))() == cyclo.distance(a, b, norm=2)


def soft_least(gamma):
    return lambda options: -gamma * np.logaddexp.reduce(-np.array(options) / gamma)


def test_the_soft_distance_is_a_soft_minimum_over_paths(draw, reference):
    for (n, m), gamma in itertools.product([(2, 16), (13, 9)], [0.01, 30.0, 1000.0]):
        a, b = draw((n, m), 4)
        expected = reference(a, b, band=3, least=soft_least(gamma))
        assert cyclo.soft_distance(a, b, gamma=gamma, band=3) == pytest.approx(expected, rel=1e-4)
        assert expected <= reference(a, b, band=3)


def test_the_soft_gradient_matches_finite_differences(draw, reference):
    a, b = (each / 256 for each in draw((7, 10), 3, np.float32))
    b[0] = a[0]  # where the norm has a corner
    gradient = jax.grad(lambda x: cyclo.soft_distance(x, b, gamma=0.3, norm=2))(a)
    for cell in np.ndindex(a.shape):
        nudge = np.zeros(a.shape)
        nudge[cell] = 1e-6
        up, down = (reference(a + s * nudge, b, 2, least=soft_least(0.3)) for s in (1, -1))
        assert gradient[cell] == pytest.approx((up - down) / 2e-6, abs=1e-4)


def test_lists_and_flat_sequences_are_strips_of_one_value():
    assert cyclo.distance([0, 5, 5, 300], [0, 5, 298]) == 2


@pytest.mark.parametrize(
    ("b", "options", "message"),
    [
        (np.ones((3, 5)), {}, "5 values, not 4"),
        (np.ones((0, 4)), {}, "shape"),
        (np.ones((2, 3, 4)), {"lengths": ([1, 2, 3], 3)}, "do not broadcast"),
        (np.ones((3, 4)), {"lengths": (3, 4)}, "from 1 to 3"),
        (np.ones((3, 4)), {"lengths": 3}, "must be two"),
        ([[1, 2, 3, 4], [1]], {}, "differ in length"),
        (np.ones((3, 4)), {"cost": "cosine"}, "cost cosine"),
        (np.ones((3, 4)), {"cost": lambda x, y: x - y}, "one number"),
        (np.ones((3, 4)), {"cost": "squared", "norm": 2}, "not both"),
        (np.ones((3, 4)), {"partial": "item"}, "partial"),
        (np.full((3, 4), np.nan), {}, "NaN"),
        (np.full((3, 4), -1e300), {}, "beyond"),
        (np.ones((3, 4), complex), {}, "real numbers"),
        (np.ones((3, 4)), {"norm": 0}, "norm"),
        (np.ones((3, 4)), {"band": -1}, "band"),
        (np.ones((3, 4)), {"band": 0.1}, "band"),
        (np.ones((3, 4)), {"gamma": 0}, "gamma"),
    ],
)
def test_bad_input_is_named(b, options, message):
    with pytest.raises(InputError, match=message):
        (cyclo.soft_distance if "gamma" in options else cyclo.distance)(
            np.ones((3, 4)), b, **options
        )
