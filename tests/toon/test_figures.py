"""The paper's figures: plots of a field, the sweep and the network's attention."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

from jaxtoon import read_photo
from jaxtoon.cli import main
from jaxtoon.model.attention import guided
from jaxtoon.model.trunk import Relu
from jaxtoon.pictures import plots
from jaxtoon.workflows.demo import demo_portrait

RIGHTWARD = np.full((4, 4, 2), (-0.06, 0), np.float32)  # reads from the left


@pytest.fixture
def face(tmp_path):
    crop = Image.fromarray(demo_portrait()).resize((256, 256), box=(80, 20, 450, 390))
    crop.save(tmp_path / "face.png")
    return tmp_path / "face.png"


def panels(path):
    picture = read_photo(path)[:256].astype(int)
    return np.split(picture, picture.shape[1] // 256, axis=1)


def test_an_arrow_runs_from_where_a_point_was_to_where_it_lands():
    field = np.zeros((24, 24, 2), np.float32)
    field[12, 12] = (-0.5, -0.25)
    changed = plots.quiver(field) != plots.quiver(0 * field)
    rows, columns = np.nonzero(changed.any(axis=-1))
    ends = columns.min(), rows.min(), columns.max(), rows.max()
    assert ends == pytest.approx((133 - 64, 133 - 32, 133, 133), abs=3)


def test_flow_is_red_where_points_move_right_and_white_where_they_stay():
    along_x, along_y = (plots.flow(RIGHTWARD, axis)[100, 100].astype(int) for axis in (0, 1))
    assert along_x[0] > along_x[2] + 50 and along_y.min() > 240


def test_plots_are_the_authors_six_pictures(face):
    paths = plots.write_plots(face.with_name("a.b"), read_photo(face), RIGHTWARD)
    kinds = ("orig", "out", "quiver", "overlaid", "xflow", "yflow")
    assert [path.name for path in paths] == [f"a.b_{kind}.jpg" for kind in kinds]
    assert {read_photo(path).shape[:2] for path in paths} == {(256, 256)}


def test_a_sweep_leaves_strength_0_alone_and_moves_further_with_more(face):
    output = face.with_name("sweep.png")
    main(["sweep", str(face), "-o", str(output), "--aligned", "--strengths", "0", "0.5", "-2"])
    changes = [np.abs(panel - read_photo(face)).mean() for panel in panels(output)]
    assert 0 == changes[0] < changes[1] < changes[2]


def test_guidance_passes_only_positive_gradients_of_positive_inputs():
    def total(x):
        with guided():
            return jnp.sum(Relu().apply({}, x) * np.float32([2, -3, 4, -5]))

    np.testing.assert_array_equal(jax.grad(total)(np.float32([1, 1, -1, -1])), [2, 0, 0, 0])


def test_attention_gathers_around_the_chosen_part(face):
    def heat(*options):
        output = face.with_name("attention.png")
        main(["attention", str(face), "-o", str(output), "--aligned", "--samples", "2", *options])
        photo, overlaid, _ = panels(output)
        return (overlaid - 0.45 * photo)[..., 0].clip(5) - 5  # only hot colours hold red

    mouth, top_left = heat("--part", "mouth"), heat("--box", "0.1", "0.2", "0.4", "0.3")
    assert mouth[128:].sum() > 5 * mouth[:128].sum()
    assert top_left[:128, :128].sum() > 2 * top_left[128:].sum() + 2 * top_left[:, 128:].sum()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("attention face.png -o out.png --box 0.5 0 0.2 1", "box: must be"),
        ("attention face.png -o out.png --samples 0", "samples: must be"),
        ("sweep face.png -o out.png --strengths nan", "strengths: must be"),
        ("sweep face.png -o face.png", "never overwritten"),
        ("sweep face.png -o out.txt", "out.txt"),
        ("sweep missing.png -o out.png", "missing.png: No such file"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(arguments, message, face, monkeypatch, capsys):
    monkeypatch.chdir(face.parent)
    before = face.read_bytes()
    with pytest.raises(SystemExit, match="1"):
        main([*arguments.split(), "--aligned"])
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert list(face.parent.iterdir()) == [face] and face.read_bytes() == before
