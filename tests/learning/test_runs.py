"""Runs in folders: what they leave, how they resume, and how they spread over devices."""

import dataclasses
import json
import os
import shutil
import signal
import subprocess
import sys

import chex
import filelock
import numpy as np
import pytest

from jaxtoon import InputError, evaluate, load, read_photo
from jaxtoon.cli import main
from jaxtoon.model.recipes import RECIPES
from jaxtoon.training import loop
from jaxtoon.workflows import ablation
from jaxtoon.workflows.runs import train

# The command itself, with the small recipe for its default. DIE_AT kills it inside a checkpoint.
COMMAND = """
import dataclasses, os, signal
from jaxtoon import cli
from jaxtoon.model.recipes import RECIPES
RECIPES["default"] = dataclasses.replace(RECIPES["default"], input_size=32, members=2)
if step := os.environ.get("DIE_AT"):
    def watch(event, args):
        if event == "os.rename" and str(args[1]).endswith(f"checkpoints/{step}"):
            os.kill(os.getpid(), signal.SIGKILL)
    import sys; sys.addaudithook(watch)
cli.main()
"""


def start(data, out, *flags, **env):
    shared = ["--steps", "6", "--batch-size", "3", "--checkpoint-every", "2"]
    command = [
        sys.executable,
        "-c",
        COMMAND,
        "train",
        "--data",
        data,
        "--out",
        out,
        *shared,
        *flags,
    ]
    return subprocess.Popen(command, env=os.environ | env, stderr=subprocess.PIPE, text=True)


def metrics(out):
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]


def checkpoints(out):
    return {int(path.name) for path in (out / "checkpoints").iterdir()}


@pytest.fixture(scope="module")
def finished(data, small, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    train(str(data), str(out), small, checkpoint_every=2)
    return out


def test_a_run_leaves_models_metrics_curves_and_two_checkpoints(finished):
    records = metrics(finished)
    assert [record["step"] for record in records] == [2, 4, 6]
    best = max(records, key=lambda record: record["validation_agreement"])["step"]
    assert checkpoints(finished) == {best, 6}
    assert (finished / "curves.png").read_bytes().startswith(b"\x89PNG")
    models = [(finished / f"{name}.safetensors").read_bytes() for name in ("best", "model")]
    assert (models[0] == models[1]) == (best == 6)
    assert load(finished).architecture.members == 2


def test_a_model_remembers_which_pairs_it_learnt_from(data, finished, tmp_path):
    copy = shutil.copyfile(finished / "model.safetensors", tmp_path / "copy.safetensors")
    assert evaluate(data, model=copy).warning.startswith("4 of these pairs")


def test_a_run_whose_files_have_no_mark_goes_on(data, small, finished, tmp_path):
    """Release 0.1.0 wrote such runs."""
    run = shutil.copytree(finished, tmp_path / "run")
    (run / "metrics.jsonl").write_text("{}\n")
    with pytest.raises(InputError, match=r"metrics\.jsonl: was not written by jaxtoon"):
        train(data, run, small)
    for path in run.glob("checkpoints/*/_CHECKPOINT_METADATA"):
        stored = json.loads(path.read_text())
        del stored["custom_metadata"]["marks_files"]
        path.write_text(json.dumps(stored))
    assert train(data, run, small) == metrics(run) == metrics(finished)


def test_a_killed_run_resumes_to_the_same_weights(data, small, finished, tmp_path):
    killed = start(data, tmp_path, DIE_AT="4")
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL
    train(data, tmp_path, small, checkpoint_every=2)
    for name in ("model.safetensors", "best.safetensors", "metrics.jsonl"):
        assert (tmp_path / name).read_bytes() == (finished / name).read_bytes()
    assert checkpoints(tmp_path) == checkpoints(finished)


def test_a_nan_stops_the_run_and_leaves_the_last_good_checkpoint(
    data, small, tmp_path, monkeypatch
):
    draw = loop._draw

    def poisoned(step, pairs, recipe):
        key, batch = draw(step, pairs, recipe)
        return key, batch._replace(field=batch.field * (np.nan if step == 3 else 1))

    monkeypatch.setattr(loop, "_draw", poisoned)
    with pytest.raises(InputError, match="NaN"):
        train(data, tmp_path, small, checkpoint_every=2)
    assert checkpoints(tmp_path) == {2}
    assert [record["step"] for record in metrics(tmp_path)] == [2]
    chex.assert_tree_all_finite(load(tmp_path))


def test_another_run_cannot_take_over_the_folder(data, small, finished, tmp_path):
    before = (finished / "model.safetensors").read_bytes()
    with pytest.raises(InputError, match="seed is 0, not 1"):
        train(data, finished, dataclasses.replace(small, seed=1))
    with pytest.raises(InputError, match="data is 4 pairs"):
        train(data, finished, small, validate=False)
    with filelock.FileLock(finished / ".lock0"), pytest.raises(InputError, match="another run"):
        train(data, finished, small)
    assert (finished / "model.safetensors").read_bytes() == before
    (tmp_path / "model.safetensors").write_bytes(before)
    with pytest.raises(InputError, match="already holds a model"):
        train(data, tmp_path, small)


def test_eight_devices_in_two_processes_give_the_same_result(
    data, finished, tmp_path, free_address
):
    """The batch of 3 does not divide among them."""
    ranks = [
        start(data, tmp_path, "--cluster", free_address, "2", rank, JAX_NUM_CPU_DEVICES="4")
        for rank in "01"
    ]
    for process in ranks:
        errors = process.communicate(timeout=300)[1]
        assert process.returncode == 0, errors
    for got, wanted in zip(metrics(tmp_path), metrics(finished), strict=True):
        assert got == pytest.approx(wanted, abs=1e-3)
    chex.assert_trees_all_close(load(tmp_path), load(finished), atol=5e-3, rtol=2e-3)


def test_the_ablation_scores_its_variants_beside_the_baselines(
    data, small, tmp_path, monkeypatch, run_main
):
    changes = [change for variant in ablation.VARIANTS.values() for change in variant.items()]
    assert dict(changes) == {"warp": 0, "reconstruction": 0, "smoothness": 0, "field_size": 16}
    monkeypatch.setattr(ablation, "VARIANTS", {"whole": {}})
    monkeypatch.setitem(RECIPES, "paper", small)
    _, table, _ = run_main(main, "ablate", "--data", data, "--out", tmp_path)
    rows = {cells[1].strip(): cells[2:] for cells in (row.split("|") for row in table.splitlines())}
    agreement = metrics(tmp_path / "whole")[-1]["validation_agreement"]
    assert float(rows["whole"][0]) == pytest.approx(agreement, abs=2e-3)
    assert float(rows["zero field"][0]) == 0 < float(rows["mean field"][0])
    assert (tmp_path / "ablation.md").read_text().startswith(table)
    assert read_photo(tmp_path / "ablation.png").shape == (256, 3 * 256, 3)
