"""Training examples for the head model: windows that miss a head by a known amount."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cyclo.core.heads import FACE, MIRRORED, UNITS, WINDOW
from cyclo.io.heads import nudge, window
from jaxtoon.errors import InputError
from jaxtoon.faces import Crop, Detector, Face, cut
from jaxtoon.faces.crops import shrink
from jaxtoon.faces.roll import measure_roll
from jaxtoon.media.photos import Pixels, read_photo, resize
from jaxtoon.media.videos import list_folder, read_frames

# Seen from the side, a nod is a roll. These undo what a radian of Pointing'04's tilt does.
_ROLL_PER_TILT, _DROP_PER_TILT = -0.6, 0.06
# How far right of its box's centre YuNet puts the nose, in face heights, at each yaw.
_NOSE_OFFSETS, _NOSE_YAWS = (-0.32, -0.25, 0, 0.25, 0.32), (-65, -40, 0, 40, 65)
_WARPED_TURNS = (-45, -30, -15, 15, 30, 45)
_MISS = np.array([0.12, 0.1, 0.16, 0.22])  # spread of a rough crop: offsets, log scale, roll


class Head(NamedTuple):
    """A picture with its head's level crop and yaw, and where its plain backdrop is, if known."""

    pixels: Pixels
    crop: Crop
    yaw: float
    backdrop: NDArray[np.bool_] | None = None


def sweep_heads(person: Path, detector: Detector) -> list[Head]:
    """Every frame of a Pointing'04 person: sweeps from right profile to left, named by tilt."""
    heads = []
    for clip in list_folder(person):
        if not (named := re.search(r"tilt([+-]\d+)", clip.name)):
            raise InputError(f"{clip}: a sweep's name must give its tilt, as in series1_tilt+15")
        tilt = math.radians(int(named[1]))
        frames = [frame.pixels for frame in read_frames(clip)]
        for pixels, yaw in zip(frames, np.linspace(90, -90, len(frames)), strict=True):
            face = _largest_face(clip, pixels, detector)
            x, y, side = face.centre[0] / 2, face.centre[1] / 2, face.size / 2
            roll = _ROLL_PER_TILT * tilt * math.sin(math.radians(yaw))
            crop, small = Crop(x, y + _DROP_PER_TILT * tilt * side, side, roll), shrink(pixels, 2)
            heads.append(Head(small, crop, yaw, plain_backdrop(small, crop)))
    return heads


def portrait_heads(photo: Path, detector: Detector) -> list[Head]:
    """A portrait, labelled by YuNet's box and landmarks, then copies warped to look aside."""
    pixels = read_photo(photo)
    pixels = shrink(pixels, min(pixels.shape[:2]) / 256)
    face = _largest_face(photo, pixels, detector)
    assert face.landmarks is not None
    roll = measure_roll(pixels, Crop(*face.centre, face.size))
    right, down = face.landmarks[2] - face.centre
    nose = (right * math.cos(roll) + down * math.sin(roll)) / face.size
    yaw = float(np.interp(nose, _NOSE_OFFSETS, _NOSE_YAWS))
    head = Head(pixels, Crop(*face.centre, face.size, roll), yaw)
    return [head, head, *(_turned(head, degrees) for degrees in _WARPED_TURNS)]


def example(random: Generator, head: Head, clutter: Pixels) -> tuple[Pixels, NDArray[np.float64]]:
    """A window and the network's answer to it. One in five shows no head that it should hold."""
    pixels = _elsewhere(random, head, clutter)
    if head.backdrop is not None and random.random() < 0.35:
        pixels = _long_hair(random, pixels, head)
    is_head = random.random() < 0.8
    step = random.normal(0, _MISS * random.choice([0.3, 0.6, 1.2])) if is_head else _far(random)
    start = head.crop._replace(
        side=head.crop.side / math.exp(step[2]), roll=head.crop.roll - step[3]
    )
    seen = window(pixels, nudge(start, (-step[0], -step[1], 0, 0)))
    if not is_head and random.random() < 0.4:
        seen = _scrap(random, clutter) // random.choice(np.array([1, 1, 8, 255], np.uint8))
    answer = np.array([*step, head.yaw, is_head]) / UNITS
    seen = _refilm(random, _cover(random, seen, clutter))
    return (seen[:, ::-1], answer * MIRRORED) if random.random() < 0.5 else (seen, answer)


def face_view(random: Generator, head: Head, clutter: Pixels) -> Pixels:
    """A face as strips are made from it, a little misplaced and filmed more or less well."""
    crop = nudge(head.crop, random.normal(0, _MISS / 8))
    return _refilm(random, cut(_elsewhere(random, head, clutter), crop, FACE))


def _largest_face(source: Path, pixels: Pixels, detector: Detector) -> Face:
    faces = detector(pixels, smallest=32)
    if not faces:
        raise InputError(f"{source}: no face found")
    return max(faces, key=lambda face: face.size)


def _turned(head: Head, degrees: float) -> Head:
    """Slide a face round an ellipsoid with a nose. The hair stays where it is."""
    side, turn = 64, math.radians(degrees)
    y, x = (np.indices((3 * side, 3 * side)) + 0.5) / side - 1.5  # in face heights
    radius = 0.42 * np.sqrt(np.maximum(1 - (y / 0.68) ** 4, 1e-6))
    nose = 0.09 * np.exp(-(((x - 0.5 * math.sin(turn)) / 0.1) ** 2) - ((y - 0.08) / 0.14) ** 2)
    around = np.arcsin(np.clip((x - nose * math.sin(turn)) / radius, -1, 1)) - turn
    source = np.where(np.abs(x) < radius, radius * np.sin(around.clip(-np.pi / 2, np.pi / 2)), x)
    level = cut(head.pixels, head.crop._replace(side=3 * head.crop.side), 3 * side)
    places = (np.dstack([source, y]).astype(np.float32) + 1.5) * side - 0.5
    pixels = cv2.remap(level, places, np.empty(0), cv2.INTER_LINEAR)
    middle = (3 * side - 1) / 2
    return Head(
        pixels, Crop(middle + 0.12 * side * math.sin(turn), middle, side), head.yaw + degrees
    )


def _elsewhere(random: Generator, head: Head, clutter: Pixels) -> Pixels:
    """Half of the time, a plain backdrop gives way to a scene."""
    if head.backdrop is None or random.random() < 0.5:
        return head.pixels
    scene = cv2.resize(_scrap(random, clutter), head.pixels.shape[1::-1])
    return np.asarray(cv2.copyTo(scene, head.backdrop.view(np.uint8), head.pixels.copy()), np.uint8)


def _long_hair(random: Generator, pixels: Pixels, head: Head) -> Pixels:
    """Draw straight hair round a face, over its ears and down to the shoulders."""
    (x, y, side, roll), ahead = head.crop, math.sin(math.radians(head.yaw))
    mask = np.zeros(pixels.shape[:2], np.uint8)
    outer = (x - 0.4 * ahead * side, y + 0.25 * side), (random.uniform(0.9, 1.2) * side, 2 * side)
    width = random.uniform(0.6, 0.8) + 0.5 * abs(ahead)
    inner = (x + 0.33 * ahead * side, y + 0.2 * side), (width * side, 1.35 * side)
    for oval, cover in ((outer, 1), (inner, 0)):
        cv2.ellipse(mask, (*oval, math.degrees(roll)), (cover,), -1)
    strands = random.exponential(35) * random.uniform(0.7, 1.3, (4, 48, 1)).repeat(3, axis=2)
    hair = cv2.resize(strands.clip(0, 255).astype(np.uint8), mask.shape[::-1])
    return np.asarray(cv2.copyTo(hair, mask, pixels.copy()), np.uint8)


def _far(random: Generator) -> NDArray[np.float64]:
    """A step too long to take: well to one side of the head, or at quite another scale."""
    direction, roll = random.uniform(0, 2 * np.pi), random.normal(0, 0.3)
    if random.random() < 0.7:
        length, growth = random.uniform(0.55, 1.5), random.normal(0.2, 0.4)
    else:
        length, growth = random.uniform(0, 0.8), random.choice([-1, 1]) * random.uniform(0.8, 1.3)
    return np.array([length * np.cos(direction), length * np.sin(direction), growth, roll])


def _scrap(random: Generator, photo: Pixels) -> Pixels:
    """A piece from the rim of a portrait, where its face is not."""
    side = min(photo.shape[:2])
    x, y = random.permutation([random.uniform(0.1, 0.9), random.choice([0.12, 0.88])]) * side
    return cut(photo, Crop(x, y, side * random.uniform(0.1, 0.3), random.uniform(0, 7)), WINDOW)


def _cover(random: Generator, seen: Pixels, clutter: Pixels) -> Pixels:
    """Now and then hide a part, as hair or a hand would."""
    if random.random() < 0.4:
        (x, y), (width, height) = random.integers(0, WINDOW, 2), random.integers(4, (9, 20))
        part = np.s_[max(0, y - height) : y + height, max(0, x - width) : x + width]
        seen[part] = _scrap(random, clutter)[part]
    return seen


def _refilm(random: Generator, seen: Pixels) -> Pixels:
    """Lose resolution now and then, change the exposure and add noise."""
    if random.random() < 0.3:
        seen = resize(shrink(seen, random.uniform(1.1, 2.2)), seen.shape)
    exposed = 255 * (seen / np.float32(255)) ** random.lognormal(0, 0.3) * random.lognormal(0, 0.3)
    noise = random.standard_normal((*seen.shape[:2], 1)) * random.exponential(1.0)
    return np.asarray(np.clip(exposed + noise, 0, 255), np.uint8)


def plain_backdrop(pixels: Pixels, crop: Crop) -> NDArray[np.bool_]:
    """The smooth wall that reaches from the top of the picture down beside the head."""
    height, width = pixels.shape[:2]
    mask = np.zeros((height + 2, width + 2), np.uint8)
    centre, axes = (round(crop.x), round(crop.y)), (round(crop.side / 4), round(crop.side / 2))
    cv2.ellipse(mask, centre, axes, 0, 0, 360, (2,), -1)
    for x in (8, width - 8):
        flags = 4 | cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE
        cv2.floodFill(pixels, mask, (x, 4), (0,), (28,) * 3, (28,) * 3, flags)
    return np.asarray(mask[1:-1, 1:-1] == 1)
