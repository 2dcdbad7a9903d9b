import importlib
import socket
import sys
import tempfile

import pytest

from jaxtoon.studio.shell.launch import private_folder


@pytest.mark.parametrize("package", ["jaxtoon", "cyclo"])
def test_one_line_names_the_missing_extra_or_the_taken_port(package, run_main, monkeypatch):
    main = importlib.import_module(f"{package}.cli").main
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        code, _, [line] = run_main(main, "studio", "--port", port)
    assert code == 1 and line.startswith(f"{package}: port {port}: ")
    monkeypatch.setitem(sys.modules, "gradio", None)
    code, _, [line] = run_main(main, "studio")
    assert code == 1 and "jaxtoon[studio]" in line


def test_a_killed_studios_files_go_and_a_running_ones_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "jaxtoon-studio-killed").mkdir()
    (tmp_path / "jaxtoon-studio-killed" / "in-use").touch()
    with private_folder() as first, private_folder() as second:
        assert set(tmp_path.iterdir()) == {first, second}
        assert first.stat().st_mode & 0o077 == 0
    assert not list(tmp_path.iterdir())
