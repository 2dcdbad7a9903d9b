"""Stylizers: plain callables from RGB uint8 pictures to pictures on the same scale."""

import functools
import importlib.util
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxtoon.errors import InputError
from jaxtoon.media.pixels import Pixels, as_rgb, resize
from jaxtoon.pictures.cartoons import cartoon
from jaxtoon.pictures.outlines import Outline
from jaxtoon.pictures.sketches import sketch

Style = Callable[[Pixels], ArrayLike]

BUILT_IN = {"cartoon": cartoon, "sketch": sketch}
_MOST_NETWORK_PIXELS = 1920 * 1080
_NETWORK_STRIDE = 32


def load_style(name_or_file: str | Path) -> Style:
    """A built-in style, "cartoon" or "sketch", or an image-to-image network in an ONNX file."""
    if name_or_file in BUILT_IN:
        return BUILT_IN[str(name_or_file)]
    if not Path(name_or_file).is_file():
        raise InputError(f"{name_or_file}: not cartoon, sketch or an ONNX file")
    return _load_onnx(Path(name_or_file))


def stylize(
    style: Style, pixels: Pixels, faces: Iterable[Outline] = (), *, quick: bool = False
) -> Pixels:
    """Any picture through a style, as 8-bit RGB of the same size, with its alpha if it has one.

    Only a built-in style reads `faces` and `quick`.
    """
    if style in BUILT_IN.values():
        style = functools.partial(style, faces=list(faces), quick=quick)  # type: ignore[call-arg]
    styled = np.atleast_3d(np.asarray(style(as_rgb(pixels))))
    if styled.dtype != np.uint8:
        styled = np.rint(styled.clip(0, 255)).astype(np.uint8)
    styled = as_rgb(styled)
    if styled.shape[:2] != pixels.shape[:2]:
        styled = resize(styled, pixels.shape[:2])
    if pixels.shape[2] % 2:
        return styled
    return np.dstack([styled, as_rgb(pixels[..., -1:])[..., 0]])


def _load_onnx(file: Path) -> Style:
    """Channel-first networks get BGR, as CartoonGAN does; channel-last ones RGB, as AnimeGAN."""
    if importlib.util.find_spec("onnxruntime") is None:
        raise InputError(f'{file}: ONNX styles need an extra: pip install "jaxtoon[onnx]"')
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(4)
    try:
        session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    except Exception:  # its errors share no narrower class
        raise InputError(f"{file}: not an ONNX model that can be run") from None
    entry, *others = session.get_inputs()
    if others or len(entry.shape) != 4 or 3 not in (entry.shape[1], entry.shape[3]):
        raise InputError(f"{file}: must take one picture, (1, 3, H, W) or (1, H, W, 3)")
    first = entry.shape[1] == 3
    stated = entry.shape[2:] if first else entry.shape[1:3]

    def style(image: Pixels) -> ArrayLike:
        batch = resize(image, _network_shape(image, stated))[None].astype(np.float32) / 127.5 - 1
        batch = np.moveaxis(batch[..., ::-1], 3, 1) if first else batch
        try:
            result = session.run(None, {entry.name: np.ascontiguousarray(batch)})[0]
        except Exception as error:
            raise InputError(f"{file}: failed on this picture ({error})") from None
        if result.ndim != 4 or result.shape[1 if first else 3] not in (1, 3):
            raise InputError(f"{file}: must return a picture, not an array of {result.shape}")
        picture = np.moveaxis(result[0], 0, 2)[..., ::-1] if first else result[0]
        return np.asarray((picture + 1) * 127.5)

    return style


def _network_shape(image: Pixels, stated: list[Any]) -> tuple[int, ...]:
    """The network's own height and width if it has them, else about the picture's."""
    scale = min(1.0, math.sqrt(_MOST_NETWORK_PIXELS / (image.shape[0] * image.shape[1])))
    free = (max(1, round(n * scale / _NETWORK_STRIDE)) * _NETWORK_STRIDE for n in image.shape[:2])
    return tuple(
        n if isinstance(n, int) and n > 0 else m for n, m in zip(stated, free, strict=True)
    )
