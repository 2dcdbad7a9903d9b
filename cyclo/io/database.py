"""The gallery's SQLite file: its schema, and opening it with errors that users can read."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from jaxtoon.errors import InputError

VERSION = 1
_APPLICATION = int.from_bytes(b"CYCL")
_PATIENCE = 60  # seconds to wait for another process's lock

_SCHEMA = (
    "CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE clips (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL,"
    " dtype TEXT NOT NULL, width INTEGER NOT NULL, digest BLOB NOT NULL UNIQUE)",
    "CREATE TABLE strips (id INTEGER PRIMARY KEY, data BLOB NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {VERSION}",
)
_CAUSES = {
    sqlite3.SQLITE_NOTADB: "not a gallery, or its start is damaged",
    sqlite3.SQLITE_BUSY: f"another process has kept it locked for {_PATIENCE} seconds",
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_IOERR: "it could not be read or written; is the disk full?",
    sqlite3.SQLITE_READONLY: "it or its folder is read-only",
    sqlite3.SQLITE_CANTOPEN: "it or its journal cannot be opened; check the permissions",
    sqlite3.SQLITE_TOOBIG: "a clip's strips are over 1 GB",
}


@contextmanager
def opened(path: Path, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection on which each statement commits, unless a transaction is begun."""
    if path.is_dir():
        raise InputError(f"{path}: a gallery is a file, and this is a folder")
    if create and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, "no such gallery", os.fspath(path))
    if path.stat().st_size == 1:  # SQLite would take it for empty, and write over it
        raise InputError(f"{path}: {_CAUSES[sqlite3.SQLITE_NOTADB]}")
    address = path.absolute()  # not a URI, in which SQLite refuses a server's name
    with (
        explained(path),
        closing(
            sqlite3.connect(
                address, timeout=_PATIENCE, isolation_level=None, check_same_thread=False
            )
        ) as db,
    ):
        db.executescript(
            "PRAGMA trusted_schema = OFF; PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA"
        )
        yield db


def is_blank(db: sqlite3.Connection, path: Path) -> bool:
    """Whether the file is empty, as a first enrolment that failed leaves it. Others are refused."""
    application, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (application or version or tables):
        return True
    if application != _APPLICATION:
        raise InputError(f"{path}: a database, but not a gallery")
    if version != VERSION:
        raise InputError(f"{path}: gallery format {version}; this release reads format {VERSION}")
    return False


def set_up(db: sqlite3.Connection, path: Path) -> None:
    """Make a blank file a gallery, which only its owner can read."""
    if path.stat().st_mode & 0o077:
        path.chmod(0o600)
    for statement in _SCHEMA:
        db.execute(statement)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into one line that names the file."""
    try:
        yield
    except sqlite3.ProgrammingError:
        raise
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        cause = _CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
        raise (InputError(f"{path}: {cause}") if cause else damaged(path, error)) from error


def damaged(path: Path, sign: object) -> InputError:
    return InputError(f"{path}: the gallery is damaged ({sign}); restore a backup or enrol anew")
