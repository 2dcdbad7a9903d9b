"""Flicker and lag of video, against frame-by-frame processing: `python -m benchmarks.flicker`.

Points on the face are followed by dense optical flow, which the product does not use. Change is the
mean first difference in time of the warp's offset at those points. Flicker is the second
difference, which leaves out the steady change that a turning head calls for. Both include the
flow's own error. Lag is the delay at which our crops best match those of the frames alone; it
means nothing where the face is still.
"""

import itertools
import math
from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.harness import SHARED
from benchmarks.pictures import DETECTORS, with_face
from jaxtoon.media.videos import Frame, read_frames
from jaxtoon.pictures.following import same_place
from jaxtoon.pictures.pasting import pixel_offsets
from jaxtoon.pictures.settings import make_settings
from jaxtoon.pictures.tracks import track_faces, warps_now

CLIPS = ("with_audio.mp4", "rotated.mp4", "walking.gif", "two_heads.gif", "head_turn.gif")
FRAMES = 45  # from the start of each clip
FACE = np.mgrid[-0.18:0.18:9j, -0.18:0.18:9j].reshape(2, -1).T  # as shares of the crop's side


def noisy_portrait(sway: float) -> Iterator[Frame]:
    random = np.random.default_rng(0)
    for index in range(FRAMES):
        shift = (sway * math.sin(index / 8), 0)
        clean = with_face(np.full((2, 2, 3), 120, np.uint8), (360, 480), 130, shift)
        yield Frame(random.normal(clean, 3).clip(0, 255).astype(np.uint8), index / 30)


def read_at(layer, points):
    return cv2.remap(layer, points[None], None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)[0]


def unrest(warps, flows, points) -> tuple[float, float]:
    """Flicker and change over three frames, at `points` of the first, in pixels of a 256 crop."""
    path = itertools.accumulate(flows, lambda at, flow: at + read_at(flow, at), initial=points)
    offsets = [
        read_at(pixel_offsets(warp.field, warp.crop, flows[0].shape[:2]), at)
        for warp, at in zip(warps, path, strict=True)
    ]
    scale = 256 / warps[0].crop.side
    flicker, change = (np.linalg.norm(np.diff(offsets, n, axis=0), axis=2) for n in (2, 1))
    return scale * flicker.mean(), scale * change.mean()


def compare(alone, ours, flows):
    """`unrest` of each kind of warps on the largest face, and our lag in frames."""
    unrests, moves, gaps = [], [], []
    for start, first in ((at, warp) for at in range(len(flows) - 1) for warp in alone[at][:1]):
        frames = [*alone[start : start + 3], *ours[start : start + 3]]
        six = [next((w for w in warps if same_place(first.crop, w.crop)), None) for warps in frames]
        if all(six):
            x, y, side, _ = first.crop
            points = np.float32((x, y) + side * FACE)
            unrests.append(
                [unrest(t, flows[start : start + 2], points) for t in (six[:3], six[3:])]
            )
            centres = np.array([warp.crop[:2] for warp in six])
            moves.append(centres[4] - centres[3])
            gaps.append(centres[1] - centres[4])
    if len(unrests) < 5:  # the detector all but misses this face
        return None
    moves, gaps = (np.ravel(values - np.mean(values, axis=0)) for values in (moves, gaps))
    return *np.mean(unrests, axis=0), moves @ gaps / (moves @ moves)


def main() -> None:
    clips = {"still portrait": noisy_portrait(0), "swaying portrait": noisy_portrait(60)}
    clips |= {name: read_frames(SHARED / "data" / "samples" / name) for name in CLIPS}
    print("| Clip | Detector | Flicker, px | Lower by | Change, px | Lower by | Lag, frames |")
    print("|---" * 7 + "|")
    for clip, frames in clips.items():
        frames = list(itertools.islice(frames, FRAMES))
        greys = [cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY) for frame in frames]
        flows = [cv2.DISOpticalFlow.create().calc(*two, None) for two in itertools.pairwise(greys)]
        for name, detector in DETECTORS.items():
            settings = make_settings(detector=detector)
            alone = [warps(settings, [frame])[0] for frame in frames]
            result = compare(alone, warps(settings, frames), flows)
            print(f"| {clip} | {name} | {cells(*result) if result else 'too few faces found'} |")


def warps(settings, frames):
    return [
        [warps_now(settings, track)[0] for track in tracks]
        for _, tracks in track_faces(settings, frames)
    ]


def cells(before, after, lag) -> str:
    pairs = (f"{a:.3f} to {b:.3f} | {a / b:.1f}x" for a, b in zip(before, after, strict=True))
    return " | ".join([*pairs, f"{lag:.2f}"])


if __name__ == "__main__":
    main()
