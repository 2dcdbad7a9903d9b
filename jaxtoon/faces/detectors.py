"""Choosing a face detector."""

import functools
import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jaxtoon.errors import InputError
from jaxtoon.faces import cascades, hub, yunet
from jaxtoon.faces.boxes import Face
from jaxtoon.faces.portraits import SMALLEST_FACE, Finder
from jaxtoon.media.pixels import Pixels

_GET_YUNET = f"set JAXTOON_YUNET to a copy of {hub.FILE_NAME}, from the OpenCV model zoo"
_GET_CASCADES = 'pip install --force-reinstall --no-deps "opencv-python-headless<5"'
_announced = threading.Event()


class Detector(NamedTuple):
    """Call it on an RGB uint8 picture to get its faces, the surest first.

    Time falls with the square of `smallest`, the size in pixels of the smallest face wanted.
    """

    name: str
    search: Callable[[Pixels, float], list[Face]]
    finder: Finder

    def __call__(self, image: Pixels, *, smallest: float = SMALLEST_FACE) -> list[Face]:
        return self.search(image, smallest)


def load_detector(name_or_file: str | Path = "auto") -> Detector:
    """Load "yunet", "viola-jones" or a YuNet ONNX file; "auto" is YuNet where it can be had."""
    if name_or_file == "viola-jones":
        if not cascades.are_installed():
            raise InputError(f"viola-jones: this OpenCV lacks it; use yunet, or {_GET_CASCADES}")
        finder = Finder(
            cascades.glance, cascades.SMALLEST_SEEN, 100_000, glance_rolled=cascades.glance_rolled
        )
        return Detector("viola-jones", cascades.search, finder)
    if name_or_file not in ("auto", "yunet"):
        if not Path(name_or_file).exists():
            raise InputError(f"{name_or_file}: not auto, yunet, viola-jones or a YuNet file")
        return _yunet(Path(name_or_file))
    insist = name_or_file == "yunet" or not cascades.are_installed()
    try:
        return _yunet(hub.find_yunet(insist=insist))
    except hub.DownloadError as error:
        cause = f"could not be downloaded ({error}); {_GET_YUNET}"
    if insist:
        raise InputError(f"yunet: {cause}")
    _announce_fallback(cause)
    return load_detector("viola-jones")


def _yunet(file: Path) -> Detector:
    scan = yunet.load_yunet(file)
    finder = Finder(scan, yunet.SMALLEST_SEEN, 250_000, sees_sideways=True)
    return Detector("yunet", functools.partial(yunet.search, scan), finder)


def _announce_fallback(cause: str) -> None:
    if not _announced.is_set():
        _announced.set()
        logging.getLogger(__name__).info("using the Viola-Jones detector, since YuNet %s", cause)
