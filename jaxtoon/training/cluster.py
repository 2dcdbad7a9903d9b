"""Joining the processes of one training run."""

import ipaddress
import signal
import socket

import jax

from jaxtoon.errors import InputError

_SHUTDOWN_SECONDS = 30  # how long a process that has stopped waits for the others


def join_cluster(address: str, count: int, rank: int) -> None:
    """Become process `rank` of `count`, before JAX computes anything. The first one listens."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"cluster: the address must be HOST:PORT, not {address}")
    if not 0 <= rank < count:
        raise InputError(f"cluster: the rank must be from 0 to below {count}, not {rank}")
    if rank == 0:
        _check_free(listening_host(host), int(port))
    _let_signals_kill()
    jax.distributed.initialize(
        address,
        count,
        rank,
        cluster_detection_method="deactivate",
        coordinator_bind_address=f"{listening_host(host)}:{port}",
        shutdown_timeout_seconds=_SHUTDOWN_SECONDS,
    )
    _let_signals_kill()  # JAX has put in a handler that swallows SIGTERM


def listening_host(host: str) -> str:
    """Where to listen: at a number or `localhost` alone, but for a name on every interface.

    A machine's own name may be a loopback address to itself, as on Debian.
    """
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host if host == "localhost" else "[::]"
    return host


def _let_signals_kill() -> None:
    """A process that waits for another runs no Python handler. A run resumes from any kill."""
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, signal.SIG_DFL)


def _check_free(host: str, port: int) -> None:
    """JAX would abort, without a cause that users can read."""
    host = "" if host == "[::]" else host.strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise InputError(f"cluster: cannot listen at port {port}: {error.strerror}") from None
