"""The caricature page."""

import re
import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import cv2
import gradio as gr

from jaxtoon.errors import InputError
from jaxtoon.faces import load_detector
from jaxtoon.io.weights import load
from jaxtoon.media.pixels import Pixels
from jaxtoon.media.videos import Frame, stated_seconds
from jaxtoon.pictures.destinations import Job, job_in
from jaxtoon.pictures.settings import Settings, make_settings
from jaxtoon.studio import choices
from jaxtoon.studio.live import Live
from jaxtoon.studio.shell import widgets
from jaxtoon.studio.shell.site import Report, Site
from jaxtoon.studio.shell.widgets import QUIET
from jaxtoon.workflows.demo import demo_file
from jaxtoon.workflows.folders import warp_files
from jaxtoon.workflows.previews import Preview, chins_from_left, draw_preview, open_preview
from jaxtoon.workflows.videos import write_video

_PROGRESS_SECONDS = 0.25
_BADGE_RADIUS, _BADGE_COLOUR = 0.022, (194, 65, 12)  # as a share of the preview's longer side
_START_DOWNLOAD = "watch('value', () => element.querySelector('a[download]')?.click())"
_TELL_CAMERA = "(...values) => { window.liveControls = values }"


@dataclass
class Visit:
    """What one browser tab works on. `seconds` is how far its clip has come."""

    job: Job
    preview: Preview
    result: Path | None = None
    seconds: float = 0.0
    cancel: threading.Event = field(default_factory=threading.Event)


class Page:
    def __init__(self, site: Site, model: Path | None, detector: str) -> None:
        self.site = site
        self.flags = {"model": model, "detector": detector}
        self.loaded: dict[str, Any] = {"model": load(model), "detector": load_detector(detector)}
        self._warm_up()
        site.app.post("/live")(Live(site, self.settings_for).answer)
        self._lay_out()
        self._connect()

    def settings_for(self, options: choices.Options) -> Settings:
        return make_settings(**self.loaded, **options)

    def _warm_up(self) -> None:
        """Compile now what a slider would wait for."""
        preview = open_preview(self.settings_for({}), demo_file())
        for options in ({"style": "cartoon"}, {"resize": {"nose": 1.5, "head": 1.5}}):
            draw_preview(self.settings_for(options), preview)

    def _lay_out(self) -> None:
        self.visit = gr.State()
        widgets.heading("jaxtoon studio", "Caricatures of photos, clips and your webcam.")
        with gr.Row():
            with gr.Column(scale=2, min_width=320, elem_id="main"):
                self.source = widgets.source(
                    "Drop a photo or a clip anywhere.",
                    "image/*,video/*,.heic,.heif,.mkv,.ts",
                    "Record a clip",
                    live=True,
                )
                self.messages = widgets.panel("messages")
                with gr.Column(elem_id="stage"):
                    with gr.Row(elem_id="pair"):
                        self.before, self.after = widgets.panel("before"), widgets.panel("after")
                    self.command = widgets.panel("command")
                    with gr.Row():
                        self.save = gr.Button("Download at full size", variant="primary")
                        self.stop = gr.Button("Cancel", visible=False)
                    self.result = widgets.panel("result", script=_START_DOWNLOAD)
            with gr.Column(scale=1, min_width=320):
                self.controls, self.pick = choices.lay_out_controls()

    def _connect(self) -> None:
        inputs, drawn = [self.visit, *self.controls], [self.after, self.command, self.messages]
        opened = [self.visit, self.before, self.pick, self.save, self.result, self.messages]
        changes = [control.change for control in self.controls]
        # With no triggers, `gr.on` listens to the page's loading and to each of its inputs.
        gr.on(None, None, self.controls, js=_TELL_CAMERA)
        for opening in (
            self.site.page.load(self.open_example, self.visit, opened, **QUIET),
            self.source.upload(
                self.open_upload, self.visit, opened, trigger_mode="multiple", **QUIET
            ),
        ):
            opening.then(
                lambda *args: self.draw(*args)[:2], inputs, drawn[:2], queue=False, **QUIET
            )
        gr.on(changes, self.draw, inputs, drawn, queue=False, trigger_mode="always_last", **QUIET)
        self.save.click(self.make, inputs, [self.result, self.stop], **QUIET)
        self.stop.click(lambda visit: visit.cancel.set(), self.visit, queue=False, **QUIET)

    def open_example(self, visit: Visit | None) -> dict[Any, Any]:
        copy = shutil.copyfile(demo_file(), self.site.new_upload(demo_file().name))
        return self._open(visit, copy)

    def open_upload(self, visit: Visit | None, event: gr.EventData) -> Iterator[dict[Any, Any]]:
        yield {self.messages: widgets.BUSY}
        yield self._open(visit, self.site.upload(event.token))

    def _open(self, old: Visit | None, source: Path) -> dict[Any, Any]:
        """A bad file leaves the last one in place."""
        with self.site.job() as report:
            preview = open_preview(self.settings_for({}), source)
            job = job_in(Path(), source)
        if report.error:
            self.site.delete(source)
            return {self.messages: widgets.messages(report)}
        if old:
            old.cancel.set()
            self.site.delete(old.job.source)
            self.site.delete(old.result)
        visit = Visit(job._replace(output=job.output.with_stem(f"{job.output.stem}-toon")), preview)
        count = len(preview.fields)
        return {
            self.messages: widgets.messages(report),
            self.visit: visit,
            self.before: widgets.figure(_numbered(preview), source.name, preview.profile),
            self.pick: gr.update(choices=[*range(1, count + 1)], value=[], visible=count > 1),
            self.save: "Make the whole clip" if job.is_video else "Download at full size",
            self.result: "",
        }

    def draw(self, visit: Visit | None, *values: Any) -> tuple[Any, Any, Any]:
        """The caricature, its command, and messages."""
        if visit is None:
            return gr.skip(), gr.skip(), gr.skip()
        options, (source, output, _) = choices.options_of(values), visit.job
        with self.site.job() as report:
            pixels = draw_preview(self.settings_for(options), visit.preview)
        if report.error:
            return gr.skip(), gr.skip(), widgets.messages(report)
        command = escape(choices.command(source.name, output.name, options | self.flags))
        command = re.sub(r"(?<= )--?[a-z]+", r"<b>\g<0></b>", command)  # no line breaks in a flag
        picture = widgets.figure(pixels, "Caricature", visit.preview.profile)
        return picture, f"<code>{command}</code>", widgets.messages(report)

    def make(self, visit: Visit | None, *values: Any) -> Iterator[tuple[str, Any]]:
        """The file at full size, by the command's own workflow; meanwhile, its progress."""
        if visit is None:
            return
        self.site.delete(visit.result)
        visit.cancel.clear()
        visit.result, visit.seconds = self.site.new_result(visit.job.output.name), 0.0
        job = visit.job._replace(output=visit.result)
        total = stated_seconds(job.source) if job.is_video else None
        with ThreadPoolExecutor(1) as pool:
            task = pool.submit(self._write, visit, job, choices.options_of(values))
            try:
                while not task.done():
                    yield _progress(visit.seconds, total), gr.update(visible=job.is_video)
                    wait([task], _PROGRESS_SECONDS)
            finally:  # also when the tab is closed
                visit.cancel.set()
        report = task.result()
        offer = "" if report.error else _offer(self.site.address(job.output), job)
        yield widgets.messages(report) + offer, gr.update(visible=False)

    def _write(self, visit: Visit, job: Job, options: choices.Options) -> Report:
        def watch(frame: Frame) -> Frame:
            visit.seconds = frame.time
            if visit.cancel.is_set() or self.site.stopping.is_set():
                raise InputError("cancelled")
            return frame

        with self.site.job() as report:
            settings = self.settings_for(options)
            if job.is_video:
                write_video(settings, job.source, job.output, watch=watch)
            else:
                [outcome] = warp_files(settings, [job.source], job.output)
                if outcome.error:
                    raise InputError(outcome.error)
        return report


def _numbered(preview: Preview) -> Pixels:
    """The photo, with a number under each face if there are several."""
    pixels, chins = preview.scene.pixels.copy(), chins_from_left(preview)
    radius, font = round(_BADGE_RADIUS * max(pixels.shape)), cv2.FONT_HERSHEY_DUPLEX
    size = cv2.getFontScaleFromHeight(font, radius)
    for number, chin in enumerate(chins if len(chins) > 1 else [], 1):
        x, y = round(chin[0]), min(round(chin[1]) + radius, len(pixels) - radius)
        (width, height), _ = cv2.getTextSize(str(number), font, size, 1)
        cv2.circle(pixels, (x, y), radius, _BADGE_COLOUR, cv2.FILLED, cv2.LINE_AA)
        corner = (x - width // 2, y + height // 2)
        cv2.putText(pixels, str(number), corner, font, size, (255, 255, 255), 1, cv2.LINE_AA)
    return pixels


def _progress(seconds: float, total: float | None) -> str:
    """A recording from a browser states no length."""
    share = f' value="{seconds / total:.3f}"' if total else ""
    done = f"{seconds:.1f}{f' of {total:.1f}' if total else ''} s done" if seconds else "Working"
    return f'<progress{share}></progress><p class="hint">{done}</p>'


def _offer(address: str, job: Job) -> str:
    name, player = escape(job.output.name), ""
    if job.is_video:
        is_gif = job.output.suffix.lower() == ".gif"
        tag = f'<img src="{address}">' if is_gif else f'<video src="{address}" controls></video>'
        player = f"<figure>{tag}</figure>"
    link = f'<a href="{address}" download="{name}">{name}</a>'
    return f'<p class="message done">Made {link}</p>{player}'
