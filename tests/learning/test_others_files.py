"""The training and research commands replace no file but their own."""

import json
import shutil

import numpy as np
import pytest

from jaxtoon import write_photo
from jaxtoon.cli import main
from jaxtoon.evaluation.report import page_path

TRAIN, ABLATE = "train --data pairs --out out", "ablate --data pairs --out out"
THEIR_CHECKPOINT = json.dumps({"custom_metadata": {"version": 1}})


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("command", "theirs"),
    [
        (TRAIN, "out/model.safetensors"),
        (TRAIN, "out/best.safetensors"),
        (TRAIN, "out/metrics.jsonl"),
        (TRAIN, "out/curves.png"),
        (TRAIN, "out/checkpoints/7/_CHECKPOINT_METADATA"),
        (TRAIN, "out/checkpoints/7.orbax-checkpoint-tmp/weights"),
        (TRAIN, "out/checkpoints/epoch1/weights"),
        (TRAIN, "out/checkpoints/last.ckpt"),
        (ABLATE, "out/ablation.md"),
        (ABLATE, "out/ablation.png"),
        (ABLATE, "out/16x16-field/checkpoints/7/weights"),
        ("fit pairs/photos pairs/caricatures -o out", "out/e.npy"),
        ("fit pairs/photos/a.png pairs/caricatures/a.png -o table.npy", "table.npy"),
        ("port pairs/photos/a.png -o theirs.safetensors", "theirs.safetensors"),
        ("export -o theirs.onnx", "theirs.onnx"),
        ("evaluate --data pairs -o notes.html", "notes.html"),
        ("sweep pairs/photos/a.png --aligned -o notes.png", "notes.png"),
        ("attention pairs/photos/a.png --aligned -o notes.png", "notes.png"),
    ],
)
def test_a_file_in_the_way_stops_the_command_untouched(
    command, theirs, data, own_folder, tmp_path, run_main
):
    shutil.copytree(data, "pairs")
    (tmp_path / theirs).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / theirs).write_text(THEIR_CHECKPOINT)
    (tmp_path / "out" / "checkpoints").mkdir(parents=True, exist_ok=True)
    before = contents(tmp_path)
    code, _, (line,) = run_main(main, *command.split())
    assert code == 1 and theirs.startswith(line.split(": ")[1])
    assert before.items() <= contents(tmp_path).items()
    assert not {path for path in contents(tmp_path / "out") if path not in before}


def test_the_default_page_steps_aside_for_somebody_elses(own_folder, tmp_path):
    (tmp_path / "evaluation.html").write_text("<!doctype html>mine")
    assert page_path(None).name == page_path(tmp_path).name == "evaluation-2.html"


def test_pairs_that_do_not_differ_are_refused(pairs, own_folder, tmp_path, run_main):
    for name, photo in zip("ab", pairs.photos, strict=False):
        write_photo(tmp_path / "pairs" / "photos" / f"{name}.png", photo)
        write_photo(tmp_path / "pairs" / "caricatures" / f"{name}.jpg", photo)
        (tmp_path / "pairs" / "warp32").mkdir(exist_ok=True)
        np.save(tmp_path / "pairs" / "warp32" / f"{name}.npy", np.full((32, 32, 2), 1e-4))
    code, _, (line,) = run_main(main, *TRAIN.split())
    assert code == 1 and "no caricature differs" in line and not (tmp_path / "out").exists()
