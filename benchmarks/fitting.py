"""Equation 1 on the paper's pairs: its time, and its image L1 beside the published fields'."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import SHARED, Row, cold_and_warm
from jaxtoon.io.dataset import load_pairs
from jaxtoon.training.differences import fit_pairs, image_distances

DATA = SHARED / "data" / "autotoon"
LIMIT = "the limit of 5 s a pair", 5.0, 1.0


def run() -> Iterator[Row]:
    yield all_pairs()
    yield from one_command()


def all_pairs() -> Row:
    """The mean time of all 90 pairs, in one call that includes compiling."""
    pairs = load_pairs(DATA)
    crops = list(np.stack([pairs.photos, pairs.caricatures], axis=1))
    start = time.perf_counter()
    fitted = list(fit_pairs(crops, size=32))
    seconds = (time.perf_counter() - start) / len(crops)
    ours, published = (
        np.array([image_distances(*both)[1] for both in zip(fields, crops, strict=True)])
        for fields in (fitted, pairs.fields)
    )
    note = (
        f"image L1 {ours.mean():.2f}; the published fields' is {published.mean():.2f}; "
        f"ours is lower on {np.sum(ours < published)} of {len(crops)} pairs"
    )
    return Row(f"Fitting a field, each of {len(crops)} pairs", seconds, *LIMIT, note=note)


def one_command() -> Iterator[Row]:
    files = [DATA / kind / "00021.jpg" for kind in ("photos", "caricatures")]
    yunet = SHARED / "models" / "face_detection_yunet_2023mar.onnx"
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("jaxtoon"), "fit", *files, "--detector", yunet]
        cold, warm = cold_and_warm([*command, "-o", Path(folder) / "field.npy"])
    yield Row("`jaxtoon fit`, one pair, first run", cold.seconds, peak_mb=cold.peak_mb)
    yield Row("`jaxtoon fit`, one pair, later runs", warm.seconds, *LIMIT, peak_mb=warm.peak_mb)
