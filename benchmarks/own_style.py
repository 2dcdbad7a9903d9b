"""Whether ten pairs teach a style: `python -m benchmarks.own_style [PICTURE.png]`.

The style is a warp driven by each face's YuNet landmarks: larger eyes, a smaller nose, a smile.
Ten of the AutoToon photos become pairs, without their fields, and `jaxtoon train` learns from them.
Thirty other photos judge the result.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import jaxtoon
from benchmarks.harness import SHARED, process
from jaxtoon.core import quality
from jaxtoon.core.fields import grid
from jaxtoon.evaluation.scores import predict_all
from jaxtoon.io.dataset import load_pairs
from jaxtoon.pictures.plots import warped


def styled_field(landmarks: np.ndarray) -> np.ndarray:
    points = np.asarray(grid(32, 32))
    left_eye, right_eye, nose, left_lip, right_lip = np.asarray(landmarks) / 127.5 - 1

    def near(centre: np.ndarray, reach: float) -> np.ndarray:
        return np.exp(-np.sum((points - centre) ** 2, axis=-1, keepdims=True) / (2 * reach**2))

    field = sum(-0.3 * (points - eye) * near(eye, 0.14) for eye in (left_eye, right_eye))
    field += 0.35 * (points - nose) * near(nose, 0.12)
    return field + near(left_lip, 0.1) * (0.03, 0.04) + near(right_lip, 0.1) * (-0.03, 0.04)


def main() -> None:
    photos = load_pairs(SHARED / "data" / "autotoon").photos[:40]
    detector = jaxtoon.load_detector(SHARED / "models" / "face_detection_yunet_2023mar.onnx")
    faces = [max(detector(photo), key=lambda face: face.size) for photo in photos]
    style = np.stack([styled_field(face.landmarks) for face in faces])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for index, (photo, field) in enumerate(zip(photos[:10], style, strict=False)):
            jaxtoon.write_photo(folder / "photos" / f"{index}.png", photo)
            jaxtoon.write_photo(folder / "caricatures" / f"{index}.png", warped(photo, field))
        command = [
            "jaxtoon",
            "train",
            "--init",
            "default",
            "--data",
            folder,
            "--out",
            folder / "run",
        ]
        run = process(command, {"XDG_CACHE_HOME": str(folder / "cache")})
        learnt = predict_all(jaxtoon.load(folder / "run"), photos[10:])
    print(f"{run.seconds:.0f} s from empty caches, fitting included; peak {run.peak_mb:.0f} MB")
    rivals = {
        "trained": learnt,
        "mean of the ten": np.broadcast_to(quality.mean_field(style[:10]), learnt.shape),
        "shipped": predict_all(jaxtoon.load(), photos[10:]),
    }
    for title, fields in rivals.items():
        measures = (quality.agreement, quality.specificity, quality.magnitude)
        print(title, *(f"{m.__name__} {m(fields, style[10:]):.3f}" for m in measures), sep=", ")
    for path in sys.argv[1:]:
        rows = (0 * learnt, style[10:], learnt)
        sheet = np.vstack([np.hstack(list(map(warped, photos[10:16], row))) for row in rows])
        jaxtoon.write_photo(Path(path), sheet)


if __name__ == "__main__":
    main()
