"""What a video keeps on its way through."""

import json
import threading
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

import jaxtoon
from jaxtoon.media.rewriting import rewrite
from jaxtoon.media.videos import read_frames
from jaxtoon.pictures.settings import make_settings
from jaxtoon.workflows.videos import write_video


def film(path, frames, times=None, *, pixels="yuv420p", turn=0, sound=None, **tags):
    """Write a clip with PyAV alone. `times` are in milliseconds."""
    with av.open(path, "w") as output:
        stream = output.add_stream("libx264", 25, {"crf": "10", "preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt, stream.codec_context.time_base = pixels, Fraction(1, 1000)
        stream.set_display_rotation(turn)
        for tag, value in tags.items():
            setattr(stream.codec_context, tag, value)
        if sound:
            track = output.add_stream(sound, 48000, layout="mono")
            tone = np.sin(np.arange(1920 * len(frames), dtype=np.float32) / 9)[None] / 2
            samples = av.AudioFrame.from_ndarray(tone, "flt", "mono")
            samples.rate, samples.pts = 48000, 0
            output.mux(track.encode(samples) + track.encode())
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts, frame.time_base = times[index] if times else 40 * index, Fraction(1, 1000)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return Path(path)


def copy(source, output, yuv=True):
    rewrite(source, output, lambda frames: ((lambda planes: planes) for _ in frames), yuv=yuv)
    return list(read_frames(output))


def sound_of(path):
    with av.open(path) as video:
        return np.hstack([frame.to_ndarray() for frame in video.decode(audio=0)])


@pytest.mark.parametrize("suffix", [".mp4", ".webm", ".mkv", ".gif"])
def test_variable_frame_times_come_through(head, suffix):
    times = [0, 40, 60, 300, 330, 900, 920]
    frames = copy(film("a.mp4", [head] * 7, times), "b" + suffix)
    np.testing.assert_allclose([frame.time * 1000 for frame in frames], times, atol=0.5)
    assert np.abs(frames[3].pixels.astype(float) - head).mean() < 6


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_video_comes_out_as_players_show_it(head, turns):
    frames = copy(film("a.mp4", [np.rot90(head, -turns)] * 2, turn=90 * turns), "b.mp4")
    assert np.abs(frames[0].pixels.astype(float) - head).mean() < 6


@pytest.mark.parametrize(
    ("pixels", "tags"),
    [
        ("yuv420p", {}),
        ("yuv420p", {"colorspace": 6, "color_range": 1}),
        ("yuv420p", {"colorspace": 1, "color_primaries": 1, "color_trc": 1, "color_range": 2}),
        ("yuv420p10le", {"colorspace": 9, "color_primaries": 9, "color_trc": 18, "color_range": 1}),
    ],
    ids=["untagged", "BT.601", "full range", "10-bit HLG"],
)
@pytest.mark.parametrize("yuv", [False, True])
def test_colours_and_their_tags_come_through(pixels, tags, yuv):
    film("a.mp4", [np.full((64, 64, 3), (190, 120, 70), np.uint8)] * 2, pixels=pixels, **tags)
    copy("a.mp4", "b.mp4", yuv)
    with av.open("a.mp4") as source, av.open("b.mp4") as written:
        old, new = next(source.decode(video=0)), next(written.decode(video=0))
        assert written.streams.video[0].codec_context.name == "h264"
    assert new.format.name in ("yuv420p", "yuvj420p")
    assert {tag: getattr(new, tag) for tag in tags} == tags
    old_levels = old.to_ndarray(format=new.format.name).astype(float)
    assert np.abs(new.to_ndarray() - old_levels).mean() < 0.7


@pytest.mark.parametrize(("pixels", "turns"), [("yuv420p", 0), ("yuv422p10le", 1), ("yuvj444p", 2)])
@pytest.mark.parametrize("aligned", [False, True])
def test_warping_the_planes_equals_warping_rgb(head, field, pixels, turns, aligned):
    source = film("a.mp4", [np.rot90(head, -turns)], pixels=pixels, turn=90 * turns)
    settings = make_settings(field=field, strength=2, detector="viola-jones", aligned=aligned)
    write_video(settings, source, Path("planes.mp4"))
    write_video(settings, source, Path("rgb.mp4"), head.shape[1::-1])
    plain, planes, rgb = (
        next(read_frames(name)).pixels.astype(float) for name in (source, "planes.mp4", "rgb.mp4")
    )
    assert np.abs(planes - rgb).mean() < np.abs(planes - plain).mean() / 4


def test_a_users_style_runs_in_the_callers_thread(head, field):
    threads = set()

    def style(image):
        threads.add(threading.current_thread())
        return image // 2

    source = film("a.mp4", [head] * 3)
    jaxtoon.warp_video(
        source, "b.mp4", field=field, strength=0, detector="viola-jones", style=style
    )
    assert threads == {threading.current_thread()}
    assert max(np.abs(f.pixels - head / 2).mean() for f in read_frames("b.mp4")) < 6


def test_odd_sides_repeat_their_last_line(head):
    [frame] = copy(film("a.mp4", [head[:199, :191]], pixels="yuv444p"), "b.mp4")
    assert np.abs(frame.pixels.astype(float) - head).mean() < 6


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_sound_that_cannot_be_copied_is_encoded(head, suffix):
    copy(film("a.mov", [head] * 10, sound="pcm_s16le"), "b" + suffix)
    sound = sound_of("b" + suffix)
    assert sound.shape[1] == pytest.approx(19200, abs=1100)
    assert sound.std() > 0.2


def test_warp_changes_the_face_in_every_frame_and_keeps_the_rest(command, place):
    frames = [place((160, 400), (80 + 4 * n, 80, 0.7, 0)) for n in range(4)]
    source = film("a.mp4", frames, sound="aac")
    code, out, _ = command("warp", source, "-o", "b.mp4", "--json", "--strength", 2)
    assert (code, [face["time"] for face in json.loads(out)[0]["faces"]]) == (0, [0])
    np.testing.assert_array_equal(sound_of("b.mp4"), sound_of(source))
    for old, new in zip(read_frames(source), read_frames("b.mp4"), strict=True):
        change = np.abs(old.pixels.astype(float) - new.pixels)
        assert change[50:110, 60:110].mean() > 8 and change[:, 250:].max() <= 1


def test_a_real_clip_keeps_its_frames_times_and_sound(apply, shared, yunet_file):
    source = shared / "data/samples/hevc.mp4"
    code, out, _ = apply(source, "-o", "b.mp4", "--faces", 1, "--json", "--detector", yunet_file)
    assert code == 0
    assert [face["time"] for face in json.loads(out)[0]["faces"]] == [0]
    np.testing.assert_array_equal(sound_of("b.mp4"), sound_of(source))
    for old, new in zip(read_frames(source), read_frames("b.mp4"), strict=True):
        change = np.abs(old.pixels.astype(float) - new.pixels)
        assert new.time == pytest.approx(old.time)
        assert change[80:160, 90:150].mean() > 2 * change[250:].mean()
    written = Path("b.mp4").read_bytes()
    assert written.index(b"moov") < written.index(b"mdat")


def test_a_gif_of_a_fast_turn_is_one_face(shared, yunet):
    source = shared / "data/samples/head_turn.gif"
    assert len(jaxtoon.warp_video(source, "b.mp4", detector=yunet)) == 1
    assert len(list(read_frames("b.mp4"))) == 23


@pytest.mark.parametrize(("flag", "shape"), [("--crop", (512, 512)), ("--aligned", (200, 192))])
def test_crop_and_aligned_work_on_video(apply, head, flag, shape):
    assert apply(film("a.mp4", [head] * 3), "-o", "b.mp4", flag, "--style", "sketch")[0] == 0
    frames = np.stack([frame.pixels for frame in read_frames("b.mp4")])
    assert frames.shape == (3, *shape, 3)
    assert np.ptp(frames, axis=3).max() <= 2


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".gif"])
def test_a_truncated_video_is_named(apply, suffix):
    frames = np.random.default_rng(0).integers(256, size=(40, 32, 32, 3), dtype=np.uint8)
    path = Path("cut" + suffix)
    if suffix == ".avi":
        film(path, frames)
    else:
        copy(film("a.mp4", frames), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    code, _, [line] = apply(path, "-o", "b.mp4", "--aligned")
    assert code == 1
    assert line.startswith(f"jaxtoon: {path}: the video is")
    assert "truncated" in line
    assert not list(Path().glob("*b.mp4")) + list(Path().glob(".draft*"))


def test_too_large_a_frame_is_refused(apply, head, monkeypatch):
    monkeypatch.setattr("jaxtoon.media.rewriting.MAX_FRAME_PIXELS", 1000)
    code, _, [line] = apply(film("a.mp4", [head]), "-o", "b.mp4")
    assert (code, Path("b.mp4").exists()) == (1, False)
    assert line.startswith("jaxtoon: a.mp4: larger than the limit")


def test_a_video_without_a_face_writes_nothing(apply, head):
    code, _, [line] = apply(film("a.mp4", [head * 0] * 3), "-o", "b.mp4")
    assert (code, Path("b.mp4").exists()) == (1, False)
    assert line.startswith("jaxtoon: a.mp4: no face found")


def test_an_interrupted_run_leaves_the_old_output_and_the_input_is_safe(head, field):
    def interrupt(image):
        raise KeyboardInterrupt

    source = film("a.mp4", [head] * 3)
    old = film("b.mp4", [head]).read_bytes()
    with pytest.raises(KeyboardInterrupt):
        jaxtoon.warp_video(source, "b.mp4", field=field, style=interrupt)
    assert Path("b.mp4").read_bytes() == old
    assert not list(Path().glob(".draft*"))
    with pytest.raises(jaxtoon.InputError, match="never overwritten"):
        jaxtoon.warp_video(source, source, field=field)


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    path = film(tmp_path / "tagged.mkv", np.zeros((3, 16, 16, 3), np.uint8))
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Lav\xe9"))
    assert len(list(read_frames(path))) == 3
