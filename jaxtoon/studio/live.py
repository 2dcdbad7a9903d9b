"""The live webcam. Its frames bypass Gradio's queue, which polls only every 50 ms."""

import json
import math
import threading
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np
from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from jaxtoon.media.pixels import Pixels, as_rgb
from jaxtoon.media.videos import Frame
from jaxtoon.pictures.settings import Settings
from jaxtoon.studio.choices import Options, options_of
from jaxtoon.studio.shell.site import Site
from jaxtoon.studio.shell.widgets import jpeg
from jaxtoon.workflows.previews import compiling_once
from jaxtoon.workflows.videos import exaggerate_frames

_RGBA = 4
_OVERTAKEN, _BAD_REQUEST = 204, 400


class Live:
    """Follows one camera's faces, and starts afresh when the camera or a control changes."""

    def __init__(self, site: Site, settings_for: Callable[[Options], Settings]) -> None:
        self._site, self._settings_for = site, settings_for
        self._turn, self._waiting = threading.Lock(), deque[Frame]()
        self._results: Iterator[Pixels] = iter(())
        self._key: object = None
        self._time = -math.inf

    async def answer(
        self, request: Request, camera: str, time: float, width: int, controls: str
    ) -> Response:
        """A frame's raw RGBA pixels to its caricature as JPEG."""
        try:
            pixels = np.frombuffer(await request.body(), np.uint8).reshape(-1, width, _RGBA)
        except (ClientDisconnect, ValueError):
            return Response("not a whole frame", _BAD_REQUEST)
        return await run_in_threadpool(self._answer, camera, controls, pixels, time)

    def _answer(self, camera: str, controls: str, pixels: Pixels, time: float) -> Response:
        with self._site.job() as report, self._turn:
            key = (camera, controls, pixels.shape)
            if key != self._key:
                self._start(options_of(json.loads(controls)))
            elif time <= self._time:
                return Response(status_code=_OVERTAKEN)
            self._key, self._time = None, time  # a generator that has failed cannot go on
            self._waiting.append(Frame(as_rgb(pixels), time))
            result = next(self._results)
            self._key = key
        if report.error:
            return Response(report.error, _BAD_REQUEST)
        return Response(jpeg(result), media_type="image/jpeg")

    def _start(self, options: Options) -> None:
        """Picked numbers belong to the photo, so they do not hold here."""
        settings = compiling_once(self._settings_for(options | {"pick": ()}))
        self._results = exaggerate_frames(settings, iter(self._waiting.popleft, None))
