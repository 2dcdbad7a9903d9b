"""A folder in the AutoToon authors' layout as a TFDS dataset, without TensorFlow.

It lies here because the manual shows it here. It belongs with `jaxtoon.training`, which it calls.
"""

import functools
import hashlib
import io
import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import jax
import numpy as np
import platformdirs
import tensorflow_datasets as tfds

from jaxtoon.console import progress
from jaxtoon.core.fields import check_field_size
from jaxtoon.errors import InputError
from jaxtoon.faces import load_detector
from jaxtoon.faces.crops import CROP_SIZE
from jaxtoon.io.fields import read_field
from jaxtoon.io.pair_files import files_by_stem, find_pairs
from jaxtoon.training.cropping import read_pair
from jaxtoon.training.differences import Crops, fit_pairs
from jaxtoon.training.pairs import Pairs

_FIELD_SIZES = (32, 16)
_SPLIT = "pairs"
_FORMAT = "parquet"  # TFDS installs its default, ArrayRecord, on Linux alone


class Sources(NamedTuple):
    """One pair's files. `fields` holds those that are given, by size."""

    photo: Path
    caricature: Path
    fields: dict[int, Path]


class Autotoon(tfds.core.GeneratorBasedBuilder):  # type: ignore[misc]
    """Portraits, an artist's caricatures of them and the warping fields between the two."""

    VERSION = tfds.core.Version("2.0.0")

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        data_dir: str | os.PathLike[str],
        field_size: int = 32,
    ) -> None:
        """Each state of `folder` gets its own place under `data_dir`, so edits are seen."""
        check_field_size(field_size, "field_size")
        self.sources = _find_sources(Path(folder))
        self.field_size = field_size
        self.root = Path(data_dir) / _digest(self.sources)
        self.read = functools.cache(functools.partial(_read_all, self.sources, field_size))
        super().__init__(data_dir=self.root / f"warp{field_size}", file_format=_FORMAT)

    def as_data_source(self, split: Any = None, **options: Any) -> Any:
        """TFDS's, but that it honours a slice such as `pairs[:80%]`, which Parquet's ignores."""
        if isinstance(split, list | tuple | dict):
            return jax.tree.map(lambda each: self.as_data_source(each, **options), split)
        if split is None or split == _SPLIT:
            return super().as_data_source(split, **options)
        whole = super().as_data_source(_SPLIT, **options)
        shards = self.info.splits[_SPLIT].file_instructions
        starts = itertools.accumulate((shard.take for shard in shards), initial=0)
        first = dict(zip((shard.filename for shard in shards), starts, strict=False))
        parts = self.info.splits[split].file_instructions
        return [whole[first[p.filename] + p.skip + row] for p in parts for row in range(p.take)]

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
        return {_SPLIT: self._generate_examples(*self.read())}

    def _generate_examples(
        self, crops: dict[str, Crops], fields: dict[str, np.ndarray]
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        for index, (name, (photo, caricature)) in enumerate(crops.items()):
            pictures = {"photo": photo, "caricature": caricature}
            yield index, {"name": os.fsencode(name), **pictures, "field": fields[name]}


def load_pairs(folder: str | os.PathLike[str], *, field_size: int = 32) -> Pairs:
    """The pairs of a folder with `photos/` and `caricatures/`, in natural order.

    Faces are cropped, and missing fields fitted, once: the TFDS dataset stays in the user's cache.
    """
    place = hashlib.sha256(os.fsencode(Path(folder).resolve())).hexdigest()[:16]
    home = platformdirs.user_cache_path("jaxtoon") / "datasets" / place
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with filelock.FileLock(home.with_suffix(".lock")):
        builder = Autotoon(folder, data_dir=home, field_size=field_size)
        for stale in set(home.iterdir()) - {builder.root}:
            shutil.rmtree(stale)
        if not builder.data_path.exists():  # TFDS gives the folder this name once it is whole
            builder.read()  # while its notices and progress can still be seen
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                config = tfds.download.DownloadConfig(try_download_gcs=False)
                builder.download_and_prepare(download_config=config)
        examples = list(builder.as_data_source(_SPLIT))
    arrays = (np.stack([e[key] for e in examples]) for key in ("photo", "caricature", "field"))
    return Pairs(tuple(os.fsdecode(example["name"]) for example in examples), *arrays)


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

    digest = hashlib.sha256(str(Autotoon.VERSION).encode())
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
