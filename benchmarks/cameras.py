"""Other cameras: each remakes the frames of a clip. None shares code with the augmentation."""

import cv2
import numpy as np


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


def tight(frames, boxes, margin=1.1):
    """The face fills the frame, which cuts off the hair and the back of the head."""
    for frame, face in zip(frames, boxes, strict=True):
        side = round(margin * face.size)
        yield cv2.resize(cv2.getRectSubPix(frame, (side, side), face.centre), (200, 200))
