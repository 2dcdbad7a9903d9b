import hashlib
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from cyclo.io import store
from jaxtoon.errors import InputError

SETTINGS = {"detector": "yunet", "features": "colour"}
PRELUDE = f"""
import os, resource, sys
from pathlib import Path
import numpy as np
from cyclo.io import store
path, settings = Path(sys.argv[1]), {SETTINGS}
def clip(seed, strips=9):
    return np.random.default_rng(seed).integers(0, 256, (strips, 600), np.uint8)
"""


def clip(seed, strips=9):
    return np.random.default_rng(seed).integers(0, 256, (strips, 600), np.uint8)


def start(script, *arguments, **options):
    command = [sys.executable, "-c", PRELUDE + script, *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def contents(path):
    with store.reading(path) as stored:
        return [(n, c.tobytes()) for n, c in zip(stored.names, stored.gallery, strict=True)]


def edit(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "pe?ple #1 é%20.db"
    store.add(path, "Ada", [clip(0), clip(1, 5)], SETTINGS)
    return path


def test_clips_come_back_as_they_went_in(path):
    floats = clip(2) / 7
    store.add(path, "Bo", [floats], SETTINGS)
    with store.reading(path) as stored:
        assert (stored.settings, stored.names) == (SETTINGS, ["Ada", "Ada", "Bo"])
        np.testing.assert_array_equal(stored.gallery[1], clip(1, 5), strict=True)
        np.testing.assert_array_equal(stored.gallery[2], floats.astype(np.float32), strict=True)
    assert store.people(path) == {"Ada": 2, "Bo": 1}
    assert list(path.parent.iterdir()) == [path]


def test_format_1_still_opens_and_grows(tmp_path):
    path = Path(shutil.copy(Path(__file__).with_name("gallery-v1.db"), tmp_path))
    with store.reading(path) as stored:
        assert (stored.settings, stored.names) == (SETTINGS, ["Ada", "Zoë"])
        assert stored.gallery[0].tolist() == [[0, 1, 2], [253, 254, 255]]
        assert stored.gallery[1].tolist() == [[0.5, -1.0, 2.0]]
    known = np.array([[0, 1, 2], [253, 254, 255]], np.uint8)
    assert store.add(path, "Ada", [known, known[::-1]], SETTINGS) == 1


def test_the_digest_is_as_documented(path):
    with closing(sqlite3.connect(path)) as db:
        (digest,) = db.execute("SELECT digest FROM clips WHERE id = 1").fetchone()
    assert digest == hashlib.sha256(b"Ada\0uint8\x00600\0" + clip(0).tobytes()).digest()


@pytest.mark.parametrize("already_there", [False, True])
def test_only_the_owner_can_read_it(tmp_path, already_there):
    path = tmp_path / "people.db"
    if already_there:
        path.touch()
        path.chmod(0o666)
    store.add(path, "Ada", [clip(0)], SETTINGS)
    assert path.stat().st_mode & 0o777 == 0o600


def test_another_setting_is_refused_by_name(path):
    other, before = {**SETTINGS, "detector": "viola-jones"}, path.read_bytes()
    with pytest.raises(InputError, match="detector yunet, not viola-jones"):
        store.check_settings(path, other)
    with pytest.raises(InputError, match="detector yunet, not viola-jones"):
        store.add(path, "Bo", [clip(2)], other)
    assert path.read_bytes() == before


def test_the_same_clip_is_stored_once(path):
    assert store.add(path, "Ada", [clip(0), clip(2), clip(2)], SETTINGS) == 1
    assert store.people(path) == {"Ada": 3}


@pytest.mark.parametrize("bad", [clip(3)[:, :7], clip(3)[:0], clip(3) * np.nan, clip(3)[0]])
def test_one_bad_clip_stores_none(path, bad):
    with pytest.raises(InputError, match="values"):
        store.add(path, "Bo", [clip(2), bad], SETTINGS)
    assert store.people(path) == {"Ada": 2}


def test_a_name_is_one_person_however_its_accents_are_encoded(path):
    composed, apart = "Zo\u00eb", "Zoe\u0308"
    store.add(path, composed, [clip(2), clip(3)], SETTINGS)
    digest = hashlib.sha256(f"{apart}\0uint8\x00600\0".encode() + clip(3).tobytes()).hexdigest()
    edit(path, f"UPDATE clips SET name = '{apart}', digest = x'{digest}' WHERE id = 4")  # as 0.1.0
    assert store.add(str(path), apart, [clip(2), clip(3), clip(4)], SETTINGS) == 1
    assert store.people(str(path)) == {"Ada": 2, composed: 3}
    assert {name for name, _ in contents(path)} == {"Ada", composed}
    assert store.remove(str(path), apart) == 3
    assert store.people(path) == {"Ada": 2}


def test_a_path_that_begins_like_a_servers_opens(path):
    assert store.people(f"/{path}") == {"Ada": 2}


def test_any_name_is_safe(path):
    names = [
        "../../x",
        "O'Neil\"; DROP TABLE clips; --",
        "李 🙂",
        "a\nb",
        "a\0b",
        "%",
        "007",
        "ada",
    ]
    for name in names:
        store.add(path, name, [clip(0)], SETTINGS)
    assert set(store.people(path)) == {"Ada", *names}
    assert [store.remove(path, name) for name in names] == [1] * len(names)
    assert store.people(path) == {"Ada": 2}


@pytest.mark.parametrize("name", ["", "  ", "caf\udce9"])
def test_a_name_that_cannot_be_shown_is_refused(tmp_path, path, name):
    with pytest.raises(InputError, match="name"):
        store.add(tmp_path / "new.db", name, [clip(0)], SETTINGS)
    assert not (tmp_path / "new.db").exists()
    assert store.remove(path, name) == 0


def test_enrolling_does_not_rewrite_the_gallery(path):
    store.add(path, "Many", [clip(seed, 40) for seed in range(100)], SETTINGS)
    inode, before = path.stat().st_ino, np.fromfile(path, np.uint8).reshape(-1, 4096)
    store.add(path, "Bo", [clip(200)], SETTINGS)
    after = np.fromfile(path, np.uint8).reshape(-1, 4096)[: len(before)]
    assert path.stat().st_ino == inode
    assert (before != after).any(axis=1).sum() < 10 < len(before) / 50


def test_removing_leaves_no_trace(path):
    rng = np.random.default_rng(0)
    people = {
        f"Person-{i:02}-" + "x" * i: [clip(9 * i + k, 1 + k) for k in range(9)]
        for i in range(1, 12)
    }
    for name, clips in people.items():
        store.add(path, name, clips, SETTINGS)
    for name in rng.permutation(list(people)).tolist():
        assert name.encode() in path.read_bytes()
        assert store.remove(path, name) == 9
        left = b"".join(file.read_bytes() for file in path.parent.iterdir())
        assert name.encode() not in left
        assert not any(strip[:16].tobytes() in left for each in people[name] for strip in each)
    assert contents(path) == [("Ada", clip(0).tobytes()), ("Ada", clip(1, 5).tobytes())]


@pytest.mark.parametrize("first", [False, True])
def test_kill_9_during_enrolment_loses_nothing(path, first):
    before = [] if first else contents(path)
    if first:
        path.unlink()
    script = """
def clips():
    yield from (clip(seed, 500) for seed in range(20))
    os.kill(os.getpid(), 9)
store.add(path, "Killed", clips(), settings)
"""
    child = start(script, path)
    child.communicate()
    assert child.returncode == -signal.SIGKILL
    assert path.stat().st_size > 1e6, "the kill should come after the file was written to"
    assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}
    assert store.read_settings(path) == ({} if first else SETTINGS)
    store.add(path, "Bo", [clip(2)], SETTINGS)
    assert contents(path) == [*before, ("Bo", clip(2).tobytes())]


@pytest.mark.parametrize("room", [1000, 200_000])
def test_a_full_disk_loses_nothing(path, room):
    before = path.read_bytes()
    script = """
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
store.add(path, "Big", [clip(2), clip(3, 1000)], settings)
"""
    child = start(script, path, room)
    last_line = child.communicate()[1].splitlines()[-1]
    assert f"InputError: {path}" in last_line
    assert "disk" in last_line
    assert store.people(path) == {"Ada": 2}
    assert path.read_bytes() == before


def test_enrolments_at_once_all_land(tmp_path):
    path = tmp_path / "new.db"
    script = """
print(flush=True)
input()
for seed in range(10):
    store.add(path, sys.argv[2], [clip(seed)], settings)
    store.add(path, "Shared", [clip(seed)], settings)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    children = [start(script, path, name, **pipes) for name in "ABC"]
    for child in children:
        child.stdout.readline()
    for child in children:
        print(file=child.stdin, flush=True)
    assert [child.communicate()[1] for child in children] == [""] * 3
    assert store.people(path) == {"A": 10, "B": 10, "C": 10, "Shared": 10}


def test_an_open_reader_blocks_nobody_and_never_gives_a_removed_clip(path):
    with store.reading(path) as stored:
        next(iter(stored.gallery))
        store.remove(path, "Ada")
        store.add(path, "Bo", [clip(2)], SETTINGS)
        with pytest.raises(InputError, match="removed while it was open"):
            stored.gallery[0]


def flip_a_strip(path):
    data = bytearray(path.read_bytes())
    data[data.index(clip(0)[0, :16].tobytes())] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_text("Dear diary, " * 99), "not a gallery"),
        (flip_a_strip, "damaged.*'Ada' fails its checksum"),
        (lambda path: edit(path, "UPDATE clips SET name = 'Eve'"), "damaged.*checksum"),
        (lambda path: edit(path, "DELETE FROM strips"), "damaged"),
        (lambda path: edit(path, "DROP TABLE clips"), "damaged"),
        (lambda path: edit(path, "UPDATE settings SET value = '{'"), "damaged"),
        (lambda path: edit(path, "PRAGMA user_version = 2"), "format 2"),
        (lambda path: edit(path, "PRAGMA application_id = 0"), "not a gallery"),
    ],
)
def test_damage_gets_a_clear_message(path, harm, message):
    harm(path)
    with pytest.raises(InputError, match=message) as caught:
        contents(path)
    assert str(caught.value).startswith(f"{path}: ")


def test_random_damage_is_reported_or_harmless(path):
    sound, before, rng = path.read_bytes(), contents(path), np.random.default_rng(0)
    outcomes = set()
    for place in rng.choice(np.flatnonzero(np.frombuffer(sound, np.uint8)), 400):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 0xFF]) + sound[place + 1 :])
        try:
            outcomes.add(set(contents(path)) <= set(before))
        except InputError:
            outcomes.add("reported")
    assert outcomes == {True, "reported"}


def test_other_files_are_left_alone(tmp_path):
    notes, other = tmp_path / "notes.txt", tmp_path / "other.db"
    notes.write_text("x")
    edit(other, "CREATE TABLE accounts (owner)")
    for path in (notes, other):
        before = path.read_bytes()
        with pytest.raises(InputError, match="not a gallery"):
            store.add(path, "Ada", [clip(0)], SETTINGS)
        assert path.read_bytes() == before
    with pytest.raises(InputError, match="folder"):
        store.add(tmp_path, "Ada", [clip(0)], SETTINGS)
    with pytest.raises(FileNotFoundError, match="no such gallery"):
        store.people(tmp_path / "missing.db")
    assert not (tmp_path / "missing.db").exists()
