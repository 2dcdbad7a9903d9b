"""The matcher inside the caller's own transformations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cyclo


@pytest.fixture
def items(draw):
    return [each / 256 for each in draw([5, 8, 1, 7, 8, 6], 3, np.float32)]


def test_a_gallery_is_an_argument_of_jit_and_vmap_and_is_traced_once(items, reference):
    traces, expected = [], [[reference(a, b) for b in items] for a in items]

    @jax.jit
    def table(probes, gallery):
        traces.append(1)
        return jax.vmap(cyclo.distances, (0, None))(probes, gallery)

    gallery, backward = cyclo.make_gallery(items), cyclo.make_gallery(items[::-1])
    np.testing.assert_allclose(table(gallery, gallery), expected, rtol=1e-5)
    np.testing.assert_allclose(table(gallery, backward)[:, ::-1], expected, rtol=1e-5)
    assert len(traces) == 1
    np.testing.assert_allclose(jax.jit(cyclo.pairwise)(gallery), expected, rtol=1e-5)


def test_vmap_over_no_items_gives_no_distances(items):
    none = np.zeros((0, 6, 3), np.float32)
    assert jax.vmap(cyclo.distance, (None, 0))(items[0], none).shape == (0,)


def test_a_traced_search_is_the_direct_one(items):
    gallery, probes = cyclo.make_gallery(items + items), np.stack([items[1], items[4]])
    options = {"top": 4, "labels": list("abcabcaabbcc")}
    found = jax.jit(lambda a, g: cyclo.search(a, g, **options))(probes, gallery)
    direct = cyclo.search(probes, gallery, **options)
    assert found.indices.tolist() == direct.indices.tolist()
    np.testing.assert_allclose(found.distances, direct.distances, rtol=1e-5)


def test_gradients_reach_the_probe_and_the_gallery_along_the_path(items):
    a, gallery = items[1], cyclo.make_gallery(items)
    of_a, of_gallery = jax.grad(lambda *both: cyclo.distances(*both).sum(), (0, 1))(a, gallery)
    expected, padded = np.zeros_like(a), np.zeros((6, 8, 3))
    for b, of_b in zip(items, padded, strict=True):
        i, j = cyclo.align(a, b).path.T
        np.add.at(expected, i, np.sign(a[i] - b[j]))
        np.add.at(of_b, j, np.sign(b[j] - a[i]))
    np.testing.assert_allclose(of_a, expected)
    np.testing.assert_allclose(of_gallery.groups[0].strips, padded)
    assert not padded[1].any()  # a perfect match


def test_traced_lengths_and_values_never_give_a_plausible_wrong_number(items, reference):
    a, b = np.stack([items[1]] * 6), items[4]
    a[1, 2, 0], a[2, 7, 1], a[3, 5:] = np.inf, np.nan, np.nan
    n = np.array([8, 8, 8, 5, 0, 9])
    found = jax.jit(jax.vmap(lambda x, n: cyclo.align(x, b, lengths=(n, 6))))(a, n)
    whole, cut = reference(a[0], b[:6]), reference(a[3, :5], b[:6])
    np.testing.assert_allclose(found.distance, [whole, np.inf, np.nan, cut, np.nan, np.nan], 1e-5)
    path = cyclo.align(a[3, :5], b[:6]).path.tolist()
    assert found.path[3].tolist() == path + [[-1, -1]] * (15 - len(path))
    assert found.steps[3] == len(path)


def test_a_cost_function_may_hold_weights_that_are_being_learnt(items):
    a, b, weights = items[0], items[1], np.float32([1, 2, 3])

    def match(w):
        return cyclo.align(a, b, cost=lambda x, y: (w * (x - y) ** 2).sum())

    total, path = match(weights)
    slope, traced = jax.jit(jax.grad(match, has_aux=True))(weights)
    squares = ((a[path[:, 0]] - b[path[:, 1]]) ** 2).sum(axis=0)
    np.testing.assert_allclose(slope, squares, rtol=1e-5)
    assert total == pytest.approx(weights @ squares, rel=1e-5)
    assert traced[: len(path)].tolist() == path.tolist()


def test_second_derivatives_are_those_of_the_plain_scan(items):
    a, b = items[0], items[1]

    def plain(x):
        return cyclo.cumulative_costs(jnp.square(x[:, None] - b).sum(axis=2), gamma=0.5)[-1, -1]

    found = jax.jit(jax.hessian(lambda x: cyclo.soft_distance(x, b, gamma=0.5, cost="squared")))(a)
    np.testing.assert_allclose(found, jax.jit(jax.hessian(plain))(a), atol=1e-4)


def test_soft_gradients_in_a_batch_keep_at_most_four_floats_a_cell():
    batch = jax.ShapeDtypeStruct((64, 128, 64), np.float32)
    slope = jax.jit(jax.grad(lambda a, b: cyclo.soft_distance(a, b).sum()))
    memory = slope.lower(batch, batch).compile().memory_analysis()
    assert memory.temp_size_in_bytes <= 4 * 4 * 64 * 128**2


def test_the_squared_barycentre_is_the_mean_of_what_is_matched_with_it():
    rng = np.random.default_rng(0)
    bumps = np.exp(-(((np.arange(32) - rng.uniform(8, 24, (12, 1))) / 3) ** 2))
    centre = np.asarray(cyclo.barycentre(bumps, cost="squared"))[:, 0]
    totals, paths = cyclo.align(centre, bumps[..., None], cost="squared")
    matched = np.take_along_axis(bumps, paths[..., 1], axis=1)
    means = [matched[paths[..., 0] == row].mean() for row in range(32)]
    np.testing.assert_allclose(centre, means, atol=1e-3)
    assert totals.sum() < cyclo.pairwise(bumps, cost="squared").sum(axis=1).min()
    assert centre.max() > 0.9 > bumps.mean(axis=0).max()


def test_the_barycentre_under_norm_1_ignores_an_outlier():
    items = [[0, 0, 5, 9], [0, 5, 5, 9, 9], [0, 5, 9], [0, 5, 9, 9], [100, 100, 100]]
    np.testing.assert_allclose(cyclo.barycentre(items, length=3)[:, 0], [0, 5, 9], atol=1e-2)
