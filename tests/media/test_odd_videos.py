"""Videos as recorders, editors and `cat` leave them."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from jaxtoon import InputError
from jaxtoon.media.rewriting import rewrite
from jaxtoon.media.videos import read_frames

RATE, COUNT, FLASH = 25, 20, 12
CODECS = {".mpg": ("mpeg2video", "mp2"), ".avi": ("libx264", "libmp3lame")}
AS_GIVEN = {"avoid_negative_ts": "disabled"}


def clip(name, *, start=0, rate=48000, shape=(48, 64), languages=("und",), loud_until=0):
    """Frames that grow brighter, with a flash and a beep at frame FLASH. Times are in frames."""
    picture, sound = CODECS.get(Path(name).suffix, ("libx264", "aac"))
    with av.open(name, "w", container_options=AS_GIVEN if start < 0 else {}) as output:
        stream = output.add_stream(picture, RATE, height=shape[0], width=shape[1])
        tracks = [output.add_stream(sound, rate, layout="mono") for _ in languages]
        for track, language in zip(tracks, languages, strict=True):
            track.metadata["language"], track.disposition = language, int(track is tracks[-1])
        samples = rate // RATE
        for index in range(COUNT):
            level = 250 if index == FLASH else 40 + 6 * index
            frame = av.VideoFrame.from_ndarray(np.full((*shape, 3), level, np.uint8), "rgb24")
            frame.pts, frame.time_base = start + index, Fraction(1, RATE)
            output.mux(stream.encode(frame))
            loud = index == FLASH or index < loud_until
            tone = np.sin(np.arange(samples, dtype=np.float32) / 3)[None] * np.float32(loud / 2)
            beep = av.AudioFrame.from_ndarray(tone, "flt", "mono")
            beep.rate, beep.pts = rate, (start + index) * samples
            beep.time_base = Fraction(1, rate)
            for track in tracks:
                output.mux(track.encode(beep))
        for track in (stream, *tracks):
            output.mux(track.encode())
    return Path(name)


def joined(*clips):
    path = clips[0].with_stem("joined")
    path.write_bytes(b"".join(part.read_bytes() for part in clips))
    return path


def copy(source, output="out.mp4"):
    rewrite(source, output, lambda frames: ((lambda planes: planes) for _ in frames), yuv=True)
    return output


def played(path):
    """The times of frames, of flashes and of the starts of beeps, as FFmpeg alone reads them."""
    with av.open(path) as video:
        frames = [(f.time, f.to_ndarray(format="gray").max()) for f in video.decode(video=0)]
    with av.open(path) as video:
        loud = np.hstack(
            [
                f.time + np.flatnonzero(f.to_ndarray()[0] > 0.2) / f.rate
                for f in video.decode(audio=0)
            ]
        )
    beeps = loud[np.diff(loud, prepend=-1) > 0.1]
    return [time for time, _ in frames], [time for time, level in frames if level > 220], beeps


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv", "out.webm"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("late.ts", {"start": 3600 * RATE}),
        ("late.mkv", {"start": 3600 * RATE}),
        ("wrapping.ts", {"start": 2**33 * RATE // 90_000 - 8}),
        ("negative.mkv", {"start": -8}),
        ("low rate.avi", {"rate": 11025}),
    ],
)
def test_every_frame_plays_from_zero_in_step_with_the_sound(name, options, output):
    times, flashes, beeps = played(copy(clip(name, **options), output))
    np.testing.assert_allclose(times, np.arange(COUNT) / RATE, atol=0.008)
    assert next(read_frames(name)).time == 0
    # AVI cannot state the 0.1 s that this encoder puts before the sound.
    np.testing.assert_allclose(beeps, flashes, atol=0.11 if "avi" in name else 0.03)


@pytest.mark.parametrize("suffix", [".ts", ".mpg"])
@pytest.mark.parametrize("second", [{}, {"start": 1000 * RATE}, {"rate": 32000}])
def test_joined_files_play_one_after_another(suffix, second):
    source = joined(clip("a" + suffix), clip("b" + suffix, **second), clip("c" + suffix))
    times, flashes, beeps = played(copy(source))
    assert len(times) == 3 * COUNT and np.diff(times).max() < 3 / RATE
    assert [times.index(time) % COUNT for time in flashes] == [FLASH] * 3
    np.testing.assert_allclose(beeps, flashes, atol=0.045)


def test_a_hole_in_a_ts_file_is_no_join():
    noise = np.random.default_rng(0).integers(256, size=(30, 64, 64, 3), dtype=np.uint8)
    with av.open("a.ts", "w") as output:
        stream = output.add_stream("libx264", RATE, {"sc_threshold": "0"}, height=64, width=64)
        for pixels in [*noise, None]:
            output.mux(
                stream.encode(None if pixels is None else av.VideoFrame.from_ndarray(pixels))
            )
    whole = Path("a.ts").read_bytes()
    Path("a.ts").write_bytes(whole[: 188 * 60] + whole[188 * 65 :])
    with pytest.raises(InputError, match=r"a\.ts.*damaged"):
        copy("a.ts")


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv", "out.webm"])
def test_what_an_editor_cut_off_stays_off(output):
    times, flashes, beeps = played(copy(clip("cut.mp4", start=-8, loud_until=7), output))
    assert len(times) == COUNT - 8 and times[0] < 0.008
    np.testing.assert_allclose(beeps, flashes, atol=0.03)
    with av.open(output, options={"ignore_editlist": "1"} if "mp4" in output else {}) as video:
        assert sum(frame.samples for frame in video.decode(audio=0)) / 48000 < 0.56


@pytest.mark.parametrize("output", ["out.mp4", "out.webm"])
def test_languages_and_the_default_track_are_kept(output):
    with av.open(copy(clip("a.mp4", languages=("eng", "fra")), output)) as video:
        tracks = [(track.language, track.disposition.value) for track in video.streams.audio]
    assert tracks == [("eng", 0), ("fra", 1)]


def test_frames_of_another_size_get_bars():
    last = list(read_frames(copy(joined(clip("a.ts"), clip("b.ts", shape=(96, 64))))))[-1].pixels
    np.testing.assert_array_equal(last[24, :, 1] > 80, np.repeat([0, 1, 1, 0], 16))


def still(name, planes, **tags):
    """One lossless frame with these three planes and colour tags."""
    frame = av.VideoFrame.from_ndarray(planes, "yuv444p")
    with av.open(name, "w") as output:
        size = {"height": frame.height, "width": frame.width}
        stream = output.add_stream("ffv1", RATE, pix_fmt="yuv444p", **size, **tags)
        output.mux(stream.encode(frame) + stream.encode())
    return name


def test_interlaced_video_has_no_combs():
    planes = np.full((3, 64, 64), 128, np.uint8)
    with av.open("a.mpg", "w") as output:
        stream = output.add_stream(
            "mpeg2video", RATE, {"flags": "+ildct+ilme"}, height=64, width=64
        )
        for place in range(0, 40, 8):
            planes[0] = 30
            planes[0, ::2, place : place + 16] = planes[0, 1::2, place + 4 : place + 20] = 220
            output.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv444p")))
        output.mux(stream.encode())
    frames = list(read_frames(copy("a.mpg")))
    assert [round(frame.time * RATE) for frame in frames] == [0, 1, 2, 3, 4]
    assert np.abs(np.diff(frames[2].pixels[8:-8].astype(float), axis=0)).mean() < 3


def colour(*levels):
    return np.ones((3, 16, 16), np.uint8) * np.array(levels, np.uint8)[:, None, None]


def test_ycgco_keeps_its_colours_and_an_unknown_space_is_named():
    # Red is Y - Cg + Co, green is Y + Cg, and blue is Y - Cg - Co.
    source = still("a.mkv", colour(125, 128 - 5, 128 + 60), colorspace=8, color_range=2)
    np.testing.assert_allclose(next(read_frames(copy(source))).pixels[8, 8], (190, 120, 70), atol=4)
    with pytest.raises(InputError, match=r"b\.mkv: the video's colour space"):
        copy(still("b.mkv", colour(125, 128, 128), colorspace=14))


@pytest.mark.parametrize(("curve", "mid_grey"), [(16, 0.348), (18, 0.426)], ids=["PQ", "HLG"])
def test_hdr_is_tone_mapped_for_a_gif(curve, mid_grey):
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": curve, "color_range": 2}
    planes = np.dstack([colour(round(255 * signal), 128, 128) for signal in (0.1, mid_grey, 0.95)])
    dark, grey, bright = next(read_frames(copy(still("a.mkv", planes, **tags), "b.gif"))).pixels[
        8, 8::16, 1
    ]
    assert dark < 24 and abs(int(grey) - 118) < 5 and bright > 240


@pytest.mark.parametrize("repeats", [{}, {"loop": 0}, {"loop": 2}])
def test_a_gif_repeats_as_its_source_does(head, repeats):
    more = [Image.fromarray(head // 2)]
    Image.fromarray(head).save("a.gif", save_all=True, append_images=more, duration=90, **repeats)
    with Image.open(copy("a.gif", "b.gif")) as written:
        assert written.info.get("loop") == repeats.get("loop")


def test_a_folder_with_a_photos_name_is_no_frame(head):
    Path("clip/old.jpg").mkdir(parents=True)
    Image.fromarray(head).save("clip/1.jpg")
    assert len(list(read_frames("clip"))) == 1
