import itertools
import math

import jax
import numpy as np
import pytest
from tslearn.metrics import dtw_path_from_metric

import cyclo
from cyclo.core.alignment import Metric, Stripes, accumulate
from cyclo.matching.shapes import bucket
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
        assert total == costs(a, b)[*path.T].sum() == reference(a, b, band=1, partial=True)
        assert {tuple(step) for step in np.diff(path, axis=0)} <= {(0, 1), (1, 0), (1, 1)}


@pytest.mark.parametrize(("values", "partial"), [(2, False), (32, True)])
def test_what_the_padding_holds_never_matters(draw, reference, values, partial):
    a, *items = draw([32] * 5, values)
    metric, stripes = Metric(partial=partial), Stripes(16, 32, np.dtype(np.int32), plain=False)
    match = jax.jit(lambda *arrays: accumulate(*arrays, None, metric=metric, stripes=stripes)[0])
    lengths = np.array([1, 15, 17, 32])
    for n in (1, 14, 15, 16, 17, 30):
        real = [
            reference(a[:n], b[:m], partial=partial) for b, m in zip(items, lengths, strict=True)
        ]
        assert match(a, n, np.stack(items), lengths).tolist() == real


def test_buckets_are_few_and_waste_little():
    lengths = np.arange(64, 4097)
    padded = np.array([bucket(int(length)) for length in lengths])
    assert ((lengths <= padded) & (padded < 1.34 * lengths)).all()
    assert len(set(padded)) == 19


def test_two_long_sequences_do_not_build_the_table():
    long = jax.ShapeDtypeStruct((20_000, 64), np.uint8)
    memory = jax.jit(cyclo.distance).lower(long, long).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 20_000**2 * 4 / 20


def test_jit_vmap_and_grad(draw, reference):
    a, *others = draw([9] * 4, 5, np.float32)
    both = jax.jit(jax.vmap(jax.value_and_grad(cyclo.distance), (None, 0)))
    for b, total, gradient in zip(others, *both(a, np.stack(others)), strict=True):
        i, j = cyclo.align(a, b).path.T
        expected = np.zeros_like(a)
        np.add.at(expected, i, np.sign(a[i] - b[j]))
        assert total == pytest.approx(reference(a, b), rel=1e-5)
        np.testing.assert_allclose(gradient, expected)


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
        (np.ones((2, 3, 4)), {}, "shape"),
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
