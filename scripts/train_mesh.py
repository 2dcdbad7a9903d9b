"""Rebuild the face mesh's weights. docs/face-mesh.md has the command that made the shipped ones."""

import csv
import logging
from pathlib import Path

import tyro

from jaxtoon.faces import load_detector
from jaxtoon.io.mesh import save_mesh
from jaxtoon.training.mesh.examples import gather
from jaxtoon.training.mesh.labels import read_labels
from jaxtoon.training.mesh.loop import train_mesh
from jaxtoon.training.mesh.typical import fit_typical, read_sample


def main(
    labels: Path,
    scenes: Path,
    groups: Path,
    out: Path,
    leave_out: tuple[str, ...] = (),
    typical: tuple[str, ...] = (),
    steps: int = 6000,
) -> None:
    """Train the mesh. Repeat the command to resume a run that was stopped.

    Args:
        labels: From scripts/label_faces.py.
        scenes: A folder of photos without faces.
        groups: A CSV table with the columns file and group, beside the photos that it names.
        out: The file to write. The run's state lies beside it.
        leave_out: Patterns of photos that the network must not learn from.
        typical: A pattern for each further set of portraits that decides the typical face.
        steps: Of 64 views each.
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("jaxtoon").setLevel(logging.INFO)
    seen, everyone = read_labels(labels, leave_out), read_labels(labels).faces
    detectors = [load_detector(name) for name in ("yunet", "viola-jones")]
    material = gather(seen, sorted(scenes.iterdir()), detectors)
    network = train_mesh(seen, material, out.with_suffix(".state"), steps=steps)
    with groups.open(newline="") as table:
        group_of = {groups.parent / row["file"]: row["group"] for row in csv.DictReader(table)}
    crowd = read_sample(network, {file: seen.faces.get(file) for file in group_of})
    others = [
        read_sample(network, {file: everyone[file] for file in everyone if file.match(pattern)})
        for pattern in typical
    ]
    named = [group_of[file] for file in crowd.files]
    statistics = fit_typical(network["batch_stats"], crowd, named, others)
    save_mesh({"network": network, "typical": statistics}, out)


if __name__ == "__main__":
    tyro.cli(main)
