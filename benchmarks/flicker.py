"""Flicker and lag of video, against frame-by-frame processing: `python -m benchmarks.flicker`.

Points on the face are followed by dense optical flow, which the product does not use. Flicker is
how much the warp's offset at those points changes from frame to frame. Lag is the delay at which
our crops best match those of the frames alone.
"""

import itertools
import math
from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.harness import SHARED
from benchmarks.pictures import DETECTORS, with_face
from jaxtoon.faces.motion import same_place
from jaxtoon.faces.pasting import pixel_offsets
from jaxtoon.media.videos import Frame, read_frames
from jaxtoon.workflows.settings import make_settings
from jaxtoon.workflows.tracks import track_faces

CLIPS = ("with_audio.mp4", "rotated.mp4", "walking.gif", "two_heads.gif", "head_turn.gif")


def noisy_portrait(sway: float) -> Iterator[Frame]:
    random = np.random.default_rng(0)
    for index in range(90):
        shift = (sway * math.sin(index / 8), 0)
        clean = with_face(np.full((2, 2, 3), 120, np.uint8), (360, 480), 130, shift)
        yield Frame(random.normal(clean, 3).clip(0, 255).astype(np.uint8), index / 30)


def change(old, new, flow) -> float:
    """The mean change of offset on the face between two tracks, as a share of the crop's side."""
    shape, (x, y, side, _) = flow.shape[:2], old.warp.crop
    before, after = (
        pixel_offsets(t.warp.field * t.presence, t.warp.crop, shape) for t in (old, new)
    )
    followed = cv2.remap(after, flow, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP)
    rows, columns = np.indices(shape)
    face = np.hypot(columns - x, rows - y) < side / 4
    return np.linalg.norm(followed - before, axis=2)[face].mean() / side


def measure(settings, frames: list[Frame]) -> tuple[float, float, float]:
    """Flicker frame by frame and ours, in pixels of a 256-pixel crop, and our lag in frames."""
    ours = [tracks for _, tracks in track_faces(settings, frames)]
    alone = [next(track_faces(settings, [frame]))[1] for frame in frames]
    greys = [cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY) for frame in frames]
    changes, moves, gaps = [], [], []
    for now in range(1, len(frames)):
        four = list(itertools.chain(*alone[now - 1 : now + 1], *ours[now - 1 : now + 1]))
        if len(four) == 4 and all(same_place(four[0].warp.crop, t.warp.crop) for t in four):
            flow = cv2.DISOpticalFlow.create().calc(greys[now - 1], greys[now], None)
            changes.append((change(*four[:2], flow), change(*four[2:], flow)))
            centres = np.array([track.warp.crop[:2] for track in four])
            moves.append(centres[3] - centres[2])
            gaps.append(centres[1] - centres[3])
    moves, gaps = (np.ravel(values - np.mean(values, axis=0)) for values in (moves, gaps))
    return *(256 * np.mean(changes, axis=0)), moves @ gaps / (moves @ moves)


if __name__ == "__main__":
    clips = {"still portrait": noisy_portrait(0), "swaying portrait": noisy_portrait(60)}
    clips |= {name: read_frames(SHARED / "data" / "samples" / name) for name in CLIPS}
    for clip, frames in clips.items():
        frames = list(itertools.islice(frames, 90))
        for name, detector in DETECTORS.items():
            alone, ours, lag = measure(make_settings(detector=detector, faces=1), frames)
            print(
                f"{clip}, {name}: {alone:.3f} to {ours:.3f} px, {alone / ours:.1f}x, lag {lag:.2f}"
            )
