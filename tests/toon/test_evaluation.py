"""Scores, cross-validation and the page of `jaxtoon evaluate`."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest

from jaxtoon.cli import main
from jaxtoon.core import quality
from jaxtoon.evaluation import held_out, scores
from jaxtoon.training.pairs import Pairs
from jaxtoon.workflows import evaluating


@pytest.fixture
def coded_pairs():
    """Six pairs whose photos are filled with their index."""
    photos = np.broadcast_to(np.arange(6, dtype=np.uint8).reshape(6, 1, 1, 1), (6, 16, 16, 3))
    fields = np.random.default_rng(0).normal(0.01, 0.02, (6, 32, 32, 2)).astype(np.float32)
    return Pairs(("5", "3", "1", "2", "6", "4"), photos, photos, fields)


def test_cross_validation_scores_each_face_by_those_that_never_saw_it(coded_pairs, monkeypatch):
    def predict(learnt, photos):
        faces = photos[:, 8, 8, 0]
        assert not {coded_pairs.names[face] for face in faces} & set(learnt)
        return coded_pairs.fields[faces] / 2

    def steadiness(_, photos, __):
        return {"index": photos[:, 0, 0, 0]}

    monkeypatch.setattr(held_out, "predict_all", predict)
    monkeypatch.setattr(held_out, "stability", steadiness)
    result = held_out.cross_validate(coded_pairs, lambda pairs: pairs.names, 3)
    np.testing.assert_array_equal(result.fields, coded_pairs.fields / 2)
    assert list(result.stability["index"]) == list(range(6))
    model, mean = result.scores["model"], result.scores["mean_field"]
    assert (model["agreement"], model["magnitude"]) == pytest.approx((1, 0.5), abs=1e-5)
    folds = np.array([2, 0, 1, 2, 0, 1])
    means = np.stack([quality.mean_field(coded_pairs.fields[folds != fold]) for fold in folds])
    assert mean["agreement"] == pytest.approx(
        float(quality.agreement(means, coded_pairs.fields)), 1e-4
    )
    assert mean["specificity"] == pytest.approx(0, abs=1e-5)


def test_stability_tells_a_field_that_follows_the_face_from_one_that_stays(monkeypatch):
    wave = np.sin(np.linspace(0, 40, 32))
    photos = np.uint8(128 + 60 * np.add.outer(wave, wave))[None, ..., None].repeat(3, axis=-1)

    def follows(_, photos):
        return (photos[..., :2] - np.float32(128)) * np.float32([0, 1])

    def stays(*_):
        return follows(None, photos)

    for predict, best, worse in (
        (follows, "on the face", "in the crop"),
        (stays, "in the crop", "on the face"),
    ):
        monkeypatch.setattr(scores, "predict_all", predict)
        cosines = scores.stability(None, photos, stays())
        for move in ("3% left", "3% down"):
            assert cosines[f"{move}, {best}"] > 0.999 > 0.8 > cosines[f"{move}, {worse}"]
        assert (cosines["mirrored"] > 0.999) == (predict is follows)


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))


def test_a_folder_is_scored_beside_the_baselines_on_one_page(pairs_folder, tmp_path, capsys):
    for path in list(pairs_folder.glob("*/00072.*")):
        path.rename(path.with_stem('<script>"Zoë'))
    main(["evaluate", "--data", str(pairs_folder), "-o", str(tmp_path / "out"), "--json"])
    printed = capsys.readouterr()
    record = json.loads(printed.out)
    model, _, zero, artist = record["scores"].values()
    assert "3 of these pairs seem to be the model's training pairs" in printed.err
    assert model["agreement"] == pytest.approx(np.mean([f["agreement"] for f in record["faces"]]))
    assert model["folds_to_strength_3"] == 0 < artist["folds_to_strength_3"]
    assert (artist["agreement"], artist["warp_loss"], zero["magnitude"]) == pytest.approx((1, 0, 0))
    assert artist["image_l1"] < zero["image_l1"] / 4
    assert record["stability"]["mirrored"]["least"] > 0.999
    tags = Tags(tmp_path / "out" / "evaluation.html").found
    pictures = [attributes for tag, attributes in tags if tag == "img"]
    assert len(pictures) == 4 * 5 and all(p["src"].startswith("data:") for p in pictures)
    assert 'Photo <script>"Zoë' in {picture["alt"] for picture in pictures}
    assert not {"script", "link"} & {tag for tag, _ in tags}


def test_known_fields_score_perfectly_as_the_artists(made_pairs, tmp_path, capsys):
    main(["evaluate", "--data", str(made_pairs), "-o", str(tmp_path), "--json"])
    model, _, zero, artist = json.loads(capsys.readouterr().out)["scores"].values()
    assert (artist["agreement"], artist["warp_loss"], zero["magnitude"]) == pytest.approx((1, 0, 0))
    assert artist["image_l1"] < 0.5 < min(zero["image_l1"], model["image_l1"])
    assert sum(tag == "img" for tag, _ in Tags(tmp_path / "evaluation.html").found) == 4 * 5


def test_a_recipe_is_cross_validated_for_the_steps_asked(made_pairs, tmp_path, monkeypatch, capsys):
    runs = []

    def learn(pairs, recipe, start):
        runs.append((len(pairs.names), recipe.steps))
        return start

    monkeypatch.setattr(evaluating, "learn", learn)
    monkeypatch.setattr(evaluating, "first_model", lambda *_, init: evaluating.load())
    monkeypatch.chdir(tmp_path)
    main(["evaluate", "--data", str(made_pairs), "--folds", "2", "--steps", "7"])
    assert runs == [(3, 7), (1, 7)]
    assert "Mean field Zero field" in capsys.readouterr().out
    assert "default recipe for 7 steps" in (tmp_path / "evaluation.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--folds 5", "from 2 to the 4 pairs"),
        ("--folds 2 --steps 0", "steps: must be"),
        ("--steps 5", "add --folds"),
        ("--folds 2 --model m", "leave out --model"),
        ("--model missing", "missing: No such file"),
        ("-o photos/00021.png", "neither an .html page nor a folder"),
    ],
)
def test_bad_options_get_one_line(options, message, made_pairs, monkeypatch, capsys):
    monkeypatch.chdir(made_pairs)
    with pytest.raises(SystemExit, match="1"):
        main(["evaluate", "--data", ".", *options.split()])
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not (made_pairs / "evaluation.html").exists()
