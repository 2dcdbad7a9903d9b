"""The stored gallery: one SQLite file."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxtoon.errors import InputError


class Stored(NamedTuple):
    settings: dict[str, Any]
    names: list[str]
    gallery: Any


def add(path: Path, name: str, clips: Sequence[np.ndarray], settings: Mapping[str, Any]) -> int:
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("create table if not exists settings (value)")
        db.execute("create table if not exists clips (name, digest unique, n, dtype, strips)")
        if not db.execute("select * from settings").fetchone():
            db.execute("insert into settings values (?)", (json.dumps(settings),))
        rows = [
            (name, hashlib.sha256(c.tobytes()).digest(), len(c), c.dtype.name, c.tobytes())
            for c in clips
        ]
        return db.executemany("insert or ignore into clips values (?,?,?,?,?)", rows).rowcount


def read_settings(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise InputError(f"{path}: no such gallery")
    with closing(sqlite3.connect(path)) as db:
        return json.loads(db.execute("select * from settings").fetchone()[0])


def check_settings(path: Path, settings: Mapping[str, Any]) -> None:
    for key, value in read_settings(path).items():
        if settings.get(key) != value:
            raise InputError(f"{path}: made with {key} {value}, not {settings.get(key)}")


def people(path: Path) -> dict[str, int]:
    read_settings(path)
    with closing(sqlite3.connect(path)) as db:
        return dict(db.execute("select name, count(*) from clips group by name"))


def remove(path: Path, name: str) -> int:
    read_settings(path)
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute("delete from clips where name = ?", (name,)).rowcount


@contextmanager
def reading(path: Path) -> Iterator[Stored]:
    settings = read_settings(path)
    with closing(sqlite3.connect(path)) as db:
        rows = db.execute("select name, n, dtype, strips from clips").fetchall()
    items = [np.frombuffer(strips, dtype).reshape(n, -1) for _, n, dtype, strips in rows]
    yield Stored(settings, [row[0] for row in rows], items)
