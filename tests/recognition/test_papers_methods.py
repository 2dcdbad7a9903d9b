"""The paper's cyclograph, its normalised form and the view-based baseline, on rendered turns."""

from pathlib import Path

import numpy as np
import pytest

import cyclo
from cyclo.capture.turns import Filmed
from cyclo.core.normalising import frame_motion
from cyclo.methods.choosing import choose_method
from cyclo.methods.papers import normalised_picture
from jaxtoon.errors import InputError
from jaxtoon.media.photos import read_photo

EVEN = np.linspace(-45, 45, 48)
PAUSED = np.concatenate([[-45] * 20, EVEN[:30], [EVEN[29]] * 40, EVEN[30:], [45] * 6])
UNEVEN = np.interp(np.arange(80), (0, 10, 20, 45, 79), (-45, -45, 0, 0, 45))


@pytest.fixture(scope="module")
def filmed(render):
    return lambda seed, angles: Filmed(render(seed, angles), 0.47, Path("turn"))


def apart(first, second):
    return np.abs(first.astype(float) - second).mean()


@pytest.mark.parametrize("speed", [0, 0.5, 2])
def test_motion_is_the_slope_of_the_edges(speed):
    time, x = np.indices((12, 80))
    phase = (x - speed * time) / 6
    motion = frame_motion(100 * np.sin(phase), (abs(np.cos(phase)) > 0.9) & (abs(x - 40) < 35))
    np.testing.assert_allclose(motion[2:-2], speed, atol=0.05)


@pytest.mark.parametrize(("angles", "paced"), [(PAUSED, False), (PAUSED, True), (UNEVEN, True)])
def test_normalising_undoes_pauses_and_uneven_speed(filmed, angles, paced):
    even, odd = (normalised_picture(filmed(1, a), paced=paced) for a in (EVEN, angles))
    stretched = filmed(1, angles[np.linspace(0, len(angles) - 1, 96).astype(int)]).volume[:, :, 64]
    assert apart(even, odd) < 0.4 * apart(even, stretched.swapaxes(0, 1))
    assert apart(even, odd) < 2


def test_a_still_clip_cannot_be_normalised(filmed):
    with pytest.raises(InputError, match="turn: no turn"):
        normalised_picture(filmed(1, np.zeros(9)), paced=False)


def test_the_view_based_baseline_is_one_whole_frame(filmed):
    turn = filmed(2, EVEN)
    (view,) = choose_method(cyclo.Options("view", "none")).probe(turn)
    assert any(np.array_equal(view, frame.ravel()) for frame in turn.volume)


def test_the_paper_config_sums_l1_costs_of_middle_columns(shared, tmp_path):
    clips = [shared / f"data/pointing04/person01/series{series}_tilt+00" for series in (1, 2)]
    options = cyclo.Options("paper")
    method = choose_method(options)
    assert method.detector.name == "viola-jones"
    a, b = (method.read(clip).volume[:, :, 64].astype(float) for clip in clips)
    costs = np.abs(a[:, None] - b).sum(axis=(2, 3))
    table = np.full((len(a) + 1, len(b) + 1), np.inf)
    table[0, 0] = 0
    for (i, j), cost in np.ndenumerate(costs):  # the paper's equation 2
        table[i + 1, j + 1] = min(table[i, j], table[i, j + 1], table[i + 1, j]) + cost
    cyclo.enroll("gallery", "one", clips[:1], options=options)
    with cyclo.identifier("gallery") as identify:
        (match,) = identify(clips[1]).matches
    assert match.distance == table[-1, -1]
    cyclo.make_cyclograph(clips[0], "a.png", slices=tmp_path / "slices", options=options)
    assert np.array_equal(read_photo("a.png"), a.swapaxes(0, 1))
    assert np.array_equal(read_photo("slices/yt-0.5.png"), a.swapaxes(0, 1))
    assert read_photo("slices/xt-eyes.png").shape == (len(a), 128, 3)
