"""Fixtures that suites share. Real data lies beside the checkout and is never committed."""

import logging
import os
from pathlib import Path

import jaxtyping
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Tests never touch the network, and compiled code is shared between the processes they start.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.setdefault(
    "JAX_COMPILATION_CACHE_DIR", str(Path(__file__).resolve().parents[1] / ".jax_cache")
)
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")

# Every function is held to its shape annotations. The processes that tests start run as users' do.
jaxtyping.install_import_hook(["jaxtoon", "cyclo"], "shape_checks.checked")


def pytest_configure():
    import jax  # only now: it reads the environment above

    jax.config.update("jax_numpy_dtype_promotion", "strict")


@pytest.fixture(autouse=True)
def _plain_logging():
    """A command sends notices to the stderr of its own test; later tests read them in `caplog`."""
    yield
    for package in ("jaxtoon", "cyclo"):
        logging.getLogger(package).handlers.clear()
        logging.getLogger(package).propagate = True


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keep datasets and the like out of the user's cache."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    """An empty working folder and cache, and no YuNet."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("JAXTOON_YUNET", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / ".cache")


@pytest.fixture
def run_main(capsys):
    """Runs a command's `main` and gives its exit code, stdout and the lines of stderr."""

    def run_main(main, *args):
        code = 0
        try:
            main([str(arg) for arg in args])
        except SystemExit as exit:
            code = exit.code
        out, err = capsys.readouterr()
        logging.getLogger("cyclo").handlers.clear()  # they write to the stream that capsys closes
        return code, out, [line for line in err.splitlines() if "using the Viola" not in line]

    return run_main


@pytest.fixture(scope="session")
def shared():
    """The folder of real data. Without it a test skips, except in CI, where it fails."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def yunet_file(shared):
    return shared / "models" / "face_detection_yunet_2023mar.onnx"
