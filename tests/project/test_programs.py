"""The traces that the commands keep."""

import jax
import numpy as np
import pytest

import jaxtoon
from jaxtoon import compile_cache
from jaxtoon.io.programs import Program

ONES = np.ones(3, np.float32)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Calls one function as a new process would; gives its result, and how often it was traced."""

    def run(values=ONES, *, members=1, source="", folder=tmp_path, ahead=False):
        traced = []

        def scaled(model):
            traced.append(True)
            return model.variables["values"] * model.architecture.members

        monkeypatch.setattr(compile_cache, "traces", compile_cache.Traces(folder, source))
        model = jaxtoon.Model({"values": values}, jaxtoon.Architecture(members=members))
        program = Program(scaled)
        if ahead:
            program.compile_ahead(model)
        return program(model).tolist(), len(traced)

    return run


def test_a_later_run_takes_new_values_without_tracing(run):
    assert run(ahead=True) == ([1, 1, 1], 1)
    assert run(2 * ONES) == ([2, 2, 2], 0)


def test_a_trace_serves_only_what_made_it(run, monkeypatch):
    run()
    assert run(members=5) == ([5, 5, 5], 1)
    assert run(ONES[:2]) == ([1, 1], 1)
    assert run(ONES.astype(np.int32))[1] == run(source="edited")[1] == 1
    with jax.default_matmul_precision("highest"):
        assert run()[1] == 1
    monkeypatch.setattr("importlib.metadata.version", lambda library: "99")
    assert run()[1] == 1


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:99] + b[100:]])
def test_a_damaged_trace_is_replaced(run, tmp_path, damage):
    run()
    [file] = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [([1, 1, 1], 1), ([1, 1, 1], 0)]


def test_a_cache_that_cannot_be_written_does_no_harm(run, tmp_path):
    (tmp_path / "file").touch()
    assert run(folder=tmp_path / "file" / "cache") == ([1, 1, 1], 1)
