"""What both commands share: dispatch, one-line errors, notices and progress bars."""

import atexit
import functools
import gc
import io
import logging
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import redirect_stderr
from typing import TYPE_CHECKING, TypeVar

from jaxtoon.compile_cache import keep_compiled_code
from jaxtoon.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

Item = TypeVar("Item")
Command = Callable[..., None]

_SECONDS_WITHOUT_COLLECTION = 10
_REPEAT_SECONDS = 0.005  # after which a finaliser has ended
_USAGE_ERROR = 2  # the exit status


def describe(error: InputError | OSError) -> str:
    """One line that names the file and the cause."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return printable(f"{error.filename}: {error.strerror}")
    return printable(" ".join(str(error).splitlines()))


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a file's name cannot drive a terminal."""
    return re.sub(r"[\0-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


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
    commands: Mapping[str, Command] | Command,
    args: Sequence[str] | None,
) -> None:
    """Parse `args` and call the command, or the one of several that they name."""
    args = sys.argv[1:] if args is None else list(args)
    if args == ["--version"]:
        from importlib import metadata

        print(program, metadata.version("jaxtoon"))
        return
    _put_off_collection()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    sys.unraisablehook = _repeat_interrupt
    try:
        command = _parse(program, description, commands, args)
        keep_compiled_code()
        _quieten_libraries()
        _show_notices(program)
        command()
    except (InputError, OSError) as error:
        print(f"{program}: {describe(error)}", file=sys.stderr)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        raise SystemExit(128 + signal.SIGINT) from None


def _parse(
    program: str,
    description: str,
    commands: Mapping[str, Command] | Command,
    args: list[str],
) -> Callable[[], None]:
    """The command with its arguments. A mistake in them ends the program with one line."""
    import tyro

    config = (tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone)
    named = isinstance(commands, Mapping) and args and args[0] in commands
    try:
        with redirect_stderr(io.StringIO()) as complaint:
            if not isinstance(commands, Mapping):
                return tyro.cli(_deferred(commands), prog=program, args=args, config=config)
            command: Callable[[], None] = tyro.extras.subcommand_cli_from_dict(
                {name: _deferred(command) for name, command in commands.items()},
                prog=program,
                description=f"{description}\n`{program} --version` prints the version.",
                args=args or ["--help"],
                config=config,
            )
            return command
    except SystemExit as stop:
        if stop.code:
            helper = f"{program} {args[0]}" if named else program
            print(f"{program}: {_gist(complaint.getvalue())}; see {helper} --help", file=sys.stderr)
        raise SystemExit(stop.code if args else _USAGE_ERROR) from None


def _deferred(command: Command) -> Callable[..., Callable[[], None]]:
    """A function with the command's flags and help, which gives the call without making it."""
    return functools.wraps(command)(
        lambda *args, **flags: functools.partial(command, *args, **flags)
    )


def _gist(panel: str) -> str:
    """The first paragraph of the panel in which tyro shows a mistake, without frame or colour."""
    lines = [line.strip("│| ") for line in re.sub(r"\x1b\[[\d;]*m", "", panel).splitlines()]
    below_title = " ".join(line if line.strip("╰╯─-") else "\n" for line in lines[1:])
    return printable(below_title.strip().partition("\n")[0].rstrip(". "))


def _put_off_collection() -> None:
    """Searching the objects that imports make for garbage would be a third of a short run."""
    gc.disable()
    resume = threading.Timer(_SECONDS_WITHOUT_COLLECTION, gc.enable)
    resume.daemon = True
    resume.start()
    atexit.register(gc.freeze)


def _repeat_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finaliser or in JAX's hook on the collector."""
    if lost.exc_type is KeyboardInterrupt:
        # SIGTERM does the same here, and a background job does not ignore it.
        threading.Timer(_REPEAT_SECONDS, signal.raise_signal, [signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(lost)


@functools.cache
def _terminal() -> "Console":
    """One for all bars, so that nested ones stack."""
    from rich.console import Console

    return Console(stderr=True)


def _quieten_libraries() -> None:
    """Faults get our own line, and the model hub is told nothing about this machine."""
    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def _show_notices(program: str) -> None:
    """Send both packages' log records to stderr, one line each."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(f"{program}: %(message)s"))
    for package in ("jaxtoon", "cyclo"):
        logger = logging.getLogger(package)
        logger.handlers = [handler]
        logger.setLevel(logging.INFO)
        logger.propagate = False
