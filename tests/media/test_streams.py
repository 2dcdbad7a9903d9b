"""Video through a pipe and through a generator, without falling behind."""

import io
import signal
import subprocess
import sys
import threading
from fractions import Fraction

import av
import numpy as np
import pytest

import jaxtoon
from jaxtoon.media.rewriting import one_thread

COPY = """
from jaxtoon import console
from jaxtoon.media.rewriting import rewrite
def command() -> None:
    rewrite("-", "-", lambda frames: ((lambda planes: planes) for _ in frames))
console.run("copy", "", command, [])
"""
CODECS = {
    "nut": ("rawvideo", "pcm_s16le"),
    "matroska": ("libx264", "aac"),
    "mpegts": ("libx264", "aac"),
    "yuv4mpegpipe": ("rawvideo", None),
}
COUNT, RATE, SAMPLES, MOST_BEHIND = 20, 25, 1920, 3
PATIENCE = 120  # seconds after which a stalled pipe fails the test, in place of hanging it


def start(script, *args):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", script, *args], bufsize=0, **pipes)


def camera(pipe, container, picture):
    """Sends a frame and its sound at each step, as ffmpeg does, and yields how many have gone."""
    codec, sound = CODECS[container]
    live = {"flush_packets": "1", "max_interleave_delta": "1"}
    live |= {"cluster_size_limit": "0"} if container == "matroska" else {}
    with av.open(pipe, "w", container, container_options=live) as output:
        options = {"thread_type": "slice"} | ({"tune": "zerolatency"} if codec == "libx264" else {})
        stream = output.add_stream(codec, RATE, options, height=200, width=192)
        track = sound and output.add_stream(sound, RATE * SAMPLES, layout="mono")
        for index in range(COUNT):
            frame = av.VideoFrame.from_ndarray(np.roll(picture, index, axis=1), "rgb24")
            frame.pts, frame.time_base = index, Fraction(1, RATE)
            output.mux(stream.encode(frame))
            if track:
                tone = np.sin(np.arange(SAMPLES, dtype=np.float32) / 9)[None] / 2
                samples = av.AudioFrame.from_ndarray(tone, "flt", "mono")
                samples.rate, samples.pts = RATE * SAMPLES, index * SAMPLES
                output.mux(track.encode(samples))
            yield index + 1
        output.mux(stream.encode() + (track.encode() if track else []))


def decoded(content, kind):
    with av.open(io.BytesIO(content)) as video:
        return list(video.decode(**{kind: 0}))


def count_frames(content):
    try:
        return len(decoded(content, "video"))
    except (av.FFmpegError, IndexError):
        return 0


@pytest.mark.parametrize("container", CODECS)
def test_a_stream_is_never_more_than_three_frames_behind(head, container):
    received, changed = bytearray(), threading.Condition()

    def receive():
        while chunk := process.stdout.read(1 << 20):
            with changed:
                received.extend(chunk)
                changed.notify()

    with start(COPY) as process:
        reader = threading.Thread(target=receive)
        reader.start()
        try:
            for sent in camera(process.stdin, container, head):
                with changed:
                    caught_up = changed.wait_for(
                        lambda sent=sent: count_frames(received) >= sent - MOST_BEHIND, PATIENCE
                    )
                assert caught_up, f"{count_frames(received)} of {sent}"
        finally:
            process.stdin.close()
            reader.join()
        assert process.wait() == 0, process.stderr.read()
    frames = decoded(received, "video")
    times = [frame.time - frames[0].time for frame in frames]
    np.testing.assert_allclose(times, np.arange(COUNT) / RATE, atol=0.002)
    assert np.abs(frames[0].to_ndarray(format="rgb24") - head.astype(float)).mean() < 6
    if CODECS[container][1]:
        sound = decoded(received, "audio")
        assert sum(frame.samples for frame in sound) == pytest.approx(COUNT * SAMPLES, abs=3000)
        assert sound[0].time == pytest.approx(frames[0].time, abs=0.03)


def test_the_command_warps_a_stream_and_passes_one_without_a_face(head, field):
    np.save("field.npy", field)
    for picture, changes in [(head, True), (head * 0, False)]:
        sent = io.BytesIO()
        list(camera(sent, "nut", picture))
        with start(
            "import jaxtoon.cli as c; c.main()", "apply", "field.npy", "-", "-o", "-"
        ) as run:
            out, errors = run.communicate(sent.getvalue())
        assert run.returncode == 0, errors
        frames = decoded(out, "video")
        change = np.abs(frames[0].to_ndarray(format="rgb24") - picture.astype(float)).mean()
        assert (len(frames), change > 10) == (COUNT, changes)


@pytest.mark.parametrize("end", ["signal", "closed output"])
def test_a_stream_stops_with_one_line(head, end):
    with start(COPY) as process:
        steps = camera(sent := io.BytesIO(), "yuv4mpegpipe", head)
        next(steps)
        process.stdin.write(sent.getvalue())
        process.stdout.read(1)
        if end == "signal":  # while no input comes
            process.send_signal(signal.SIGTERM)
        else:
            process.stdout.close()
            process.stdin.write(sent.getvalue().partition(b"\n")[2])
            process.stdin.close()
        assert process.wait(PATIENCE) == (130 if end == "signal" else 1)
        [line] = process.stderr.read().splitlines()
        assert line.endswith(b"interrupted" if end == "signal" else b"(Broken pipe)")


def test_no_thread_starts_once_a_video_is_in_use(monkeypatch):
    with one_thread() as pool:
        monkeypatch.setattr(threading.Thread, "start", None)
        assert list(pool.map(abs, [-1, -2])) == [1, 2]


def test_the_generator_answers_each_frame_before_it_asks_for_the_next(head, field):
    buffer, asked = np.empty_like(head), []

    def frames():
        for index in range(4):
            asked.append(index)
            buffer[:] = np.roll(head, 2 * index, axis=1)
            yield buffer

    copies = [(np.roll(head, 2 * index, axis=1), index / 10) for index in range(4)]
    expected = list(jaxtoon.warp_frames(copies, field=field))
    for index, pixels in enumerate(jaxtoon.warp_frames(frames(), rate=10, field=field)):
        assert asked[-1] == index
        np.testing.assert_array_equal(pixels, expected[index])
    assert index == 3 and (expected[0] != head).mean() > 0.2
    with pytest.raises(jaxtoon.InputError, match="times must not fall"):
        list(jaxtoon.warp_frames(copies[::-1], field=field))
