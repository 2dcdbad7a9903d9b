"""Equation 1: recovering fields, from arrays and through `jaxtoon fit`."""

import json

import numpy as np
import pytest
from PIL import Image

from jaxtoon import InputError, warp_image
from jaxtoon.cli import main
from jaxtoon.core.fields import resize_field
from jaxtoon.io.fields import read_field, write_field
from jaxtoon.model.fitting import fit_field
from jaxtoon.training.cropping import read_pair
from jaxtoon.training.differences import image_distances


def test_a_batch_of_known_fields_is_recovered():
    random = np.random.default_rng(0)
    noise = random.integers(0, 256, (2, 12, 14, 3), np.uint8)
    smooth = [Image.fromarray(n).resize((56, 48), Image.Resampling.BICUBIC) for n in noise]
    photos = np.stack(smooth) / np.float32(255)
    fields = np.asarray(resize_field(random.normal(0, 0.05, (2, 3, 3, 2)), (9, 9)))
    fitted = fit_field(photos, warp_image(photos, fields), size=9)
    error = np.abs(fitted - fields)[:, 1:-1, 1:-1].mean(axis=(1, 2, 3))
    assert (error < 0.05 * np.abs(fields).mean()).all()


def test_the_command_recovers_a_known_field(made_pairs, tmp_path):
    files = [str(made_pairs / kind / "00021.png") for kind in ("photos", "caricatures")]
    main(["fit", *files, "-o", str(tmp_path / "field.npy")])
    fitted, known = read_field(tmp_path / "field.npy"), read_field(made_pairs / "warp32/00021.npy")
    assert np.abs(fitted - known)[8:24, 8:24].mean() < 0.2 * np.abs(known)[8:24, 8:24].mean()


def test_a_real_pair_is_fitted_as_closely_as_its_published_field(pairs_folder, tmp_path, capsys):
    files = [pairs_folder / kind / "00021.jpg" for kind in ("photos", "caricatures")]
    main(["fit", *map(str, files), "-o", str(tmp_path / "field.npy"), "--json"])
    (record,) = json.loads(capsys.readouterr().out)
    published = read_field(pairs_folder / "warp32" / "00021.npy")
    crops = read_pair(*files, None, field=published)
    before, after = image_distances(read_field(tmp_path / "field.npy"), crops)
    assert (record["l1_before"], record["l1_after"]) == pytest.approx((before, after))
    assert after <= image_distances(published, crops)[1] < before / 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.png missing.png -o f.npy", "missing.png: No such file"),
        ("a.png wide.png -o f.npy", "wide.png: is 60x30 but its photo is 30x30"),
        ("a.png a.png -o a.png", "a.png: a field's name must end in .npy"),
        ("a.png a.png -o f.npy --size 1", "size: must be from 8"),
        ("empty a.png -o fields", "a.png: Not a directory"),
        ("empty empty -o fields", "empty: holds no photos"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (30, 30)).save("a.png")
    Image.new("RGB", (60, 30)).save("wide.png")
    (tmp_path / "empty").mkdir()
    with pytest.raises(SystemExit, match="1"):
        main(["fit", *arguments.split(), "--aligned"])
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path.name for path in tmp_path.iterdir()} == {"a.png", "wide.png", "empty"}


def test_field_files_are_read_in_either_layout(tmp_path):
    field = np.random.default_rng(0).normal(size=(5, 7, 2)).astype(np.float32)
    write_field(tmp_path / "ours.npy", field)
    np.save(tmp_path / "theirs.npy", np.moveaxis(field, -1, 0).astype(">f8"))
    for name in ("ours.npy", "theirs.npy"):
        np.testing.assert_array_equal(read_field(tmp_path / name), field)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.zeros((4, 4, 3)), "has shape"),
        (np.full((4, 4, 2), np.nan), "not finite"),
        (np.full((4, 4, 2), 1e300), "not finite"),
        (np.array([{}], object), "not a .npy file of numbers"),
    ],
)
def test_a_file_that_is_no_field_is_named(content, message, tmp_path):
    np.save(tmp_path / "bad.npy", content)
    with pytest.raises(InputError, match=f"bad.npy: .*{message}"):
        read_field(tmp_path / "bad.npy")


@pytest.mark.parametrize("kept", [0, 20, 200])
def test_a_truncated_field_is_named(kept, tmp_path):
    write_field(path := tmp_path / "cut.npy", np.zeros((8, 8, 2)))
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="truncated"):
        read_field(path)
