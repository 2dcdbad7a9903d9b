# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["mediapipe==0.10.14"]
# ///
"""Label photos with MediaPipe's 468-point face mesh, for `scripts/train_mesh.py`.

    uv run scripts/label_faces.py FOLDER... -o labels.npz

MediaPipe needs older libraries than jaxtoon does, so this script imports nothing of ours. The
file holds `files`, and `points` of shape (files, 2, 468, 3): x, y and depth in pixels, as found
in the photo and in its mirror image, which is mirrored back. They are NaN where no face is found.
"""

import argparse
from pathlib import Path
from typing import Any

import cv2
import mediapipe
import numpy as np

POINTS = 468
MARGIN = 0.25  # of a photo's side, added all round: MediaPipe misses a face that fills the frame


def label(mesh: Any, photo: np.ndarray) -> np.ndarray:
    rim = round(MARGIN * min(photo.shape[:2]))
    padded = cv2.copyMakeBorder(photo, rim, rim, rim, rim, cv2.BORDER_REPLICATE)
    faces = mesh.process(padded).multi_face_landmarks
    if not faces:
        return np.full((POINTS, 3), np.nan)
    height, width = padded.shape[:2]
    shares = np.array([(point.x, point.y, point.z) for point in faces[0].landmark])
    return shares * (width, height, width) - (rim + 0.5, rim + 0.5, 0)


def label_both_ways(mesh: Any, file: Path) -> np.ndarray:
    photo = cv2.imread(str(file), cv2.IMREAD_COLOR_RGB)
    mirrored = label(mesh, cv2.flip(photo, 1)) * (-1, 1, 1) + (photo.shape[1] - 1, 0, 0)
    return np.stack([label(mesh, photo), mirrored]).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path, help="searched for .jpg files")
    parser.add_argument("-o", "--output", required=True, type=Path)
    args = parser.parse_args()
    files = [file for folder in args.folders for file in sorted(folder.rglob("*.jpg"))]
    with mediapipe.solutions.face_mesh.FaceMesh(True, min_detection_confidence=0.3) as mesh:
        points = np.stack([label_both_ways(mesh, file) for file in files])
    np.savez(args.output, files=[str(file) for file in files], points=points)
    print(f"{np.isfinite(points).all(axis=(1, 2, 3)).sum()} of {len(files)} photos labelled")


if __name__ == "__main__":
    main()
