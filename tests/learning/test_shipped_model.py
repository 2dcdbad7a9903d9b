import jax
import numpy as np
import pytest
import safetensors
import safetensors.numpy

import jaxtoon
from jaxtoon.core import quality
from jaxtoon.core.fields import mirror_field
from jaxtoon.core.folds import count_folds
from jaxtoon.evaluation.scores import predict_all, stability
from jaxtoon.faces import crop_of, cut
from jaxtoon.io.weights import SHIPPED
from jaxtoon.workflows.demo import demo_portrait


@pytest.fixture(scope="module")
def model():
    return jaxtoon.load()


@pytest.fixture(scope="module")
def photo():
    """A face that the model has not learnt from."""
    portrait = demo_portrait()
    return cut(portrait, crop_of(jaxtoon.load_detector("viola-jones")(portrait)[0]))


def test_it_is_small():
    packages = [SHIPPED.parents[2] / name for name in ("jaxtoon", "cyclo")]
    sizes = [file.stat().st_size for at in packages for file in at.rglob("*.safetensors")]
    assert len(sizes) >= 3 and sum(sizes) < 20_000_000


def test_an_ensemble_of_format_1_keeps_its_meaning():
    """Offsets in pixels, recorded when the weights were trained. Users' models share this code."""
    recorded = [
        [2.1, 0.2, 0.1, 0.2, -2.4, -0.9],
        [2.9, 1.0, 0.2, 0.8, -4.4, 0.7],
        [-12.1, -9.9, -1.2, -1.4, 9.5, -7.5],
    ]
    field = jaxtoon.predict_field(
        jaxtoon.load(SHIPPED), demo_portrait()[20:404, 72:456] / np.float32(255), raw=True
    )
    np.testing.assert_allclose(127.5 * field[9:26:8, 10:23:6].reshape(3, 6), recorded, atol=0.15)


def test_a_caricature_is_plain_to_see_and_never_folds(model, photo):
    face = photo / np.float32(255)
    image, field = jaxtoon.caricature(model, face)
    assert field.shape == (32, 32, 2)
    assert 0.5 * 4.5 < np.linalg.norm(quality.face_box(field), axis=-1).mean() * 127.5 < 5
    np.testing.assert_array_equal(image, jaxtoon.warp_image(face, field))
    np.testing.assert_array_equal(jaxtoon.caricature(model, face, 0).image, face)
    np.testing.assert_allclose(jaxtoon.caricature(model, face, -0.5).field, -0.5 * field)
    assert not count_folds(np.linspace(-1, 3, 9)[:, None, None, None] * field).any()
    assert count_folds(3 * jaxtoon.predict_field(model, face, raw=True)) > 0


def test_it_bears_small_changes_to_the_photo(model, photo):
    fields = predict_all(model, photo[None])
    np.testing.assert_allclose(
        predict_all(model, photo[None, :, ::-1]), mirror_field(fields), atol=1e-4
    )
    for change, cosines in stability(model, photo[None], fields).items():
        assert cosines[0] > 0.85, change


def test_batches_of_any_shape_and_size_agree_with_single_faces(model, photo):
    faces = np.stack([photo, photo[::-1], 0 * photo])[None, :, :200] / np.float32(255)
    fields = jaxtoon.predict_field(model, faces)
    assert fields.shape == (1, 3, 32, 32, 2) and np.isfinite(fields).all()
    np.testing.assert_allclose(fields[0, 1], jaxtoon.predict_field(model, faces[0, 1]), atol=1e-5)
    assert quality.agreement(fields[0, :1], fields[0, 1:2]) < 0.9
    assert jax.eval_shape(jaxtoon.predict_field, model, faces[:0]).shape == (0, 3, 32, 32, 2)


@pytest.mark.parametrize("face", [np.zeros((8, 8, 3), np.uint8), np.zeros((3, 8, 8)), np.zeros(3)])
def test_what_is_not_a_face_is_refused(model, face):
    with pytest.raises(ValueError, match="floats in"):
        jaxtoon.predict_field(model, face)


HEAD = "params/head/local/kernel"


@pytest.mark.parametrize(
    ("damage", "header", "cause"),
    [
        (lambda t: t.pop(HEAD), None, f"{HEAD} is missing"),
        (lambda t: t.update(stray=t[HEAD]), None, "stray is extra"),
        (lambda t: t.update({HEAD: t[HEAD][:1]}), None, f"{HEAD} has shape"),
        (lambda t: t.update({HEAD: t[HEAD] * np.nan}), None, "not finite"),
        (len, {"jaxtoon": '{"version": 3}'}, "upgrade jaxtoon"),
        (len, {"jaxtoon": "[]"}, "damaged"),
        (len, {"format": "pt"}, "jaxtoon port"),
    ],
)
def test_a_faulty_model_file_is_named(small_file, tmp_path, damage, header, cause):
    tensors = safetensors.numpy.load_file(small_file)
    damage(tensors)
    with safetensors.safe_open(small_file, "numpy") as file:
        safetensors.numpy.save_file(tensors, tmp_path / "faulty", header or file.metadata())
    with pytest.raises(jaxtoon.InputError, match=f"faulty: .*{cause}"):
        jaxtoon.load(tmp_path / "faulty")


def test_a_truncated_or_missing_model_is_named(tmp_path):
    (tmp_path / "short").write_bytes(SHIPPED.read_bytes()[:-1])
    with pytest.raises(jaxtoon.InputError, match=r"short: .*cut short"):
        jaxtoon.load(tmp_path / "short")
    with pytest.raises(FileNotFoundError, match=r"model\.safetensors"):
        jaxtoon.load(tmp_path)
