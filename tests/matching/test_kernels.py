"""The plain scan against tslearn, and each tuned kernel against the plain scan."""

from functools import partial

import jax
import numpy as np
import pytest
from tslearn.metrics import SoftDTW, dtw_path_from_metric

import cyclo
from cyclo.core.alignment import Metric, plain_distance
from cyclo.core.costs import SQUARED, Norm
from cyclo.matching.backward import with_gradients, with_paths
from cyclo.matching.batches import Pairs, match_pairs
from cyclo.matching.plans import Plan

N = np.array([1, 21, 1, 21, 8, 9, 16, 17, 20, 5, 13], np.int32)
M = np.array([1, 1, 19, 19, 8, 17, 7, 16, 18, 5, 12], np.int32)


def test_the_plain_scan_agrees_with_tslearn(draw, costs):
    a, b = draw((7, 11), 3)
    table = cyclo.strip_costs(a, b)
    np.testing.assert_allclose(table, costs(a, b), rtol=1e-6)
    found = cyclo.cumulative_costs(table)
    for i, j in [(0, 10), (3, 2), (6, 10)]:
        total = dtw_path_from_metric(costs(a[: i + 1], b[: j + 1]), metric="precomputed")[1]
        assert found[i, j] == pytest.approx(total, rel=1e-5)
    soft = SoftDTW(costs(a, b), gamma=50.0)
    total, shares = jax.value_and_grad(lambda c: cyclo.cumulative_costs(c, gamma=50.0)[-1, -1])(
        table
    )
    assert total == pytest.approx(soft.compute(), rel=1e-5)
    np.testing.assert_allclose(shares, soft.grad(), atol=1e-4)


def by_kernel(kernel, xs, ys, gamma, metric, plan, dtype):
    index = np.arange(len(N), dtype=np.int32)
    match = partial(match_pairs, kernel, metric=metric, plan=plan, dtype=np.dtype(dtype))
    return jax.jit(match)(xs, ys, Pairs(index % len(xs), index, N, M, gamma), len(N))


@pytest.mark.parametrize(
    ("plan", "values", "probes", "metric"),
    [
        (Plan("diagonal", 4, 4, 19), 2, 11, Metric(band=1, partial=True)),
        (Plan("columns", 1, 8, 8), 13, 11, Metric(SQUARED, band=0)),
        (Plan("columns", 4, 4, 8), 25, 1, Metric(band=2, partial="probe")),
        (Plan("along", 4, 8, 4), 1024, 11, Metric(partial=True)),
        (Plan("folded", 4, 7, 10), 100, 1, Metric(band=3)),
        (Plan("plain", 16, 32, 19), 5, 1, Metric()),
    ],
)
def test_distances_and_paths_are_those_of_the_plain_scan(draw, plan, values, probes, metric):
    xs, ys = np.stack(draw([21] * probes, values)), np.stack(draw([19] * 11, values))
    xs[0, 0], ys[0, 0] = (np.arange(values) % 2 == side for side in (0, 1))
    xs[0, 0] *= 255  # the most that 16 bits must hold
    ys[0, 0] *= 255
    xs, dtype = (np.float32(xs), np.float32) if plan.kernel == "folded" else (xs, np.int32)
    totals, paths = by_kernel(with_paths, xs, ys, None, metric, plan, dtype)
    a, b = np.float32(xs[np.arange(11) % probes]), np.float32(ys)
    plain = jax.jit(jax.vmap(partial(plain_distance, gamma=None, metric=metric)))
    assert totals.tolist() == plain(a, b, N, M).tolist()
    for x, y, total, path in zip(a, b, totals.tolist(), np.asarray(paths), strict=True):
        i, j = path[: (path[:, 0] >= 0).sum()].T
        assert (np.abs(x[i] - y[j]) ** metric.cost.power).sum() == total
        assert set(zip(np.diff(i), np.diff(j), strict=True)) <= {(0, 1), (1, 0), (1, 1)}


@pytest.mark.parametrize(
    ("plan", "values", "probes", "metric", "soft"),
    [
        (Plan("diagonal", 4, 4, 19), 2, 11, Metric(band=1), True),
        (Plan("columns", 4, 8, 8), 9, 1, Metric(Norm(2)), True),
        (Plan("plain", 4, 8, 8), 3, 11, Metric(lambda x, y: 1 - x @ y / (x @ x)), True),
        (Plan("columns", 4, 8, 8), 9, 11, Metric(SQUARED, partial=True), False),
    ],
)
def test_the_backward_pass_is_the_plain_scans_gradient(draw, plan, values, probes, metric, soft):
    xs = np.stack(draw([21] * probes, values, np.float32)) / 256 + 0.1
    ys = np.stack(draw([19] * 11, values, np.float32)) / 256
    ys[np.arange(19) >= M[:, None]] = np.nan
    gamma = np.geomspace(0.01, 10, 11, dtype=np.float32) if soft else None
    totals, found = by_kernel(with_gradients, xs, ys, gamma, metric, plan, np.float32)
    plain = jax.value_and_grad(partial(plain_distance, metric=metric), (0, 1, 4))
    wanted, slopes = jax.jit(jax.vmap(plain))(xs[np.arange(11) % probes], ys, N, M, gamma)
    np.testing.assert_allclose(totals, wanted, rtol=1e-4, atol=1e-5)
    for ours, theirs in zip(found, slopes, strict=True):
        assert np.isfinite(ours).all()
        np.testing.assert_allclose(ours, 0 if theirs is None else theirs, rtol=1e-3, atol=1e-3)
