"""The commands' use of JAX's persistent cache of compiled code: bounded, and mending itself."""

import atexit
import hashlib
import os
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

MAX_BYTES = 256 << 20
# JAX reports a fault of the cache only by this warning, and then compiles as if it had none.
_FAULT = r"Error (reading|writing) persistent compilation cache entry for '([\w.-]*)"


class Traces(NamedTuple):
    """Where `jaxtoon.io.programs` keeps its traces, and a digest of the source that made them."""

    folder: Path
    source: str


traces: Traces | None = None  # only a command keeps any


def keep_compiled_code() -> None:
    """Turn the cache on through the environment, so that JAX is not loaded yet."""
    global traces
    own = platformdirs.user_cache_path("jaxtoon") / "compiled"
    folder = Path(os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(own)))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    traces = Traces(own, _source_digest())
    atexit.register(trim, own, MAX_BYTES)
    show_other = warnings.showwarning

    def show(message: Warning | str, *details: Any, **named: Any) -> None:
        if fault := re.match(_FAULT, str(message)):
            _forget(folder, fault[2])
        else:
            show_other(message, *details, **named)

    warnings.filterwarnings("always", _FAULT)
    warnings.showwarning = show


def trim(folder: Path, most_bytes: int) -> None:
    """Delete the entries that were used longest ago, until the rest fit.

    JAX's own limit needs a record for each entry, and stops caching if one is missing or torn.
    """
    with suppress(OSError):  # another run may be trimming too
        entries = [(path.stat(), path) for path in folder.iterdir()]
        excess = sum(status.st_size for status, _ in entries) - most_bytes
        for status, path in sorted(entries, key=lambda e: max(e[0].st_atime, e[0].st_mtime)):
            if excess <= 0:
                return
            path.unlink()
            excess -= status.st_size


def _source_digest() -> str:
    """Taken as the command starts, since an upgrade may replace the files while it runs."""
    files = sorted(Path(__file__).parent.glob("**/*.py"))
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()


def _forget(folder: Path, function: str) -> None:
    """JAX never overwrites an entry, so a torn one must go for the new code to be stored."""
    with suppress(OSError):
        for entry in folder.glob(f"{function}-*cache"):
            entry.unlink()
