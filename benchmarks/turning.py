"""How people really turn: each habit remakes a 13-frame sweep, given another person's sweep."""

import itertools

import cv2
import numpy as np

from cyclo.training.faces import plain_backdrop
from jaxtoon.faces import Crop


def placed(frame, scale, x=0.5, y=0.5, degrees=0.0, onto=None):
    """The frame scaled and rolled, with its centre at these shares of the picture."""
    height, width = frame.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, scale)
    matrix[:, 2] += (x - 0.5) * width, (y - 0.5) * height
    frame = cv2.GaussianBlur(frame, (0, 0), 0.4 / scale)
    if onto is None:
        return cv2.warpAffine(frame, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
    border = cv2.BORDER_TRANSPARENT
    return cv2.warpAffine(frame, matrix, (width, height), onto.copy(), borderMode=border)


def room(frame):
    """Blotches of colour, in the frame's shape."""
    blotches = np.random.default_rng(frame[100, 100]).integers(20, 200, (9, 12, 3), np.uint8)
    return cv2.resize(blotches, frame.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def pauses(sweep, _):
    return np.repeat(sweep, [15, 1, 1, 6, 1, 1, 20, 1, 2, 1, 9, 1, 4], axis=0)


def nothing_before_and_after(sweep, _):
    return [*[room(sweep[0])] * 61, *sweep, *[room(sweep[0])] * 45]


def walking_closer(sweep, _):
    steps = zip(sweep, np.geomspace(0.4, 1.1, 13), np.linspace(0.35, 0.55, 13), strict=True)
    return [placed(frame, scale, x) for frame, scale, x in steps]


def second_person(sweep, other):
    """The other stands behind, and turns too."""
    wide = (placed(frame, 0.75, 0.36, 0.6, onto=room(sweep[0])) for frame in sweep)
    return [placed(o, 0.42, 0.86, 0.3, onto=w) for w, o in zip(wide, other[::-1], strict=True)]


def lost_frames(sweep, _):
    return [frame * 0 if index in (2, 5, 6, 10) else frame for index, frame in enumerate(sweep)]


def many_frames(sweep, _):
    """Five cross-faded frames for each one."""
    pairs, shares = itertools.pairwise(sweep), np.arange(5) / 5
    return [cv2.addWeighted(a, 1 - share, b, share, 0) for a, b in pairs for share in shares]


def other_room(sweep, _):
    """A busy backdrop, and light from one side."""
    height, width = sweep[0].shape[:2]
    light = np.exp(0.4 * np.tanh(np.linspace(-6, 6, width)))[:, None]
    walls = (plain_backdrop(frame, Crop(width / 2, height / 2, height / 2)) for frame in sweep)
    moved = np.where(np.stack(list(walls))[..., None], room(sweep[0]), sweep)
    return np.clip(moved * light, 0, 255).astype(np.uint8)


HABITS = {
    "The other direction": lambda sweep, _: sweep[::-1],
    "There and back": lambda sweep, _: [*sweep, *sweep[-2::-1]],
    "Pauses": pauses,
    "From the front to one profile": lambda sweep, _: sweep[6:],
    "30 degrees either way": lambda sweep, _: sweep[4:9],
    "Seconds of nothing before and after": nothing_before_and_after,
    "Walking closer": walking_closer,
    "A second person behind": second_person,
    "Four frames black": lost_frames,
    "Every third frame": lambda sweep, _: sweep[::3],
    "Five times the frames": many_frames,
    "The camera rolled by 20 degrees": lambda sweep, _: [placed(f, 0.9, degrees=20) for f in sweep],
    "Another room, lit from the side": other_room,
}
