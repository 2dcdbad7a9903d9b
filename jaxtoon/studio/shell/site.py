"""What stands behind a studio's page: its files, and the jobs that work on them."""

import logging
import os
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import gradio as gr
from fastapi import FastAPI, Request
from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.staticfiles import StaticFiles

from jaxtoon.console import describe, printable
from jaxtoon.errors import InputError

_MOST_JOBS = 64
_TOKEN_BYTES = 16
_UNSAFE = r'[\0-\x1f/\\<>:"|?*]' if os.name == "nt" else r"[\0/]"  # in a file's name


@dataclass
class Report:
    """What a command would have printed."""

    notices: list[str] = field(default_factory=list)
    error: str | None = None


class Site:
    """Each upload and result lies alone in a folder with a random name, under its own name."""

    def __init__(self, page: gr.Blocks, folder: Path) -> None:
        self.page, self.folder = page, folder
        self.stopping = threading.Event()
        self.app = FastAPI(openapi_url=None)
        self._uploads, self._results = folder / "uploads", folder / "results"
        self._jobs = threading.Semaphore(_MOST_JOBS)
        self._results.mkdir()
        self.app.post("/uploads")(self._receive)
        self.app.mount("/results", StaticFiles(directory=self._results))

    def new_upload(self, name: str) -> Path:
        return _new_file(self._uploads, name)

    def new_result(self, name: str) -> Path:
        return _new_file(self._results, name)

    def upload(self, token: str) -> Path:
        """The file for which `/uploads` answered with this token."""
        for path in self._uploads.glob("*/*"):
            if path.parent.name == token:
                return path
        raise InputError("that file is gone; drop it again")

    def address(self, result: Path) -> str:
        return f"/results/{result.parent.name}/{quote(result.name)}"

    def delete(self, path: Path | None) -> None:
        """Delete an upload or result that the page no longer shows."""
        if path and path.parent.parent in (self._uploads, self._results):
            path.unlink(missing_ok=True)

    @contextmanager
    def job(self) -> Iterator[Report]:
        """Bad input ends the block, and goes into the report with this thread's notices."""
        report, thread = Report(), threading.get_ident()

        def keep(record: logging.LogRecord) -> bool:
            if record.thread == thread:
                report.notices.append(self._as_typed(printable(record.getMessage())))
            return False

        handler = logging.Handler()
        handler.addFilter(keep)
        loggers = [logging.getLogger(package) for package in ("jaxtoon", "cyclo")]
        with self._jobs:
            for logger in loggers:
                logger.addHandler(handler)
            try:
                yield report
            except (InputError, OSError) as error:
                report.error = self._as_typed(describe(error))
            except MemoryError:
                report.error = "not enough memory"
            finally:
                for logger in loggers:
                    logger.removeHandler(handler)

    def stop(self) -> None:
        """Wait for the jobs to end, so that none writes a file after the folder is deleted."""
        self.stopping.set()
        for _ in range(_MOST_JOBS):
            self._jobs.acquire()

    def _as_typed(self, message: str) -> str:
        """Files go by the names that the user knows."""
        folders = "|".join(re.escape(str(folder)) for folder in (self._uploads, self._results))
        return re.sub(rf"({folders})[/\\]\w+[/\\]", "", message)

    async def _receive(self, request: Request, name: str) -> PlainTextResponse:
        path = None
        try:
            path = self.new_upload(name)
            with path.open("wb") as file:
                async for chunk in request.stream():
                    file.write(chunk)
        except (OSError, ClientDisconnect) as error:
            cause = getattr(error, "strerror", "the upload broke off")
            if path and os.path.lexists(path):
                path.unlink()
            return PlainTextResponse(f"{name}: {cause}", 400)
        return PlainTextResponse(path.parent.name)


def _new_file(parent: Path, name: str) -> Path:
    parent.mkdir(exist_ok=True)
    folder = parent / secrets.token_hex(_TOKEN_BYTES)
    folder.mkdir()
    return folder / (re.sub(_UNSAFE, "_", name) if name.strip(".") else "file")
