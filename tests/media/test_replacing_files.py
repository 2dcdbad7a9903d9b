"""No command replaces a file that is not its to replace."""

import json
import os
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

from jaxtoon import InputError, read_photo, write_photo
from jaxtoon.io.fields import write_field
from jaxtoon.media import outputs
from jaxtoon.media.page import write_page
from jaxtoon.media.photos import FORMATS
from jaxtoon.media.recording import VIDEO_FORMATS, VideoSpec, record
from jaxtoon.media.videos import read_frames

ROOT = Path(__file__).parents[2]


def contents():
    return {path: path.read_bytes() for path in Path().rglob("[!.]*.*") if path.is_file()}


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_marked_photo_shows_the_same_pixels(head, suffix):
    plain, marked = Path("plain" + suffix), Path("marked" + suffix)
    write_photo(plain, head[:32, :32])
    write_photo(marked, head[:32, :32], marked=True)
    np.testing.assert_array_equal(read_photo(marked), read_photo(plain))
    assert outputs.is_ours(marked) and not outputs.is_ours(plain)
    assert outputs.PHOTO.holds(marked) and outputs.VIDEO.holds(marked) == (suffix == ".gif")


@pytest.mark.parametrize("suffix", VIDEO_FORMATS)
def test_a_marked_video_plays(head, suffix):
    path = Path("a" + suffix)
    with record(path, VideoSpec(200, 192, Fraction(10), Fraction(1, 10))) as recorder:
        for time in range(3):
            recorder.frame(head, time, 1)
    assert outputs.is_ours(path) and outputs.VIDEO.holds(path)
    assert len(list(read_frames(path))) == 3
    if suffix in (".mkv", ".webm"):  # the mark lies within the segment, or FFmpeg would warn
        segment = path.read_bytes().partition(b"\x18S\x80g")[2]
        assert int.from_bytes(segment[1:8]) == len(segment) - 8


def test_other_results_are_marked_until_they_are_edited(field):
    write_field(Path("a.npy"), field)
    write_page("a.html", "Title", [])
    outputs.write_text("a.md", "| a table |\n")
    outputs.write_text("a.jsonl", '{"step": 1}\n{"step": 2}\n')
    np.testing.assert_array_equal(np.load("a.npy"), field)
    assert [json.loads(line)["step"] for line in Path("a.jsonl").read_text().splitlines()] == [1, 2]
    for path, content in contents().items():
        assert outputs.is_ours(path)
        path.write_bytes(content[:20] + b"?" + content[21:])
        assert not outputs.is_ours(path)


def test_models_are_told_by_their_header():
    toon, heads = ROOT / "jaxtoon/assets/style.safetensors", ROOT / "cyclo/io/heads.safetensors"
    assert outputs.MODEL.holds(toon) and not outputs.MODEL.holds(heads)
    assert outputs.HEAD_MODEL.holds(heads) and not outputs.HEAD_MODEL.holds(toon)
    safetensors.numpy.save_file({"cyclo": np.zeros(1)}, "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match="not written by jaxtoon"):
        outputs.check_untyped(Path("model.safetensors"))


def test_a_folder_keeps_its_own_files_and_a_rerun_replaces_only_results(apply, place):
    pair = place((160, 330), (80, 80, 0.7, 0), (250, 80, 0.5, 0))
    write_photo("card/a.jpg", pair)
    write_photo("card/b.gif", pair)
    for name in ("a.jpg", "b.png", "a-2-face2.jpg", "a-2_quiver.jpg"):
        write_photo(f"album/{name}", pair // 2)
    before = contents()
    assert apply("card", "-o", "album", "--crop", "--plots")[0] == 0
    first = contents()
    assert before.items() <= first.items() and len(first) == len(before) + 4 * 7
    assert apply("card", "-o", "album", "--crop", "--plots", "--strength", 2)[0] == 0
    second = contents()
    assert before.items() <= second.items() and second.keys() == first.keys()
    assert second[Path("album/a-2.jpg")] != first[Path("album/a-2.jpg")]


@pytest.mark.parametrize("change", ["edited", "read-only", "link"])
def test_a_result_that_the_user_has_made_their_own_is_kept(apply, head, change):
    write_photo("a.jpg", head)
    result = Path("out/a.jpg")
    apply("a.jpg", "-o", "out")
    if change == "edited":
        with Image.open(result) as image:
            image.rotate(180).save(result, comment=image.info["comment"])
    elif change == "link":
        result.symlink_to(result.rename("kept.jpg").absolute())
    else:
        result.chmod(0o444)
    assert apply("a.jpg", "-o", "out")[2] == ["wrote out/a-2.jpg (1 face)"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("locked.png", "is read-only"),
        ("notes.png", "is not a photo"),
        ("photo.mp4", "is not a video"),
        ("hard.png", "is an input"),
        ("pipe.png", "no ordinary file"),
    ],
)
def test_a_typed_name_is_checked(apply, head, name, cause):
    write_photo("a.png", head)
    Path(shutil.copy("a.png", "locked.png")).chmod(0o444)
    shutil.copy("a.png", "photo.mp4")
    Path("notes.png").write_text("BM is where I parked")
    os.link("a.png", "hard.png")
    os.mkfifo("pipe.png")
    before = contents()
    code, _, [line] = apply("a.png", "-o", name)
    assert code == 1 and name in line and cause in line and contents() == before


def test_a_typed_photo_or_an_empty_file_is_replaced(head):
    Path("a.png").touch()
    write_photo("a.png", head // 2)
    write_photo("a.png", head)
    np.testing.assert_array_equal(read_photo("a.png"), head)
    with pytest.raises(InputError, match="is an input"):
        outputs.check_typed("a.png", outputs.PHOTO, ["."])
