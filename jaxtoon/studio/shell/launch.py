"""Starting a studio. Gradio reads its settings on import, so they are made safe before that."""

import importlib.util
import os
import shutil
import signal
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tyro.conf import arg

from jaxtoon.errors import InputError

if TYPE_CHECKING:
    from jaxtoon.studio.shell.site import Site

Port = Annotated[int, arg(metavar="N", help="The port on 127.0.0.1; 0 takes a free one.")]
NoBrowser = Annotated[bool, arg(help="Only print the page's address.")]

_PREFIX, _LOCK = "jaxtoon-studio-", "in-use"
_LAST_PORT = 65535
_IGNORED_SETTINGS = ("GRADIO_", "OTEL_")  # by the latter, FastAPI would report each request


def launch(title: str, build: Callable[["Site"], None], port: int, *, browser: bool) -> None:
    """Serve the page that `build` lays out, until Ctrl-C. `build` may import Gradio."""
    if importlib.util.find_spec("gradio") is None:
        raise InputError('the studio needs an extra: pip install "jaxtoon[studio]"')
    if hasattr(signal, "SIGHUP"):  # the terminal was closed
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with _listen(port) as listener, private_folder() as folder:
        for name in [name for name in os.environ if name.startswith(_IGNORED_SETTINGS)]:
            del os.environ[name]
        os.environ.update(GRADIO_TEMP_DIR=str(folder / "gradio"), GRADIO_ANALYTICS_ENABLED="False")
        from jaxtoon.studio.shell.server import serve

        serve(title, build, listener, folder, browser=browser)


@contextmanager
def private_folder() -> Iterator[Path]:
    """A folder that only this user can read, deleted at the end. So are those of killed studios."""
    from filelock import FileLock

    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCK}"):
        with suppress(OSError):  # it is in use, or is another user's
            with FileLock(lock, timeout=0):
                pass
            shutil.rmtree(lock.parent)
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder, FileLock(Path(folder, _LOCK)):
        yield Path(folder)


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= _LAST_PORT:
        raise InputError(f"port: must be from 0 to {_LAST_PORT}, not {port}")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"port {port}: {os.strerror(error.errno or 0)}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else small answers wait 40 ms
    return listener
