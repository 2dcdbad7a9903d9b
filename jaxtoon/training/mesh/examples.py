"""Training views for the mesh: faces framed, covered and filmed at random, and other things."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from jaxtoon.console import progress
from jaxtoon.core.meshes import VIEW, VIEW_RADII
from jaxtoon.faces import Crop, Detector, cut
from jaxtoon.faces.crops import in_crop_units, shrink
from jaxtoon.faces.mesh import upside_down
from jaxtoon.media.photos import read_photo
from jaxtoon.media.pixels import Pixels
from jaxtoon.training.mesh.labels import Label, Labels, mirror_shapes, rough_label

_KEPT_SIDE = 1.5 * VIEW  # pixels that a face's view has in the stored copy of its photo
_SCENE_SIDE = 700  # pixels
_NOT_FACES = 0.24  # the share of views
_MORE_TURNED = 0.12  # the share of views that show the most turned of several faces
_SURE = 0.8  # the detector's score from which an unlabelled photo is taken to show a face


class Subject(NamedTuple):
    pixels: Pixels
    label: Label


class Material(NamedTuple):
    """Photos of faces, and crops of other things: those that a detector took for faces."""

    subjects: list[Subject]
    others: list[tuple[Pixels, Crop]]
    partners: np.ndarray


class Example(NamedTuple):
    """A view with its label, in units that span it from -1 to 1. `weight` is 0 for no face."""

    view: Pixels
    shape: np.ndarray
    angles: np.ndarray
    scale: float
    centre: np.ndarray
    weight: float
    is_face: float


def gather(labels: Labels, scenes: Sequence[Path], detectors: Sequence[Detector]) -> Material:
    """The first detector must give five landmarks. `scenes` must show no face."""
    subjects, others = [], []
    for file, label in progress(labels.faces.items(), "Reading faces", len(labels.faces)):
        pixels = read_photo(file)
        if label := label or _detected(pixels, labels.mean_shape, detectors[0]):
            factor = max(1, VIEW_RADII * label.scale / _KEPT_SIDE)
            small = cv2.resize(pixels, None, None, 1 / factor, 1 / factor, cv2.INTER_AREA)
            place = {"scale": label.scale / factor, "centre": (label.centre + 0.5) / factor - 0.5}
            subjects.append(Subject(small, label._replace(**place)))
    for file in progress(scenes, "Reading scenes", len(scenes)):
        pixels = read_photo(file)
        pixels = shrink(pixels, max(1, max(pixels.shape) / _SCENE_SIDE))
        for scene in (pixels, pixels[::-1, :, ::-1].copy(), shrink(pixels, 3)):
            found = [face for detector in detectors for face in detector.finder.glance(scene)]
            others += [(scene, Crop(*face.centre, 1.15 * face.size)) for face in found[:40]]
            others.append((scene, Crop(scene.shape[1] / 2, scene.shape[0] / 2, len(scene) / 2)))
    return Material(subjects, others, labels.partners)


def draw_batch(random: Generator, material: Material, size: int) -> Example:
    examples = [_example(random, material) for _ in range(size)]
    views, *answers = zip(*examples, strict=True)
    return Example._make([np.stack(views), *(np.array(part, np.float32) for part in answers)])


def _detected(pixels: Pixels, mean_shape: np.ndarray, detector: Detector) -> Label | None:
    """MediaPipe fails on profiles, which must still count as faces."""
    whole = Crop(pixels.shape[1] / 2, pixels.shape[0] / 2, 1.3 * max(pixels.shape))
    faces = [face for face in detector.finder.glance(cut(pixels, whole, 192)) if face.score > _SURE]
    if len(faces) != 1 or faces[0].landmarks is None:
        return None
    points = (faces[0].landmarks - 95.5) * whole.side / 192 + whole[:2]
    return rough_label(mean_shape, points)


def _example(random: Generator, material: Material) -> Example:
    drawn = [material.subjects[at] for at in random.integers(len(material.subjects), size=8)]
    turned = max(drawn, key=lambda subject: abs(subject.label.angles[0]))
    pixels, label = turned if random.random() < _MORE_TURNED else drawn[0]
    if random.random() < _NOT_FACES:
        pixels, label = max(drawn[:4], key=lambda subject: len(subject.pixels))  # a whole head
        view = _not_a_face(random, material, pixels, label.view)
        return Example(_filmed(random, view), label.shape, np.zeros(3), 1, np.zeros(2), 0, 0)
    roughness = 1.0 if random.random() < 0.35 else 0.25
    crop = _jittered(random, label.view, roughness)
    view = cut(pixels, crop, VIEW)
    if random.random() < 0.2:
        view = _covered(random, view, _other(random, material))
    shape, angles = label.shape, label.angles - (0, 0, crop.roll)
    centre = in_crop_units(complex(*label.centre), crop)
    if random.random() < 0.5:
        view, shape = view[:, ::-1], mirror_shapes(shape, material.partners)
        angles, centre = angles * (-1, 1, -1), centre * (-1, 1)
    weight, scale = 1 if label.exact else 0.15, 2 * label.scale / crop.side
    return Example(_filmed(random, view), shape, angles, scale, centre, weight, 1)


def _jittered(random: Generator, crop: Crop, roughness: float) -> Crop:
    x, y, growth, roll = roughness * random.normal(size=4).clip(-2, 2) * (0.09, 0.09, 0.17, 0.38)
    side = crop.side * math.exp(growth)
    return Crop(crop.x + x * crop.side, crop.y + y * crop.side, side, crop.roll + roll)


def _not_a_face(random: Generator, material: Material, pixels: Pixels, face: Crop) -> Pixels:
    """A scene, a face that is sideways or upside down, or a scrap of a portrait."""
    kind = random.random()
    if kind < 0.35:
        return _other(random, material)
    if kind < 0.55:
        roll = face.roll + math.radians(random.uniform(70, 290))
        return cut(pixels, _jittered(random, face, 1.3)._replace(roll=roll), VIEW)
    if kind < 0.75:  # its eyes lie where an upright face's would
        return cut(pixels, _jittered(random, upside_down(face), 0.6), VIEW)
    share = random.uniform(0.15, 0.9)
    away = face.side * random.uniform(0.0 if share < 0.4 else 0.55, 1)
    x, y = face[:2] + away * np.sin(random.uniform(0, 2 * math.pi) + np.array([0, math.pi / 2]))
    return cut(pixels, Crop(x, y, share * face.side, random.normal(0, 0.8)), VIEW)


def _other(random: Generator, material: Material) -> Pixels:
    scene, crop = material.others[random.integers(len(material.others))]
    if random.random() < 0.4:
        height, width, _ = scene.shape
        x, y = random.random(2) * (width, height)
        crop = Crop(x, y, random.uniform(0.1, 0.6) * height)
    view = cut(scene, _jittered(random, crop, random.choice([0.5, 2])), VIEW)
    return view[..., random.permutation(3)] if random.random() < 0.5 else view


def _covered(random: Generator, view: Pixels, clutter: Pixels) -> Pixels:
    """Fingers of the face's own colour, or a patch of something else, before it."""
    view, (x, y) = view.copy(), random.integers(VIEW // 8, VIEW * 7 // 8, 2)
    if random.random() < 0.4:
        high, wide = random.integers(5, VIEW // 4, 2)
        patch = np.s_[max(y - high, 0) : y + high, max(x - wide, 0) : x + wide]
        view[patch] = clutter[patch]
        return view
    skin = view[VIEW // 2, 24:56].mean(axis=0) * random.uniform(0.8, 1.25)
    heading, spacing = random.uniform(-0.3, math.pi + 0.3), random.uniform(6, 11)
    along = np.array([math.cos(heading), math.sin(heading)])
    for finger in range(random.integers(1, 5)):
        tip = (x, y) + finger * spacing * along[::-1] * (1, -1) + random.normal(0, 3) * along
        ends = [tuple(map(int, end)) for end in (tip, tip + VIEW * along)]
        for shade, width in ((0.65, 8), (1, 5)):
            cv2.line(view, ends[0], ends[1], (shade * skin).tolist(), width, cv2.LINE_AA)
    return view


def _filmed(random: Generator, view: Pixels) -> Pixels:
    """As another camera might show it: small, grey, lit from one side, noisy."""
    view = np.ascontiguousarray(view)
    if random.random() < 0.25:
        side = int(random.integers(22, 60))
        view = cv2.resize(cv2.resize(view, (side, side), None, 0, 0, cv2.INTER_AREA), (VIEW, VIEW))
    if random.random() < 0.12:
        view = cv2.cvtColor(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    tones = 255 * np.linspace(0, 1, 256) ** math.exp(random.normal(0, 0.25))
    light = np.exp(random.normal(-0.1, 0.2, (2, 2, 1)) + random.normal(0, 0.07, 3))
    gains = cv2.resize(light.astype(np.float32), (VIEW, VIEW))
    lit = cv2.LUT(view, tones.astype(np.float32)) * gains
    if random.random() < 0.2:
        lit += random.standard_normal((VIEW, VIEW, 1), np.float32) * random.uniform(1, 7)
    return np.asarray(lit.clip(0, 255), np.uint8)
