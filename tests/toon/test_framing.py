"""Caricatures that were cropped, padded or turned, and those that change nothing."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from jaxtoon import InputError, warp_image
from jaxtoon.training.cropping import read_pair
from jaxtoon.training.differences import differ
from jaxtoon.training.pairs import Pairs, reshaped_pairs
from jaxtoon.workflows.demo import demo_portrait


@pytest.fixture(scope="module")
def pair():
    """A portrait, and the same with a swollen face."""
    photo = demo_portrait()[20:404, 72:456]
    places = np.dstack(np.mgrid[-1:1:32j, -1:1:32j][::-1])
    field = -0.3 * places * np.exp(-8 * np.sum(places**2, axis=-1, keepdims=True))
    return Image.fromarray(photo), Image.fromarray(np.uint8(np.rint(warp_image(photo, field))))


@pytest.fixture
def read(pair, tmp_path):
    def read(caricature):
        pair[0].save(tmp_path / "photo.png")
        caricature.save(tmp_path / "toon.png")
        return read_pair(tmp_path / "photo.png", tmp_path / "toon.png", None).astype(int)

    return read


def test_a_caricature_in_its_photos_frame_is_only_resized(pair, read, caplog):
    wanted = pair[1].resize((256, 256), Image.Resampling.BILINEAR)
    np.testing.assert_array_equal(read(pair[1])[1], wanted)
    read(pair[1].resize((700, 700)))
    assert not caplog.records


@pytest.mark.parametrize(
    "reframe",
    [
        lambda toon: toon.crop((8, 8, 376, 376)),
        lambda toon: toon.crop((40, 10, 384, 354)).resize((900, 900)),
        lambda toon: toon.crop((50, 0, 340, 384)),
        lambda toon: ImageOps.expand(toon, 40, "white").resize((384, 384)),
        lambda toon: toon.rotate(5, Image.Resampling.BICUBIC),
    ],
)
def test_another_frame_is_aligned_with_a_notice(reframe, pair, read, caplog):
    (photo, wanted), got = read(pair[1]), read(reframe(pair[1]))[1]
    face = np.s_[50:220, 60:200]
    assert np.abs(got - wanted)[face].mean() < 0.2 * np.abs(photo - wanted)[face].mean()
    assert "toon.png: is framed differently" in caplog.text


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda toon: toon.crop((0, 0, 384, 200)), "lacks part of"),
        (lambda toon: toon.effect_spread(60), "shares no details"),
    ],
)
def test_what_cannot_be_aligned_is_refused(spoil, cause, pair, read):
    with pytest.raises(InputError, match=f"toon.png: .*{cause}"):
        read(spoil(pair[1]))


def test_only_reshaping_is_a_difference(pair, read):
    pair[0].resize((300, 300)).save(saved := io.BytesIO(), "JPEG", quality=60)
    assert not differ(*np.uint8(read(Image.open(saved))))
    assert not differ(*np.uint8(read(pair[0].point(lambda level: 0.8 * level))))
    assert differ(*np.uint8(read(pair[1])))


def test_an_unchanged_pair_is_named_and_left_out(pair, caplog):
    photos, caricatures = np.stack([pair[0]] * 2), np.stack(pair)
    pairs = Pairs(("same", "swollen"), photos, caricatures, np.ones((2, 4, 4, 2), np.float32))
    assert reshaped_pairs(pairs, "folder").names == ("swollen",)
    assert caplog.text.rstrip().endswith(": same")
