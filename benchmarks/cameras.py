"""Other cameras: each remakes the frames of a clip. None shares code with the augmentation."""

import functools

import cv2
import numpy as np

from benchmarks.harness import SHARED
from jaxtoon.faces import load_detector


def dim(frames, random):
    """A cheap webcam in a dim, tinted room with one lamp at the side: 192 pixels, and JPEG."""
    height, width = frames[0].shape[:2]
    size = (round(192 * width / height), 192)
    across = np.linspace(-1, 1, size[0])[:, None] * random.choice([-1, 1])
    lamp = 0.3 * np.interp(across, (-0.35, 0.35), (0.12, 1)) * random.uniform(0.6, 1, 3)
    for frame in frames:
        small = cv2.blur(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), (2, 2))
        photons = random.poisson(1500 * lamp * (small / 255) ** 2.2) / 1500
        noisy = 255 * photons ** (1 / 2.2) + random.normal(0, 4, small.shape)
        _, jpeg = cv2.imencode(".jpg", noisy.clip(0, 255).astype(np.uint8), [1, 60])
        yield cv2.imdecode(jpeg, cv2.IMREAD_COLOR)


def grey(frames, _):
    return (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2) for frame in frames)


def tight(frames, _):
    """The face fills the frame, which cuts off the hair and the back of the head."""
    for frame in frames:
        face = largest_face(frame)
        side = round(1.1 * face.size)
        yield cv2.resize(cv2.getRectSubPix(frame, (side, side), face.centre), (200, 200))


def side(frames, _):
    """Only the side of the head: from the profile to 45 degrees."""
    return frames[: 1 + len(frames) // 4]


def front(frames, _):
    """Only a slight turn: the middle view of a sweep, and one to each side."""
    return frames[len(frames) // 2 - 1 :][:3]


def largest_face(frame):
    faces = _yunet()(frame, smallest=len(frame) / 5) or _yunet()(frame)
    return max(faces, key=lambda face: face.size, default=None)


@functools.cache
def _yunet():
    return load_detector(SHARED / "models" / "face_detection_yunet_2023mar.onnx")
