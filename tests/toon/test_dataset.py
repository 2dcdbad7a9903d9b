"""Folders of pairs, as people keep them, through the TFDS builder."""

import shutil
import sys

import numpy as np
import pytest
from PIL import Image

from jaxtoon import InputError, load_detector
from jaxtoon.io import dataset
from jaxtoon.io.dataset import load_pairs
from jaxtoon.training.cropping import read_pair
from jaxtoon.training.differences import image_distances
from jaxtoon.training.pairs import PAPER_VALIDATION_IDS, Pairs, assign_groups, split_pairs


def named(names):
    return Pairs(tuple(names), *[np.arange(len(names))] * 3)


def keep_only(folder, stem):
    for path in folder.glob("*/*"):
        if path.stem != stem:
            path.unlink()


def test_the_authors_layout_gives_their_crops_and_fields(pairs_folder, parity, capfd):
    (pairs_folder / "photos" / ".DS_Store").write_bytes(b"\0")
    (pairs_folder / "photos" / "._00021.jpg").write_bytes(b"\0")
    (pairs_folder / "caricatures" / "Thumbs.db").write_bytes(b"\0")
    (pairs_folder / "warp32" / "visual").mkdir()
    pairs = load_pairs(pairs_folder)
    assert pairs.names == ("00021", "00055", "00057", "00072")
    assert np.abs(pairs.photos[0] - parity["image"].astype(int)).mean() < 1
    assert np.abs(pairs.caricatures[0] - parity["warped"]).mean() < 2.5
    np.testing.assert_array_equal(pairs.fields[0], parity["artist_field"])
    assert capfd.readouterr() == ("", "")
    assert "tensorflow" not in sys.modules


def test_fields_of_16_are_the_published_ones(pairs_folder):
    keep_only(pairs_folder, "00055")
    published = np.load(pairs_folder / "warp16" / "00055.npy").transpose(1, 2, 0)
    np.testing.assert_array_equal(load_pairs(pairs_folder, field_size=16).fields, [published])


def test_a_missing_field_is_fitted_once_and_an_edit_is_noticed(pairs_folder, monkeypatch):
    keep_only(pairs_folder, "00021")
    shutil.rmtree(pairs_folder / "warp32")
    shutil.rmtree(pairs_folder / "warp16")
    for kind, suffix in (("photos", "PNG"), ("caricatures", "jpeg")):
        old = pairs_folder / kind / "00021.jpg"
        Image.open(old).resize((600, 600)).save(old.with_name(f"Zoë.{suffix}"))
        old.unlink()
    pairs = load_pairs(pairs_folder)
    before, after = image_distances(pairs.fields[0], np.stack([*pairs.photos, *pairs.caricatures]))
    assert pairs.names == ("Zoë",) and after < before / 4

    monkeypatch.setattr(dataset, "fit_pairs", lambda *_, size: pytest.fail("fitted again"))
    np.testing.assert_array_equal(load_pairs(pairs_folder).fields, pairs.fields)
    (pairs_folder / "photos" / "Zoë.PNG").write_bytes(b"edited")
    with pytest.raises(InputError, match="Zoë"):
        load_pairs(pairs_folder)


def test_a_face_off_centre_is_cut_out_as_the_authors_would(pairs_folder, parity):
    files = [pairs_folder / kind / "00021.jpg" for kind in ("photos", "caricatures")]
    for path in files:
        canvas = Image.new("RGB", (900, 600))
        canvas.paste(Image.open(path).resize((512, 512)), (350, 40))
        canvas.save(path)
    photo, _ = read_pair(*files, load_detector)
    assert np.corrcoef(photo.ravel(), parity["image"].ravel())[0, 1] > 0.8


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("photos/00021.jpg", lambda p: p.unlink(), "caricatures/00021.jpg: no photo"),
        ("caricatures/00055.jpg", lambda p: p.unlink(), "photos/00055.jpg: no caricature"),
        ("photos/00021.png", lambda p: p.touch(), "shares its name"),
        ("photos/00021.jpg", lambda p: p.write_bytes(p.read_bytes()[:9999]), "photos/00021.jpg"),
        ("warp32/00021.npy", lambda p: np.save(p, np.zeros((2, 8, 8))), "00021.npy: is 8x8"),
        ("caricatures", shutil.rmtree, "holds photos/ and caricatures/"),
    ],
)
def test_an_unpaired_or_broken_file_is_named(pairs_folder, file, damage, message):
    damage(pairs_folder / file)
    with pytest.raises(InputError, match=message) as caught:
        load_pairs(pairs_folder)
    assert "\n" not in str(caught.value)


def test_the_split_is_the_papers_when_its_ids_are_there():
    training, validation = split_pairs(named([f"{number:05}" for number in range(1, 102)]))
    assert set(map(int, validation.names)) == PAPER_VALIDATION_IDS
    assert len(training.names) == 90
    assert [int(name) - 1 for name in training.names] == list(training.fields)


@pytest.mark.parametrize(("count", "held_out"), [(2, 1), (10, 1), (90, 10)])
def test_any_other_split_is_a_seeded_ninth(count, held_out):
    pairs = named([f"face {number}" for number in range(count)])
    training, validation = split_pairs(pairs)
    assert len(validation.names) == held_out
    assert sorted(training.names + validation.names) == sorted(pairs.names)
    assert split_pairs(pairs)[1].names == validation.names


def test_folds_go_by_id_unless_that_leaves_one_empty():
    assert list(assign_groups(("004", "8", "9", "10"), 3)) == [1, 2, 0, 1]
    for names in (("3", "6", "9", "12"), ("a", "b", "c", "d")):
        assert sorted(assign_groups(names, 3)) == [0, 0, 1, 2]
