"""Other libraries' dynamic time warping, as calls that are ready to be timed.

Each computes its default and fastest cost, the squared difference, on every core. Inputs are
converted to its own types and layout beforehand.
"""

import os
from collections.abc import Callable, Sequence

import jax
import numpy as np

Calls = dict[str, Callable[[], object]]

CORES = os.cpu_count()


def one_against_many(probe: np.ndarray, items: Sequence[np.ndarray]) -> Calls:
    """tsdistances and wildboar cannot warp several values of a strip together."""
    from aeon.distances import dtw_pairwise_distance
    from dtaidistance import dtw_ndim
    from tslearn.metrics import cdist_dtw
    from tslearn.utils import to_time_series_dataset

    rows = [np.array(each, np.float64) for each in (probe, *items)]
    columns, padded = [np.ascontiguousarray(each.T) for each in rows], to_time_series_dataset(rows)
    if len({len(each) for each in rows}) == 1:
        rows, columns = np.stack(rows), np.stack(columns)
    block = (1, len(rows)), (0, 1), False  # rows are what it shares between cores
    return {
        "tslearn": lambda: cdist_dtw(padded[1:], padded[:1], n_jobs=CORES),
        "aeon": lambda: dtw_pairwise_distance(columns[1:], columns[:1], n_jobs=CORES),
        "dtaidistance": lambda: dtw_ndim.distance_matrix_fast(rows, block=block, compact=True),
    }


def all_pairs(series: np.ndarray, band: int | None) -> Calls:
    """For series of single values, (count, length)."""
    from aeon.distances import dtw_pairwise_distance
    from dtaidistance.dtw import distance_matrix_fast
    from tsdistances import dtw_distance
    from wildboar.distance import pairwise_distance

    part = 1.0 if band is None else band / series.shape[1]
    window = None if band is None else band + 1
    return {
        "tsdistances": lambda: dtw_distance(series, band=part, par=True),
        "wildboar": lambda: pairwise_distance(
            series, metric="dtw", metric_params={"r": part}, n_jobs=CORES
        ),
        "dtaidistance": lambda: distance_matrix_fast(series, window=window, compact=True),
        "aeon": lambda: dtw_pairwise_distance(series, window=band and part, n_jobs=CORES),
    }


def soft_gradients(a: np.ndarray, b: np.ndarray) -> Calls:
    """The gradient in `a` of the summed soft distances of a batch of pairs, with gamma 1."""
    import pysdtw
    import torch
    from ott.geometry.costs import SoftDTW

    by_ott = jax.jit(jax.grad(lambda x, y: jax.vmap(SoftDTW(gamma=1.0))(x, y).sum()))
    match = pysdtw.SoftDTW(gamma=1.0, use_cuda=False)
    x, y = torch.tensor(a, requires_grad=True), torch.tensor(b)
    return {
        "OTT-JAX": lambda: np.asarray(by_ott(a, b)),
        "pysdtw": lambda: torch.autograd.grad(match(x, y).sum(), x)[0].numpy(),
    }
