"""Writing a short animation that is whole in memory. As a GIF, it is made small enough to send."""

import io
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from jaxtoon.media.outputs import VIDEO, writing
from jaxtoon.media.pixels import Pixels
from jaxtoon.media.recording import VideoSpec, record

GIF_BYTES, GIF_PIXELS = 990_000, 512 * 512  # the budget, which grows with a larger picture
# From best to smallest: the palette's colours, and by how many levels a pixel may be off before
# it is drawn again. A GIF has 256 colours, and one of them stands for "as before".
_QUALITIES = ((255, 4), (255, 7), (160, 10), (96, 14), (48, 20), (16, 32), (3, 64))

Shot = tuple[Pixels, int]
"""RGB pixels, and the number of frames for which they are shown."""


def write_animation(path: Path, shots: Sequence[Shot], rate: int) -> None:
    """Write a video or, by the name's suffix, a GIF that loops. `rate` is in frames a second."""
    height, width = shots[0][0].shape[:2]
    if path.suffix.lower() != ".gif":
        with record(path, VideoSpec(height, width, Fraction(rate), Fraction(1, rate))) as recorder:
            for time, pixels in enumerate(p for p, frames in shots for _ in range(frames)):
                recorder.frame(pixels, time, 1)
        return
    for colours, tolerance in _QUALITIES:
        gif = _encode_gif(shots, rate, colours, tolerance)
        if len(gif) <= GIF_BYTES * max(1, height * width / GIF_PIXELS):
            break
    with writing(path, VIDEO) as draft:
        draft.write_bytes(gif)


def _encode_gif(shots: Sequence[Shot], rate: int, colours: int, tolerance: int) -> bytes:
    """One palette serves all pictures, so that what does not move neither flickers nor costs."""
    ends = np.vstack([shots[0][0], shots[len(shots) // 2][0]])[::2, ::2]
    palette = Image.fromarray(ends).quantize(colours, Image.Quantize.MEDIANCUT, kmeans=1)
    table = np.resize(np.array(palette.getpalette(), np.uint8), (256, 3))
    images, drawn = [], shots[0][0].copy()
    for index, (pixels, frames) in enumerate(shots):
        # A picture that rests is looked at, so it is drawn whole.
        stale = _differs(drawn, pixels, tolerance if frames < rate / 4 else 0) | (index == 0)
        cv2.copyTo(pixels, stale.view(np.uint8), drawn)
        nearest = Image.fromarray(pixels).quantize(palette=palette, dither=Image.Dither.NONE)
        image = Image.fromarray(np.where(stale, np.asarray(nearest), np.uint8(colours)))
        image.putpalette(table[: colours + 1].tobytes())
        images.append(image)
    encoded = io.BytesIO()
    images[0].save(
        encoded,
        "GIF",
        save_all=True,
        append_images=images[1:],
        duration=[1000 * frames / rate for _, frames in shots],
        loop=0,
        transparency=colours,
        disposal=1,
        optimize=False,
    )
    return encoded.getvalue()


def _differs(drawn: Pixels, pixels: Pixels, tolerance: int) -> Pixels:
    """Where two pictures differ, in patches: scattered pixels would compress badly."""
    difference = cv2.absdiff(drawn, pixels).max(axis=2)
    return np.asarray((cv2.blur(difference, (5, 3)) > tolerance) | (difference > 3 * tolerance))
