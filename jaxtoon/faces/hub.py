"""Finding YuNet's weights: named by the user, cached, or fetched from its makers."""

import hashlib
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from jaxtoon.media.files import atomic

FILE_NAME = "face_detection_yunet_2023mar.onnx"
SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"
PATIENCE = 4.0  # seconds for the whole download
_RETRY_AFTER = 24 * 3600  # seconds
_MOST_BYTES = 1 << 20


def find_yunet() -> Path | None:
    """The file in JAXTOON_YUNET, else a checked copy in the user's cache, else None."""
    if named := os.environ.get("JAXTOON_YUNET"):
        return Path(named)
    cached = platformdirs.user_cache_path("jaxtoon") / FILE_NAME
    with suppress(OSError):
        if _is_yunet(cached.read_bytes()):
            return cached
    failure = cached.with_suffix(".failed")
    offline = os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")
    with suppress(OSError):
        if offline or (failure.exists() and time.time() - failure.stat().st_mtime < _RETRY_AFTER):
            return None
        weights = _download()
        with atomic(cached if _is_yunet(weights) else failure) as draft:
            draft.write_bytes(weights if _is_yunet(weights) else b"")
        return cached if _is_yunet(weights) else None
    return None


def _is_yunet(weights: bytes) -> bool:
    return hashlib.sha256(weights).hexdigest() == SHA256


def _download() -> bytes:
    """The hub's answer, or nothing. A thread bounds slow look-ups and trickles as well."""
    from http.client import HTTPException
    from urllib.request import urlopen

    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    url = f"{hub}/opencv/face_detection_yunet/resolve/main/{FILE_NAME}"
    answers: list[bytes] = []

    def fetch() -> None:
        with suppress(OSError, ValueError, HTTPException), urlopen(url, timeout=PATIENCE) as reply:
            answers.append(reply.read(_MOST_BYTES))

    thread = threading.Thread(target=fetch, daemon=True)
    thread.start()
    thread.join(PATIENCE)
    return answers[0] if answers else b""
