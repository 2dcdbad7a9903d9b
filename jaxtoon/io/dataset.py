"""A folder in the AutoToon authors' layout as a TFDS dataset, without TensorFlow."""

import contextlib
import functools
import hashlib
import io
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np
import platformdirs
import tensorflow_datasets as tfds
from jaxtyping import Float, UInt8
from numpy.typing import ArrayLike

from jaxtoon.console import progress
from jaxtoon.errors import InputError
from jaxtoon.faces import load_detector
from jaxtoon.faces.crops import CROP_SIZE
from jaxtoon.io.fields import read_field
from jaxtoon.training.pairs import Crops, files_by_stem, find_pairs, fit_pairs, read_pair

PAPER_VALIDATION_IDS = frozenset({2, 11, 17, 25, 41, 51, 61, 81, 88, 94, 101})
_FIELD_SIZES = (32, 16)


class Pairs(NamedTuple):
    """Aligned crops of photos and their caricatures, with the fields between them."""

    names: tuple[str, ...]
    photos: UInt8[np.ndarray, "n 256 256 3"]
    caricatures: UInt8[np.ndarray, "n 256 256 3"]
    fields: Float[np.ndarray, "n size size 2"]

    def take(self, which: ArrayLike) -> "Pairs":
        """The pairs that these indices, or this mask, choose."""
        chosen = np.arange(len(self.names))[np.asarray(which)]
        names = tuple(self.names[index] for index in chosen)
        return Pairs(names, self.photos[chosen], self.caricatures[chosen], self.fields[chosen])


class Sources(NamedTuple):
    """One pair's files. `fields` holds those that are given, by size."""

    photo: Path
    caricature: Path
    fields: dict[int, Path]


class Autotoon(tfds.core.GeneratorBasedBuilder):  # type: ignore[misc]
    """Portraits, an artist's caricatures of them and the warping fields between the two."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, folder: Path, *, data_dir: Path, field_size: int = 32) -> None:
        """Each state of `folder` gets its own place under `data_dir`, so edits are seen."""
        self.sources = _find_sources(folder)
        self.field_size = field_size
        self.root = data_dir / _digest(self.sources)
        super().__init__(data_dir=self.root / f"warp{field_size}", file_format="array_record")

    def _info(self) -> Any:
        picture = (CROP_SIZE, CROP_SIZE, 3)
        tensor = functools.partial(tfds.features.Tensor, encoding="bytes")
        features = {
            "name": tfds.features.Text(),
            "photo": tensor(shape=picture, dtype=np.uint8),
            "caricature": tensor(shape=picture, dtype=np.uint8),
            "field": tensor(shape=(self.field_size, self.field_size, 2), dtype=np.float32),
        }
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        # Read here: TFDS rewords the errors that are raised while it draws examples.
        return {"pairs": self._generate_examples(*_read_all(self.sources, self.field_size))}

    def _generate_examples(
        self, crops: dict[str, Crops], fields: dict[str, np.ndarray]
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        for index, (name, (photo, caricature)) in enumerate(crops.items()):
            pictures = {"photo": photo, "caricature": caricature}
            yield index, {"name": os.fsencode(name), **pictures, "field": fields[name]}


def load_pairs(folder: Path, *, field_size: int = 32) -> Pairs:
    """The folder's pairs in natural order, through a dataset kept in the user's cache."""
    place = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]
    home = platformdirs.user_cache_path("jaxtoon") / "datasets" / place
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with filelock.FileLock(home.with_suffix(".lock")):
        builder = Autotoon(folder, data_dir=home, field_size=field_size)
        for stale in set(home.iterdir()) - {builder.root}:
            shutil.rmtree(stale)
        tfds.disable_progress_bar()
        with contextlib.redirect_stdout(io.StringIO()):
            config = tfds.download.DownloadConfig(try_download_gcs=False)
            builder.download_and_prepare(download_config=config)
        examples = list(builder.as_data_source(split="pairs"))
    arrays = (np.stack([e[key] for e in examples]) for key in ("photo", "caricature", "field"))
    return Pairs(tuple(os.fsdecode(example["name"]) for example in examples), *arrays)


def split_pairs(pairs: Pairs) -> tuple[Pairs, Pairs]:
    """Training and validation pairs: the paper's if its ids are there, else a seeded ninth."""
    if len(pairs.names) < 2:
        raise InputError(f"{pairs.names[0]}: is the only pair; training takes two or more")
    ids = _ids(pairs.names) or []
    if set(ids) > PAPER_VALIDATION_IDS:
        held_out = np.isin(ids, list(PAPER_VALIDATION_IDS))
    else:
        held_out = _shuffled(len(pairs.names)) < max(1, round(len(pairs.names) / 9))
    return pairs.take(~held_out), pairs.take(held_out)


def assign_folds(names: tuple[str, ...], count: int) -> np.ndarray:
    """Each pair's fold: its id modulo `count` where that fills every fold, else a seeded one."""
    by_id = np.array([number % count for number in _ids(names) or []])
    return by_id if len(set(by_id)) == count else _shuffled(len(names)) % count


def _ids(names: tuple[str, ...]) -> list[int] | None:
    return [int(name) for name in names] if all(name.isdecimal() for name in names) else None


def _shuffled(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)


def _find_sources(folder: Path) -> dict[str, Sources]:
    if not ((folder / "photos").is_dir() and (folder / "caricatures").is_dir()):
        raise InputError(f"{folder}: not a folder that holds photos/ and caricatures/")
    warps = {size: folder / f"warp{size}" for size in _FIELD_SIZES}
    given = {size: files_by_stem(at, [".npy"]) for size, at in warps.items() if at.is_dir()}
    return {
        name: Sources(*pair, {size: files[name] for size, files in given.items() if name in files})
        for name, pair in find_pairs(folder / "photos", folder / "caricatures").items()
    }


def _digest(sources: dict[str, Sources]) -> str:
    def files() -> Iterable[Path]:
        for photo, caricature, fields in sources.values():
            yield from (photo, caricature, *fields.values())

    digest = hashlib.sha256()
    for path in files():
        digest.update(os.fsencode(f"{path.parent.name}/{path.name}"))
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


def _read_all(
    sources: dict[str, Sources], size: int
) -> tuple[dict[str, Crops], dict[str, np.ndarray]]:
    """Every pair's crops, and its field: the given one, or else a fitted one."""
    detector = functools.cache(load_detector)
    crops, fields = {}, {}
    for name, (photo, caricature, files) in progress(sources.items(), "Reading", len(sources)):
        given = {side: _read_sized(path, side) for side, path in files.items()}
        crops[name] = read_pair(photo, caricature, detector, field=next(iter(given.values()), None))
        if size in given:
            fields[name] = given[size]
    missing = [name for name in crops if name not in fields]
    fitted = fit_pairs([crops[name] for name in missing], size=size)
    return crops, fields | dict(zip(missing, fitted, strict=True))


def _read_sized(path: Path, size: int) -> np.ndarray:
    field = read_field(path)
    if field.shape[:2] != (size, size):
        raise InputError(f"{path}: is {field.shape[0]}x{field.shape[1]}, not {size}x{size}")
    return field
