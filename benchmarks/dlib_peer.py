"""dlib's face network, as `face_recognition` runs it: `python dlib_peer.py JOBS.json OUT.json`.

It needs dlib, face_recognition_models and Pillow, and nothing of ours. JOBS maps each clip to its
frames, each a file and a box. A clip's vector is the mean over the frames in which dlib's own
detector finds a face; where it finds none, the given boxes are used.
"""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

import dlib
import numpy as np
from PIL import Image

MODELS = Path(find_spec("face_recognition_models").origin).with_name("models")
detect = dlib.get_frontal_face_detector()
landmarks = dlib.shape_predictor(str(MODELS / "shape_predictor_5_face_landmarks.dat"))
network = dlib.face_recognition_model_v1(str(MODELS / "dlib_face_recognition_resnet_model_v1.dat"))


def vector(frames):
    pictures = [np.array(Image.open(file).convert("RGB")) for file, _ in frames]
    found = [(p, box) for p in pictures for box in list(detect(p, int(len(p) < 256)))[:1]]
    lent = [(p, dlib.rectangle(*box)) for p, (_, box) in zip(pictures, frames, strict=True) if box]
    vectors = [network.compute_face_descriptor(p, landmarks(p, box)) for p, box in found or lent]
    return np.mean(vectors, axis=0).tolist() if vectors else [np.inf] * 128


if __name__ == "__main__":
    jobs = json.loads(Path(sys.argv[1]).read_text())
    Path(sys.argv[2]).write_text(json.dumps({clip: vector(jobs[clip]) for clip in jobs}))
