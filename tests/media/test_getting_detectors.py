"""Detectors on other machines: a hub that fails, an OpenCV without cascades, an odd path."""

import hashlib
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import pytest
from huggingface_hub import constants, hf_hub_url

from jaxtoon import InputError, load_detector
from jaxtoon.faces import cascades, hub

WEIGHTS = b"stands in for YuNet"


@pytest.fixture
def mock_hub(monkeypatch):
    """A hub on this machine. It answers with its `status` and `body`; never, if that is None."""
    done = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.asked.append(self.path)
            if server.body is None:
                done.wait()
                return
            self.send_response_only(server.status)
            self.send_header("ETag", hashlib.sha256(server.body).hexdigest())
            self.send_header("X-Repo-Commit", hashlib.sha1(server.body).hexdigest())
            self.send_header("Content-Length", len(server.body))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(server.body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.status, server.body = [], 200, WEIGHTS
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        assert hf_hub_url(hub.REPOSITORY, hub.FILE_NAME, endpoint=address).startswith(address)
        monkeypatch.setenv("HF_ENDPOINT", address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(hub, "SHA256", hashlib.sha256(WEIGHTS).hexdigest())
        yield server
        done.set()
        server.shutdown()


def test_yunet_is_fetched_once(mock_hub):
    assert hub.find_yunet().read_bytes() == WEIGHTS
    assert set(mock_hub.asked) == {f"/{hub.REPOSITORY}/resolve/main/{hub.FILE_NAME}"}
    mock_hub.asked.clear()
    assert hub.find_yunet().read_bytes() == WEIGHTS and not mock_hub.asked


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [(200, b"other weights", "checksum"), (403, b"", "403"), (200, None, "did not answer")],
)
def test_a_failure_says_why_and_holds_back_only_auto(mock_hub, monkeypatch, status, body, cause):
    if body is None:
        monkeypatch.setattr(hub, "PATIENCE", 0.5)
    mock_hub.status, mock_hub.body = status, body
    assert load_detector().name == "viola-jones"
    mock_hub.status, mock_hub.body = 200, WEIGHTS
    with pytest.raises(hub.DownloadError, match=cause):
        hub.find_yunet()
    with pytest.raises(InputError, match="not a YuNet model"):  # the stand-in has come
        load_detector("yunet")


def test_offline_asks_nothing(mock_hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert load_detector().name == "viola-jones"
    with pytest.raises(InputError, match=r"HF_HUB_OFFLINE.*JAXTOON_YUNET"):
        load_detector("yunet")
    assert mock_hub.asked == []


def test_an_opencv_without_cascades_imports_and_says_what_to_do():
    script = "import cv2; del cv2.CascadeClassifier; from jaxtoon import faces, InputError\n"
    script += "try: faces.load_detector('viola-jones')\nexcept InputError as error: print(error)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.startswith("viola-jones: this OpenCV lacks it"), done.stderr


def test_opencv_is_never_given_a_cascades_path(head, monkeypatch):
    """On Windows it could not open one that is not ASCII."""
    Path("顔").symlink_to(Path(cv2.__file__).parent)
    classifier = cv2.CascadeClassifier
    monkeypatch.setattr(cv2, "__file__", "顔/__init__.py")
    monkeypatch.setattr(cv2, "CascadeClassifier", lambda: classifier())
    cascades._idle.clear()
    assert len(load_detector("viola-jones")(head)) == 1
