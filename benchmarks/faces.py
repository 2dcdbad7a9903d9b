"""How many faces are found, and how well the mesh fits them: `python -m benchmarks.faces`.

Every face is one that the mesh never saw: the synthetic portraits, London's even-numbered people,
and the FairFace photos whose number ends in 0. A face counts as found if its crop is in the middle
of the picture, and is rolled as the picture is, to within 30 degrees.

Given the file that `scripts/label_faces.py` wrote, it compares the mesh with those labels instead.
"""

import csv
import io
import math
import sys
import zipfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.harness import SHARED, side_by_side
from benchmarks.pictures import DETECTORS
from jaxtoon import load_detector, read_photo
from jaxtoon.faces import Crop, cut
from jaxtoon.faces.mesh import read_mesh
from jaxtoon.faces.portraits import find_portraits

DATA = SHARED / "data"
SIDE = 320  # pixels, at which portraits are searched
ROLLS = (0, 25, 45, 90, 180)


def rolled(photo, degrees):
    side = min(photo.shape[:2])
    whole = Crop((photo.shape[1] - 1) / 2, (photo.shape[0] - 1) / 2, side, -math.radians(degrees))
    return cut(photo, whole, SIDE)


def outcome(finder, photo, degrees):
    """Whether the face is found and rightly turned, and whether a wrong warp would be made."""
    crops = [portrait.crop for portrait in find_portraits(finder, rolled(photo, degrees))]
    right = [
        math.dist(crop[:2], (SIDE / 2, SIDE / 2)) < SIDE / 3
        and abs(math.remainder(math.degrees(crop.roll) - degrees, 360)) < 30
        for crop in crops
    ]
    return any(right), not all(right)


def portraits():
    files = sorted((DATA / "portraits" / "synthetic").iterdir())
    return [read_photo(file) for file in [*files, *sorted(DATA.glob("london/*[02468]/*ral/2.jpg"))]]


def fairface():
    """Each held-out photo with its group, on a grey ground, since the crops are tight."""
    with (DATA / "fairface" / "labels.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["file"].endswith("0.jpg")]
    with zipfile.ZipFile(DATA / "fairface" / "faces.zip") as faces:
        for row in rows:
            photo = np.asarray(Image.open(io.BytesIO(faces.read(row["file"]))).convert("RGB"))
            small = cv2.resize(photo, (112, 112), interpolation=cv2.INTER_AREA)
            yield row["group"], np.pad(small, ((24, 24), (24, 24), (0, 0)), constant_values=128)


def accuracy(labels: str) -> None:
    """Distances are in pixels of a 256-pixel crop, where the eyes are about 55 apart."""
    with (DATA / "fairface" / "labels.csv").open() as table:
        ages = {row["file"]: row["age"] for row in csv.DictReader(table)}
    finder, rows = load_detector(DETECTORS["YuNet"]).finder, defaultdict(list)
    with np.load(labels) as stored:
        labelled = list(zip(map(Path, stored["files"]), stored["points"][:, 0, :, :2], strict=True))
    for file, theirs in labelled:
        if any(map(file.match, ("synthetic/*", "london/*[02468]/*/[123].jpg"))):
            name = "Whole heads"
        elif file.match("fairface/*0.jpg"):
            name = "FairFace, under 10" if ages[file.name] in ("0-2", "3-9") else "FairFace, older"
        else:
            continue
        for _, crop, mesh in find_portraits(finder, read_photo(file), smallest=80)[:1]:
            error = np.linalg.norm(mesh.points - theirs, axis=1).mean() * 256 / crop.side
            rows[name, "turned" if abs(mesh.yaw) > math.radians(30) else "frontal"].append(error)
    for (name, pose), errors in sorted(rows.items()):
        median, worst = np.nanquantile(errors, (0.5, 0.95))
        print(f"| {name}, {pose} | {np.isfinite(errors).sum()} | {median:.1f} | {worst:.1f} |")


def main() -> None:
    finders = {name: load_detector(detector).finder for name, detector in DETECTORS.items()}
    photos = portraits()
    print(f"| Of {len(photos)} portraits rolled by | Detector | Found | Warped wrongly |")
    for degrees in ROLLS:
        for name, finder in finders.items():
            signs = ((-1) ** index for index in range(len(photos)))
            results = [outcome(finder, p, s * degrees) for p, s in zip(photos, signs, strict=True)]
            print(
                "| {} | {} | {} | {} |".format(degrees, name, *np.sum(results, axis=0)), flush=True
            )
    found = defaultdict(list)
    for group, photo in fairface():
        found[group].append([bool(find_portraits(finder, photo)) for finder in finders.values()])
    print("\n| FairFace group | Faces |", " | ".join(finders), "|")
    for group, each in sorted(found.items()):
        print(f"| {group} | {len(each)} |", *(f"{share:.1%} |" for share in np.mean(each, axis=0)))
    view = Crop(SIDE / 2, SIDE / 2, 150)
    [seconds] = side_by_side(lambda: read_mesh(photos[0], view), repeats=200)
    print(f"\nOne reading, of a view and its mirror image: {1000 * seconds:.2f} ms")


if __name__ == "__main__":
    accuracy(sys.argv[1]) if sys.argv[1:] else main()
