import numpy as np
import pytest


def costs_of(a, b, norm=1):
    return np.linalg.norm(np.float64(a)[:, None] - b, ord=norm, axis=-1)


def table_distance(a, b, norm=1, band=None, partial=False, mean=False, least=min):
    """The paper's equation 2, cell by cell."""
    cost = costs_of(*((a, b) if partial == "probe" else sorted((a, b), key=len)), norm)
    n, m = cost.shape
    table = np.full((n + 1, m + 1), np.inf)
    table[0, : None if partial else 1] = 0
    for i, j in np.ndindex(n, m):
        if band is None or min(m - n, 0) - band <= j - i <= max(m - n, 0) + band:
            table[i + 1, j + 1] = cost[i, j] + least(
                (table[i, j], table[i, j + 1], table[i + 1, j])
            )
    total = table[n].min() if partial else table[n, m]
    return total / (n if partial else m) if mean else total


@pytest.fixture
def reference():
    return table_distance


@pytest.fixture
def costs():
    return costs_of


@pytest.fixture
def draw():
    """Random sequences of the given lengths."""
    rng = np.random.default_rng(0)

    def sequences(lengths, values, dtype=np.uint8):
        return [rng.uniform(0, 256, (length, values)).astype(dtype) for length in lengths]

    return sequences
