"""How alike one person's cyclographs are: `python -m benchmarks.likeness FOLDER`.

Each Pointing'04 person's level sweep of series 1 is drawn, and compared with other clips of theirs.
FOLDER keeps the clips with nods, and a sheet of all the pictures to look at.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

import cyclo
from benchmarks.harness import SHARED
from jaxtoon.media.photos import write_photo
from jaxtoon.media.videos import list_folder

SHAPE = (160, 128)  # width and height at which pictures are compared
LEVEL = [(0, pan) for pan in range(13)]
NOD = [(tilt, 6) for tilt in (15, 30, 15, 0, -15, -30, -15, 0)]
CLIPS = {  # each is a series, and its frames as a tilt and a pan
    "The other series": (2, LEVEL),
    "The other series, then a nod": (2, [*LEVEL, *LEVEL[:5:-1], *NOD]),
    "The same series, nodding throughout": (1, [(t, p) for p in range(13) for t in (15, 0, -15)]),
    "The other series, never level for long": (2, [((0, 15, 0, -15)[p % 4], p) for p in range(13)]),
}


def main(folder: Path) -> None:
    rows = []
    for person in list_folder(SHARED / "data" / "pointing04"):
        clips = [assembled(folder / person.name / name, person, *CLIPS[name]) for name in CLIPS]
        drawn = map(cyclo.cyclograph, [person / "series1_tilt+00", *clips])
        rows.append([cv2.resize(pixels, (2 * SHAPE[0], 2 * SHAPE[1])) for pixels in drawn])
    write_photo(folder / "sheet.png", np.vstack([np.hstack(row) for row in rows]))
    print("| Against the level sweep | Median | Least | 0.7 or more |\n|---|---|---|---|")
    for column, name in enumerate(CLIPS, 1):
        show(name, [correlation(row[0], row[column]) for row in rows])
    show("Other people", [correlation(a[0], b[1]) for a in rows for b in rows if a is not b])


def show(name, found):
    count = f"{np.sum(np.array(found) >= 0.7)} of {len(found)}"
    print(f"| {name} | {np.median(found):.2f} | {min(found):.2f} | {count} |")


def assembled(clip, person, series, frames):
    clip.mkdir(parents=True, exist_ok=True)
    for index, (tilt, pan) in enumerate(frames):
        source = person / f"series{series}_tilt{tilt:+03}" / f"{pan:02}.jpg"
        (clip / f"{index}.jpg").write_bytes(source.read_bytes())
    return clip


def correlation(first, second):
    """Of the whole pictures, with no registration, between blurs of 1.5 and 8 pixels."""
    greys = (
        cv2.resize(p.mean(axis=2), SHAPE, interpolation=cv2.INTER_AREA) for p in (first, second)
    )
    bands = [cv2.GaussianBlur(g, (0, 0), 1.5) - cv2.GaussianBlur(g, (0, 0), 8) for g in greys]
    return float(np.corrcoef(bands[0].ravel(), bands[1].ravel())[0, 1])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
