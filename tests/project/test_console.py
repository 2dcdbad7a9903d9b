"""What both commands do around their work."""

import os
import subprocess
import sys
from importlib import metadata

import pytest

import cyclo.cli
import jaxtoon.cli
from jaxtoon.compile_cache import trim


@pytest.mark.parametrize("cli", [jaxtoon.cli, cyclo.cli])
def test_version(run_main, cli):
    expected = f"{cli.__name__.split('.')[0]} {metadata.version('jaxtoon')}\n"
    assert run_main(cli.main, "--version") == (0, expected, [])


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("warp a -o b --strength much", "--strength: could not convert string to float: 'much'"),
        ("warp a -o b --faces many", "--faces"),
        ("warp a -o b --strength", "--strength"),
        ("warp a -o b --bold", "--bold"),
        ("warp a", "--output"),
        ("wrap", "wrap"),
    ],
)
def test_a_mistake_in_the_flags_gets_one_line(run_main, args, cause):
    code, out, [line] = run_main(jaxtoon.cli.main, *args.split())
    assert (code, out) == (2, "") and line.startswith("jaxtoon: ") and line.isascii()
    assert cause in line and line.endswith("--help")


def test_a_torn_entry_of_the_compile_cache_is_replaced_in_silence(tmp_path):
    script = """
from jaxtoon import console
def command() -> None:
    import jax
    jax.jit(lambda x: x + 1)(1.0)
console.run("toy", "", command, [])
"""

    def run():
        env = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
        return subprocess.run([sys.executable, "-c", script], capture_output=True, env=env).stderr

    run()
    [entry] = tmp_path.iterdir()
    torn = entry.stat().st_size // 2
    os.truncate(entry, torn)
    assert run() == b""
    assert entry.stat().st_size > 1.5 * torn


def test_the_compile_cache_keeps_what_was_used_last(tmp_path):
    for name, used in [("a", 30), ("b", 10), ("c", 40), ("d", 20)]:
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (used, 0))
    trim(tmp_path, 250)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "c"]
