"""A `jit` for the few functions that every run waits for, which is quicker on their first call.

JAX's persistent cache spares the compiling, but finds its entry only by tracing the function again.
So the commands keep the trace as well, as a `jax.export`.
"""

import functools
import hashlib
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from typing import Any, Generic, TypeVar

import jax
import jax.export
import numpy as np

from jaxtoon import compile_cache
from jaxtoon.media.files import atomic

Result = TypeVar("Result")

# Together these halve the time to compile our networks, and slow them by a few percent at most.
_CPU_OPTIONS = {"xla_backend_optimization_level": 1}
if jax.__version_info__ < (0, 11):  # JAX 0.12 refuses the option
    _CPU_OPTIONS["xla_cpu_use_fusion_emitters"] = False


class Program(Generic[Result]):
    """A module-level function of this package, compiled. Its arguments are pytrees of arrays.

    Unlike a `jit`, it cannot be called from code that is being traced.
    """

    def __init__(self, function: Callable[..., Result]) -> None:
        self._function, self._used = function, False

    def __call__(self, *args: Any) -> Result:
        self._used = True
        result: Result = self._jitted(*args)
        return result

    def compile_ahead(self, *args: Any) -> None:
        """Trace for arguments of these shapes, and compile on a thread. A call waits for that.

        Tracing holds Python's lock, so threads would only slow it. Once the program has been
        called this does nothing, since looking for its code would take milliseconds.
        """
        if not self._used:
            threading.Thread(target=self._jitted.lower(*args).compile).start()

    @functools.cached_property  # not on import, which must leave the choice of platform open
    def _jitted(self) -> Any:
        @functools.wraps(self._function)
        def traced(*args: Any) -> Any:
            if compile_cache.traces is None:
                return self._function(*args)
            return _kept_trace(self._function, args, compile_cache.traces).call(*args)

        options = _CPU_OPTIONS if jax.default_backend() == "cpu" else None
        return jax.jit(traced, compiler_options=options)


def _kept_trace(
    function: Callable[..., Any], args: tuple[Any, ...], traces: compile_cache.Traces
) -> jax.export.Exported:
    shapes = jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), args)
    versions = jax.__version__, np.__version__, *map(metadata.version, ("jaxlib", "flax"))
    platform = jax.default_backend(), jax.config.values
    key = repr((function.__module__, shapes, traces.source, versions, platform))
    file = traces.folder / f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()}-trace"
    with suppress(OSError, zlib.error):  # zlib's checksum finds a damaged file
        return jax.export.deserialize(bytearray(zlib.decompress(file.read_bytes())))
    stored = jax.export.export(jax.jit(function))(*shapes).serialize()
    with suppress(OSError), atomic(file) as draft:
        draft.write_bytes(zlib.compress(stored))
    return jax.export.deserialize(stored)
