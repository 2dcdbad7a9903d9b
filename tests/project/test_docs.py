"""Run what the README and the manual show, on real input."""

import os
import re
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest

from jaxtoon import read_photo
from jaxtoon.media.recording import VideoSpec, record

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def write_clip(path, frames):
    height, width = frames[0].shape[:2]
    with record(path, VideoSpec(height, width, Fraction(10), Fraction(1, 10))) as recorder:
        for time, frame in enumerate(frames):
            recorder.frame(frame, time, 1)


@pytest.fixture(scope="module")
def files(shared, tmp_path_factory):
    """The files that the pages speak of."""
    folder, data = tmp_path_factory.mktemp("files"), shared / "data"
    for kind, name in (("photos", "photo.jpg"), ("caricatures", "caricature.jpg")):
        (folder / "pairs" / kind).mkdir(parents=True)
        for number in (21, 55, 57, 72):
            shutil.copyfile(
                data / "autotoon" / kind / f"{number:05}.jpg",
                folder / "pairs" / kind / f"{number}.jpg",
            )
        shutil.copyfile(folder / "pairs" / kind / "21.jpg", folder / name)
    shutil.copytree(folder / "pairs" / "photos", folder / "photos")
    for person in sorted((data / "pointing04").glob("person*"))[:3]:
        for series, sweep in enumerate(sorted(person.glob("series*_tilt+0*")), start=1):
            frames = [read_photo(path) for path in sorted(sweep.glob("*.jpg"))]
            write_clip(folder / "people" / person.name / f"turn{series}.mp4", frames)
    for turn in (folder / "people" / "person01").iterdir():
        shutil.copyfile(turn, folder / turn.name)
    shutil.copyfile(folder / "turn1.mp4", folder / "clip.mp4")
    return folder


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.stem
)
def test_a_pages_code_runs(page, files, yunet_file, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    for script in ("train.py", "evaluate.py"):
        shutil.copyfile(ROOT / script, tmp_path / script)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAXTOON_YUNET", str(yunet_file))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0 and "Warning" not in done.stderr, code + done.stderr


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())
    ]
    assert links
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / (name or page.name)
        assert target.exists(), f"{page.name}: {link}"
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], link
