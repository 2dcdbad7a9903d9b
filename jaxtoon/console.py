"""What both commands share: dispatch, one-line errors, notices and progress bars."""

import atexit
import functools
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from jaxtoon.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

Item = TypeVar("Item")


def describe(error: InputError | OSError) -> str:
    """One line that names the file and the cause."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).splitlines())


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Iterate under a progress bar, drawn on stderr when that is a terminal."""
    if not sys.stderr.isatty():
        return items
    from rich.markup import escape
    from rich.progress import track

    return track(items, escape(label), total=total, console=_terminal(), transient=True)


def run(
    program: str,
    description: str,
    commands: Mapping[str, Callable[..., None]] | Callable[..., None],
    args: Sequence[str] | None,
) -> None:
    """Parse `args` and call the command, or the one of several that they name."""
    # Importing JAX makes a million objects; searching them for garbage is a third of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    sys.unraisablehook = _repeat_interrupt
    import tyro

    _keep_compiled_code()
    _show_notices(program)
    config = (tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone)
    try:
        if isinstance(commands, Mapping):
            tyro.extras.subcommand_cli_from_dict(
                dict(commands), prog=program, description=description, args=args, config=config
            )
        else:
            tyro.cli(commands, prog=program, args=args, config=config)
    except (InputError, OSError) as error:
        print(f"{program}: {describe(error)}", file=sys.stderr)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        raise SystemExit(130) from None


def _repeat_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finaliser or in JAX's hook on the collector."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.005, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)


@functools.cache
def _terminal() -> "Console":
    """One for all bars, so that nested ones stack."""
    from rich.console import Console

    return Console(stderr=True)


def _keep_compiled_code() -> None:
    """Turn on JAX's persistent cache through the environment, so that JAX is not loaded yet."""
    import platformdirs

    cache = platformdirs.user_cache_path("jaxtoon") / "compiled"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def _show_notices(program: str) -> None:
    """Send both packages' log records to stderr, one line each."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(f"{program}: %(message)s"))
    for package in ("jaxtoon", "cyclo"):
        logger = logging.getLogger(package)
        logger.handlers = [handler]
        logger.setLevel(logging.INFO)
        logger.propagate = False
