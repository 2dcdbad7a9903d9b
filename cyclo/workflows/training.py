"""Making the head model: the network that levels heads, and the whitening of their strips."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpy.random import Generator

from cyclo.core.features import gradient_strips
from cyclo.core.heads import WIDTHS, HeadModel, Layers, apply_layers, window_features
from cyclo.core.whitening import Whitening, fit_whitening
from cyclo.io.heads import save_heads, settle
from cyclo.workflows.examples import Head, example, face_view, portrait_heads, sweep_heads
from jaxtoon.console import progress
from jaxtoon.errors import InputError
from jaxtoon.faces import load_detector
from jaxtoon.media.photos import is_photo
from jaxtoon.media.videos import list_folder

_BATCH = 256
_DROPPED = 0.1  # share of the cells, in each example
_RANK = 512
_SAME_POSE = 15  # degrees


def train_heads(people: Sequence[Path], portraits: Path, out: Path, *, steps: int = 6000) -> None:
    """Learn from folders of Pointing'04 people and a folder of portraits, labelled by YuNet."""
    if not people or steps < 10:
        raise InputError(f"{out}: training needs at least one person and ten steps")
    detector, random = load_detector("yunet"), np.random.default_rng(0)
    files = [file for file in list_folder(portraits) if is_photo(file)]
    photos = [head for file in files for head in portrait_heads(file, detector)]
    if not photos:
        raise InputError(f"{portraits}: holds no portraits")
    swept = [sweep_heads(person, detector) for person in progress(people, "people")]
    heads = [*itertools.chain(*swept), *photos]
    features, answers = _examples(random, heads, photos, batches=1 + steps // 10)
    layers = _learn_layers(jax.random.key(0), features, answers, steps=steps)
    save_heads(HeadModel(layers, _learn_whitening(swept, photos, layers)), out)


def _examples(
    random: Generator, heads: list[Head], photos: list[Head], *, batches: int
) -> tuple[Array, Array]:
    features, answers, describe = [], [], jax.jit(window_features)
    for _ in progress(range(batches), "examples"):
        picks = random.integers((len(heads), len(photos)), size=(_BATCH, 2))
        made = [example(random, heads[head], photos[clutter].pixels) for head, clutter in picks]
        features.append(np.asarray(describe(np.stack([seen for seen, _ in made])), np.float16))
        answers += [answer for _, answer in made]
    return jnp.asarray(np.concatenate(features)), jnp.asarray(np.array(answers, np.float32))


def _learn_whitening(people: list[list[Head]], photos: list[Head], layers: Layers) -> Whitening:
    """Damp what changes with pose, what changes within a person, and a little of what faces share.

    What tells these few people apart is left alone: it would tell others apart too.
    """
    random = np.random.default_rng(1)
    groups = [
        _strips(random, heads, photos, layers) for heads in progress([photos, *people], "faces")
    ]
    strips, yaws = map(np.concatenate, zip(*groups, strict=True))
    within = np.vstack([own - _pose_means(own, angles) for own, angles in groups[1:]])
    poses, faces = _pose_means(strips, yaws), groups[0][0]
    covariance = 0.7 * jnp.cov(within.T) + 0.5 * jnp.cov(poses.T) + 0.1 * jnp.cov(faces.T)
    return fit_whitening(jnp.asarray(strips.mean(axis=0)), covariance, rank=_RANK)


def _pose_means(strips: np.ndarray, yaws: np.ndarray) -> np.ndarray:
    """For each strip, the mean of those at about its pose."""
    poses, places = np.unique(np.rint(yaws / _SAME_POSE), return_inverse=True)
    return np.stack([strips[places == place].mean(axis=0) for place in range(len(poses))])[places]


def _strips(
    random: Generator, heads: list[Head], photos: list[Head], layers: Layers
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient strips of two views of each head and of their mirror images, and their yaws."""
    strips, yaws, describe = [], [], jax.jit(gradient_strips)
    for head in heads:
        crop, _, yaw, *_ = settle(layers, head.pixels, head.crop)
        scenes = (photos[index].pixels for index in random.integers(len(photos), size=2))
        views = np.stack([face_view(random, head._replace(crop=crop), scene) for scene in scenes])
        strips.append(describe(np.concatenate([views, views[:, :, ::-1]])))
        yaws += [yaw, yaw, -yaw, -yaw]
    return np.concatenate(strips), np.array(yaws)


def _learn_layers(key: Array, features: Array, answers: Array, *, steps: int) -> Layers:
    optimiser = optax.adamw(optax.cosine_onecycle_schedule(steps, 2e-3), weight_decay=0.2)
    shapes, initial = (
        itertools.pairwise((features.shape[1], *WIDTHS)),
        jax.nn.initializers.lecun_normal(),
    )
    start, *keys = jax.random.split(key, steps + 1)
    layers = [
        (initial(jax.random.fold_in(start, index), shape), jnp.zeros(shape[1]))
        for index, shape in enumerate(shapes)
    ]

    @jax.jit
    def update(
        key: Array, layers: Layers, state: optax.OptState, features: Array, answers: Array
    ) -> tuple[Layers, optax.OptState]:
        rows_key, drop_key = jax.random.split(key)
        rows = jax.random.randint(rows_key, (_BATCH,), 0, len(features))
        cells = features[rows].astype(jnp.float32).reshape(_BATCH, -1, 8)
        kept = jax.random.bernoulli(drop_key, 1 - _DROPPED, (*cells.shape[:2], 1))
        batch = (cells * kept).reshape(_BATCH, -1) / (1 - _DROPPED)
        gradients = jax.grad(_loss)(layers, batch, answers[rows])
        changes, state = optimiser.update(gradients, state, layers)
        return optax.apply_updates(layers, changes), state

    state = optimiser.init(layers)
    for part in progress(keys, "training"):
        layers, state = update(part, layers, state, features, answers)
    return layers


def _loss(layers: Layers, features: Array, answers: Array) -> Array:
    outputs, is_head = apply_layers(layers, features), answers[:, 5]
    misses = optax.huber_loss(outputs[:, :5], answers[:, :5], delta=0.5).sum(axis=1)
    return jnp.mean(is_head * misses + optax.sigmoid_binary_cross_entropy(outputs[:, 5], is_head))
