"""The recognition page."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from cyclo.io import store
from cyclo.methods.method import Options
from cyclo.studio import views
from cyclo.workflows import recognition
from cyclo.workflows.example import example_finding
from cyclo.workflows.pictures import cyclograph
from jaxtoon.errors import InputError
from jaxtoon.studio.shell import widgets
from jaxtoon.studio.shell.site import Report, Site
from jaxtoon.studio.shell.widgets import QUIET

_EXAMPLE = "An example: a made-up head, against others in a gallery of their own."
_HOW = "Film your head as it turns slowly from one shoulder to the other. Enrol one turn, and "
_HOW += "identify another."


class Page:
    def __init__(self, site: Site, gallery: Path, options: Options) -> None:
        self.site, self.gallery, self.options = site, gallery, options
        self._people()  # a file that is no gallery ends the command
        self._lay_out(example_finding())
        self._connect()

    def _lay_out(self, example: recognition.Finding) -> None:
        self.clip = gr.State()
        widgets.heading("cyclo studio", "Recognise people from a turn of the head.")
        with gr.Row():
            with gr.Column(scale=2, min_width=320):
                self.source = widgets.source(
                    "Drop a clip of a turning head anywhere.",
                    "video/*,.gif,.mkv,.ts",
                    "Record a turn",
                    live=False,
                )
                self.messages = widgets.panel("messages")
                with gr.Column(elem_id="stage"):
                    picture = widgets.figure(example.picture, "Cyclograph of the example")
                    self.picture = widgets.panel("cyclograph", picture)
                    self.finding = widgets.panel("finding", views.finding(example, _EXAMPLE))
            with gr.Column(scale=1, min_width=320):
                widgets.panel("how", f"<p>{_HOW}</p>")
                self.who = gr.Button("Identify", variant="primary")
                self.name = gr.Textbox(
                    label="Name", placeholder="Who is in this turn?", max_lines=1
                )
                self.add = gr.Button("Enrol")
                self.people = widgets.panel("people", script=views.ERASE_ON_CLICK)

    def _connect(self) -> None:
        shown = [self.clip, self.messages, self.picture, self.finding, self.people, self.name]
        # One queue, so that a click waits for the clip that is still being opened.
        in_turn = {**QUIET, "concurrency_id": "gallery", "trigger_mode": "multiple"}
        self.site.page.load(lambda: self._outcome(Report()), None, shown, **QUIET)
        self.source.upload(self.open_upload, self.clip, shown, **in_turn)
        self.who.click(self.identify, self.clip, shown, **in_turn)
        enrolling = [self.add.click, self.name.submit]
        gr.on(enrolling, self.enroll, [self.clip, self.name], shown, **in_turn)
        self.people.delete(self.remove, None, shown, **in_turn)

    def open_upload(self, old: Path | None, event: gr.EventData) -> Iterator[dict[Any, Any]]:
        """A bad file empties the page, so that nobody enrols the last one in its place."""
        yield {self.clip: None, self.picture: "", self.finding: "", self.messages: widgets.BUSY}
        self.site.delete(old)
        clip = self.site.upload(event.token)
        with self.site.job() as report:
            pixels = cyclograph(clip, options=self._drawing_options())
        if report.error:
            self.site.delete(clip)
            yield self._outcome(report)
        else:
            picture = widgets.figure(pixels, f"Cyclograph of {clip.name}")
            yield self._outcome(report) | {self.clip: clip, self.picture: picture}

    def identify(self, clip: Path | None) -> Iterator[dict[Any, Any]]:
        yield {self.messages: widgets.BUSY}
        shown = {}
        with self.site.job() as report:
            if not self._people():
                raise InputError(f"{self.gallery}: nobody is enrolled")
            found = recognition.explain(self.gallery, _given(clip), options=self.options)
            shown[self.finding] = views.finding(found)
        yield self._outcome(report) | shown

    def enroll(self, clip: Path | None, name: str | None) -> Iterator[dict[Any, Any]]:
        yield {self.messages: widgets.BUSY}
        name, new = (name or "").strip(), 0
        with self.site.job() as report:
            new = recognition.enroll(self.gallery, name, [_given(clip)], options=self.options)
        shown = self._outcome(report, f"{name}: {'enrolled' if new else 'already has this clip'}")
        yield shown if report.error else shown | {self.name: ""}

    def remove(self, event: gr.EventData) -> dict[Any, Any]:
        with self.site.job() as report:
            if not store.remove(self.gallery, event.name):
                raise InputError(f"{self.gallery}: nobody is enrolled as {event.name!r}")
        return self._outcome(report, f"{event.name}: erased") | {self.finding: ""}

    def _outcome(self, report: Report, success: str = "") -> dict[Any, Any]:
        """The messages, and the people as the file has them now."""
        shown = {}
        with self.site.job() as listing:
            shown[self.people] = views.people(str(self.gallery.absolute()), self._people())
        report.error = report.error or listing.error
        return shown | {self.messages: widgets.messages(report, success)}

    def _people(self) -> dict[str, int]:
        return store.people(self.gallery) if self._settings() else {}

    def _settings(self) -> dict[str, Any]:
        return store.read_settings(self.gallery) if self.gallery.exists() else {}

    def _drawing_options(self) -> Options:
        """A clip is drawn as the gallery's method sees it."""
        stored = self._settings()
        return Options(stored.get("config"), self.options.detector or stored.get("detector"))


def _given(clip: Path | None) -> Path:
    if clip is None:
        raise InputError("no clip: record or drop a turn first")
    return clip
