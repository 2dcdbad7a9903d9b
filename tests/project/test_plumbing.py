import errno
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import pytest

import cyclo.cli
import jaxtoon.cli
from jaxtoon.media.files import atomic
from jaxtoon.media.recording import VideoSpec, record

ROOT = Path(__file__).parents[2]


def test_a_failed_write_keeps_the_old_file_and_names_it(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(OSError, match=r"kept\.txt"), atomic(path) as draft:
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_a_replaced_file_stays_private(tmp_path):
    path = tmp_path / "private.txt"
    path.touch(0o600)
    with atomic(path) as draft:
        draft.write_text("new")
    assert path.read_text() == "new" and path.stat().st_mode & 0o777 == 0o600


def test_a_video_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    def refuse(name, *_, **__):
        raise av.error.PermissionError(errno.EACCES, "Permission denied", name)

    monkeypatch.setattr(av, "open", refuse)
    spec = VideoSpec(16, 16, Fraction(10), Fraction(1, 10))
    with pytest.raises(PermissionError, match=r"out\.mp4"), record(tmp_path / "out.mp4", spec):
        pass


def test_ctrl_c_inside_a_finaliser_still_stops_the_command():
    script = """
import os, time
os.kill = None  # on Windows it would end the process on the spot
from jaxtoon import console
class Unlucky:
    def __del__(self): raise KeyboardInterrupt
def command() -> None:
    Unlucky()
    for _ in range(3000): time.sleep(0.01)
console.run("toy", "", command, [])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "toy: interrupted\n")


@pytest.mark.parametrize("cli", [jaxtoon.cli, cyclo.cli])
def test_every_command_has_an_example(cli, capsys):
    for name in cli.COMMANDS:
        with pytest.raises(SystemExit) as stop:
            cli.main([name, "--help"])
        assert stop.value.code == 0
        assert f"Example: {cli.__name__.split('.')[0]} {name}" in capsys.readouterr().out


@pytest.mark.parametrize(
    "command", [["train.py", "--out", "run"], ["evaluate.py", "toon"], ["evaluate.py", "cyclo"]]
)
def test_the_scripts_name_a_missing_folder_and_write_nothing(command, tmp_path):
    script, *flags = command
    arguments = [sys.executable, ROOT / script, *flags, "--data", "nowhere"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and not list(tmp_path.iterdir())
    assert done.stderr.startswith(f"{script}: nowhere: ") and done.stderr.count("\n") == 1
