"""Finding YuNet's weights: named by the user, cached, or fetched from its makers."""

import hashlib
import os
import queue
import threading
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from jaxtoon.errors import InputError
from jaxtoon.media.files import atomic

REPOSITORY = "opencv/face_detection_yunet"
FILE_NAME = "face_detection_yunet_2023mar.onnx"
SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"
# In seconds: for the whole download, where another detector would do and where none would; and
# for which a failure spares later runs the wait.
PATIENCE, INSISTING_PATIENCE, _RETRY_AFTER = 4.0, 30.0, 3600


class DownloadError(InputError):
    """YuNet could not be fetched. The message says why."""


def find_yunet(*, insist: bool = False) -> Path:
    """The file in JAXTOON_YUNET, else a checked copy in the user's cache, fetched if need be.

    A recent failure is raised again at once, unless the caller `insist`s.
    """
    if named := os.environ.get("JAXTOON_YUNET"):
        return Path(named)
    cached = platformdirs.user_cache_path("jaxtoon") / FILE_NAME
    with suppress(OSError):
        if _is_yunet(cached.read_bytes()):
            return cached
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise DownloadError("HF_HUB_OFFLINE is set")
    failure = cached.with_suffix(".failed")
    with suppress(OSError):
        if not insist and 0 <= time.time() - failure.stat().st_mtime < _RETRY_AFTER:
            cause = failure.read_text("utf-8", "replace")
            raise DownloadError(f"{cause}, in the last hour; --detector yunet tries again")
    try:
        _download(cached, INSISTING_PATIENCE if insist else PATIENCE)
    except DownloadError as error:
        with suppress(OSError), atomic(failure) as draft:
            draft.write_text(str(error), "utf-8", "replace")
        raise
    return cached


def _is_yunet(weights: bytes) -> bool:
    return hashlib.sha256(weights).hexdigest() == SHA256


def _download(cached: Path, patience: float) -> None:
    """A thread bounds slow look-ups and trickles. If it ends late, the next run still gains."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    endpoint = os.environ.get("HF_ENDPOINT", "").rstrip("/") or None
    causes: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def fetch() -> None:
        try:
            # This fails at once, and says why, where the download would try again for a minute.
            url = hf_hub_url(REPOSITORY, FILE_NAME, endpoint=endpoint)
            get_hf_file_metadata(url, token=False, endpoint=endpoint)
            file = hf_hub_download(
                REPOSITORY,
                FILE_NAME,
                cache_dir=cached.parent / "hub",
                force_download=True,
                token=False,
                endpoint=endpoint,
            )
            if not _is_yunet(weights := Path(file).read_bytes()):
                raise DownloadError("the hub's file has another checksum")
            with atomic(cached) as draft:
                draft.write_bytes(weights)
            causes.put(None)
        except Exception as error:  # the hub's HTTP library, and so its errors, vary by version
            causes.put(str(error).strip().partition("\n")[0] or type(error).__name__)

    threading.Thread(target=fetch, daemon=True).start()
    try:
        cause = causes.get(timeout=patience)
    except queue.Empty:
        cause = f"the hub did not answer within {patience:g} s"
    if cause is not None:
        raise DownloadError(cause)
