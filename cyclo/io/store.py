"""The stored gallery: named clips, and the settings that made them. See docs/gallery-format.md."""

import hashlib
import json
import logging
import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cyclo.io.database import damaged, explained, is_blank, opened, set_up
from jaxtoon.errors import InputError

_DTYPES = {"uint8": "u1", "float32": "<f4"}
_BATCH = 128  # clips read by one statement
_CLIPS = "SELECT id, name, dtype, width, data, digest FROM clips LEFT JOIN strips USING (id)"
_SAMPLE = "substr({0}, length({0}) / 2, 16)"  # a few bytes, by which equal clips are looked up


class Clips:
    """Each clip's strips, read and checked when asked for. No lock is held in between."""

    def __init__(self, db: sqlite3.Connection, path: Path, ids: list[int]) -> None:
        self._db, self._path, self._ids = db, path, ids

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self), _BATCH):
            yield from self._read(self._ids[start : start + _BATCH])

    def __getitem__(self, index: int) -> np.ndarray:
        return next(self._read([self._ids[index]]))

    def _read(self, ids: list[int]) -> Iterator[np.ndarray]:
        """Clips that follow each other. Ids only rise, so no new one can lie among them."""
        with explained(self._path):
            query = f"{_CLIPS} WHERE id BETWEEN ? AND ? ORDER BY id"
            rows = self._db.execute(query, (ids[0], ids[-1])).fetchall()
        if [row[0] for row in rows] != ids:
            raise InputError(f"{self._path}: somebody was removed while it was open; try again")
        return (self._checked(*row[1:]) for row in rows)

    def _checked(self, name: str, dtype: str, width: int, data: bytes, digest: bytes) -> np.ndarray:
        if not isinstance(data, bytes) or _digest(name, dtype, width, data) != digest:
            raise damaged(self._path, f"a clip of {name!r} fails its checksum")
        try:
            return np.frombuffer(data, _DTYPES[dtype]).reshape(-1, width)
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(self._path, f"a clip of {name!r} has no valid shape") from error


class Stored(NamedTuple):
    """`names[i]` is who `gallery[i]` shows. `cyclo.search` streams `gallery` from the disk."""

    settings: dict[str, Any]
    names: list[str]
    gallery: Clips


def add(
    path: Path | str, name: str, clips: Iterable[np.ndarray], settings: Mapping[str, Any]
) -> int:
    """Store all of the clips or none, making the gallery if need be. Returns how many were new."""
    path, name = Path(path), _composed(name)
    if not name.strip() or not _is_text(name):
        raise InputError(f"{path}: the name {name!r} is blank or is not valid Unicode")
    with opened(path, create=True) as db, db:
        db.execute("BEGIN IMMEDIATE")
        if is_blank(db, path):
            set_up(db, path)
            rows = [(key, json.dumps(value)) for key, value in settings.items()]
            db.executemany("INSERT INTO settings VALUES (?, ?)", rows)
        _compare(path, _settings(db, path), settings)
        db.execute(f"CREATE INDEX IF NOT EXISTS samples ON strips ({_SAMPLE.format('data')})")
        return sum(_insert(db, path, name, clip) for clip in clips)


def remove(path: Path | str, name: str) -> int:
    """Erase a person's clips and name from the file. Returns how many clips there were."""
    path, name = Path(path), _composed(name)
    with _existing(path) as db:
        with db:
            db.execute("BEGIN IMMEDIATE")
            theirs = [(clip,) for clip, owner in _owners(db).items() if owner == name]
            db.executemany("DELETE FROM strips WHERE id = ?", theirs)
            db.executemany("DELETE FROM clips WHERE id = ?", theirs)
        if theirs:
            _compact(db, path, name)
        return len(theirs)


def people(path: Path | str) -> dict[str, int]:
    """How many clips each person has, in order of name."""
    with _existing(Path(path)) as db:
        return dict(sorted(Counter(_owners(db).values()).items()))


def read_settings(path: Path | str) -> dict[str, Any]:
    """Empty until a first enrolment has finished."""
    path = Path(path)
    with opened(path) as db:
        return {} if is_blank(db, path) else _settings(db, path)


def check_settings(path: Path | str, settings: Mapping[str, Any]) -> None:
    """Refuse, by name, a setting that differs from the gallery's."""
    if stored := read_settings(path):
        _compare(Path(path), stored, settings)


@contextmanager
def reading(path: Path | str) -> Iterator[Stored]:
    """The clips that are enrolled at this moment."""
    path = Path(path)
    with _existing(path) as db:
        owners = _owners(db)
        yield Stored(_settings(db, path), list(owners.values()), Clips(db, path, list(owners)))


@contextmanager
def _existing(path: Path) -> Iterator[sqlite3.Connection]:
    with opened(path) as db:
        if is_blank(db, path):
            raise InputError(f"{path}: the file is empty, so nobody is enrolled")
        yield db


def _owners(db: sqlite3.Connection) -> dict[int, str]:
    """Who each clip shows, by its id."""
    rows = db.execute("SELECT id, CAST(name AS TEXT) FROM clips ORDER BY id").fetchall()
    return {clip: _composed(name or "") for clip, name in rows}


def _composed(name: str) -> str:
    """A letter and its accent may be typed as one character or as two; a name is the same."""
    return unicodedata.normalize("NFC", name)


def _settings(db: sqlite3.Connection, path: Path) -> dict[str, Any]:
    rows = db.execute("SELECT key, value FROM settings").fetchall()
    try:
        return {key: json.loads(value) for key, value in rows}
    except (TypeError, ValueError) as error:
        raise damaged(path, "a setting is not JSON") from error


def _compare(path: Path, stored: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    wanted = json.loads(json.dumps(dict(settings)))
    for key in {**stored, **wanted}:
        if stored.get(key) != wanted.get(key):
            raise InputError(f"{path}: made with {key} {stored.get(key)}, not {wanted.get(key)}")


def _insert(db: sqlite3.Connection, path: Path, name: str, clip: np.ndarray) -> bool:
    dtype = "uint8" if clip.dtype == np.uint8 else "float32"
    strips = np.asarray(clip, _DTYPES[dtype])
    if strips.ndim != 2 or not strips.size or not np.isfinite(strips).all():
        raise InputError(f"{path}: a clip must be one or more rows of finite values")
    data, width = strips.tobytes(), strips.shape[1]
    for (usual,) in db.execute("SELECT width FROM clips LIMIT 1").fetchall():
        if width != usual:
            raise InputError(f"{path}: its strips have {usual} values, not {width}")
    holders = _holders(db, data)
    if name in holders:
        return False
    if holders:
        message = "%s: this clip of %r is already enrolled as %r; remove the name that is wrong"
        logging.getLogger(__name__).info(message, path, name, holders[0])
    digest = _digest(name, dtype, width, data)
    row = db.execute("INSERT INTO clips VALUES (NULL, ?, ?, ?, ?)", (name, dtype, width, digest))
    db.execute("INSERT INTO strips VALUES (?, ?)", (row.lastrowid, data))
    return True


def _holders(db: sqlite3.Connection, data: bytes) -> list[str]:
    """The names under which these very strips are stored."""
    alike = f"{_SAMPLE.format('data')} = {_SAMPLE.format(':data')} AND data = :data"
    query = f"SELECT CAST(name AS TEXT) FROM strips JOIN clips USING (id) WHERE {alike}"
    return [_composed(name) for (name,) in db.execute(query, {"data": data})]


def _compact(db: sqlite3.Connection, path: Path, name: str) -> None:
    """Deleting zeroes a row, but not the stale copies that moving it can have left in a page."""
    try:
        with explained(path):
            db.execute("VACUUM")
    except InputError as error:
        raise InputError(f"{error}; {name!r} is removed, but traces may remain") from error


def _digest(name: str, dtype: str, width: int, data: bytes) -> bytes:
    digest = hashlib.sha256(f"{name}\0{dtype}\0{width}\0".encode())
    digest.update(data)
    return digest.digest()


def _is_text(name: str) -> bool:
    """An argument in another encoding arrives with surrogates, which UTF-8 cannot hold."""
    return not any("\ud800" <= character <= "\udfff" for character in name)
