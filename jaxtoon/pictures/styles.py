"""Stylizers: plain callables from RGB uint8 pictures to pictures on the same scale."""

import importlib.util
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxtoon.errors import InputError
from jaxtoon.media.photos import Pixels, as_rgb, displace, resize

Style = Callable[[Pixels], ArrayLike]

_DRAWN_AT = 720  # pixels of mean side; line widths are chosen for it
_MOST_NETWORK_PIXELS = 1920 * 1080
_NETWORK_STRIDE = 32


def load_style(name_or_file: str | Path) -> Style:
    """A built-in style, "cartoon" or "sketch", or an image-to-image network in an ONNX file."""
    built_in = {"cartoon": cartoon, "sketch": sketch}
    if name_or_file in built_in:
        return built_in[str(name_or_file)]
    if not Path(name_or_file).is_file():
        raise InputError(f"{name_or_file}: not cartoon, sketch or an ONNX file")
    return _load_onnx(Path(name_or_file))


def stylize(style: Style, pixels: Pixels) -> Pixels:
    """Any picture through a style, as 8-bit RGB of the same size, with its alpha if it has one."""
    styled = np.atleast_3d(np.asarray(style(as_rgb(pixels))))
    if styled.dtype != np.uint8:
        styled = np.rint(styled.clip(0, 255)).astype(np.uint8)
    styled = resize(as_rgb(styled), pixels.shape[:2])
    if pixels.shape[2] % 2:
        return styled
    return np.dstack([styled, as_rgb(pixels[..., -1:])[..., 0]])


def cartoon(image: Pixels) -> Pixels:
    """Flat, bright colours in a few tones, with ink outlines."""
    small = resize(image, _drawing_shape(image, _DRAWN_AT))
    grey = cv2.bilateralFilter(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), 7, 25, 3)
    flat, tangents = cv2.cvtColor(cv2.pyrDown(small), cv2.COLOR_RGB2Lab), _tangents(grey)
    for _ in range(5):
        flat = cv2.bilateralFilter(flat, 9, 12, 4)
    flat = resize(_brushed(resize(flat, small.shape), tangents), image.shape)
    colours = cv2.cvtColor(cv2.LUT(flat, _paints()), cv2.COLOR_Lab2RGB)
    valleys = resize(_brushed(_valleys(grey, 1.3), tangents), image.shape)
    paper = cv2.convertScaleAbs(np.clip((0.03 - valleys) / 0.02, 0.15, 1), alpha=255)
    return cv2.multiply(colours, cv2.cvtColor(paper, cv2.COLOR_GRAY2RGB), scale=1 / 255)


def sketch(image: Pixels) -> Pixels:
    """Pencil lines on white, with hatched shadows."""
    grey = cv2.cvtColor(resize(image, _drawing_shape(image, _DRAWN_AT)), cv2.COLOR_RGB2GRAY)
    grey = cv2.bilateralFilter(grey, 5, 20, 2)
    lines = np.exp(-np.maximum(9 * _valleys(grey, 0.8) + 4 * _valleys(grey, 2.2) - 0.04, 0))
    noise = np.random.default_rng(0).standard_normal((*grey.shape[:2],), np.float32)
    strokes = cv2.filter2D(noise, -1, np.eye(15, dtype=np.float32)[::-1] / math.sqrt(15))
    shadow = (1 - cv2.GaussianBlur(grey, (0, 0), 1.5).astype(np.float32) / 255) ** 2
    drawn = lines * np.clip(1 - shadow * (0.42 + 0.11 * strokes), 0, 1)
    paper = resize(cv2.convertScaleAbs(drawn, alpha=230, beta=25), image.shape[:2])
    return cv2.cvtColor(paper, cv2.COLOR_GRAY2RGB)


def _paints() -> Pixels:
    """A table for Lab colours: lighter, drawn toward eight tones, and more saturated."""
    levels = np.arange(256)
    lifted = 8 * (levels / 255) ** 0.8
    stepped = lifted // 1 + (1 + np.tanh(9 * (lifted % 1 - 0.5))) / 2
    tones, chroma = 32 * (0.8 * stepped + 0.2 * lifted), 128 + 1.2 * (levels - 128)
    return np.dstack([tones, chroma, chroma]).clip(0, 255).round().astype(np.uint8)


def _tangents(grey: Pixels) -> NDArray[Any]:
    """The direction of the nearby edges at each pixel, from the structure tensor."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1)
    dx, dy = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    cosine, sine = (cv2.GaussianBlur(part, (0, 0), 3) for part in (dx**2 - dy**2, 2 * dx * dy))
    across = cv2.phase(cosine, sine) / 2
    return np.dstack([-np.sin(across), np.cos(across)])


def _brushed(layer: NDArray[Any], tangents: NDArray[Any]) -> NDArray[Any]:
    """Blurred along the edges only, which joins specks into strokes."""
    for reach in (1.5, 3):
        ahead, behind = (displace(layer, way * reach * tangents) for way in (1, -1))
        layer = cv2.addWeighted(cv2.addWeighted(ahead, 0.5, behind, 0.5, 0), 2 / 3, layer, 1 / 3, 0)
    return layer


def _valleys(grey: Pixels, width: float) -> NDArray[Any]:
    """By what share each pixel is darker than its surroundings: a difference of Gaussians."""
    near, far = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), s * width) for s in (1, 1.6))
    return np.asarray((far - near) / (far + 40))


def _drawing_shape(image: Pixels, side: float) -> tuple[int, int]:
    height, width = image.shape[:2]
    scale = min(2.0, side / math.sqrt(height * width))
    return math.ceil(height * scale), math.ceil(width * scale)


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
