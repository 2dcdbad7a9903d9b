"""Parts of a page. Whatever they are given is shown as text, never as markup."""

import base64
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from jaxtoon.media.jpeg import encode_jpeg
from jaxtoon.media.pixels import Pixels
from jaxtoon.studio.shell.site import Report

_QUALITY = 88
_SCRIPT = Path(__file__).with_name("source.js")
# For events: not a public API, and no spinner over what they change.
QUIET: dict[str, Any] = {"api_visibility": "undocumented", "show_progress": "hidden"}
BUSY = '<progress></progress><p class="hint">Working</p>'


def panel(name: str, value: str = "", script: str = "") -> gr.HTML:
    """A place for markup from the functions below. `script` runs once, with it as `element`."""
    return gr.HTML(value, elem_id=name, js_on_load=script, apply_default_css=False)


def heading(title: str, purpose: str) -> gr.HTML:
    return panel("heading", f"<h1>{escape(title)}</h1><p>{escape(purpose)}</p>")


def source(invitation: str, accept: str, recording: str, *, live: bool) -> gr.HTML:
    """Takes a dropped, chosen or filmed file, and fires `upload` with its `token`.

    A `live` one sends the camera's frames to `/live`, and shows the answers beside them.
    """
    snapshot = '<button data-do="snap">Take a photo</button>'
    answer = '<figure><canvas id="live"></canvas><figcaption>Live</figcaption></figure>'
    markup = f"""
        <div class="bar">
          <span>{escape(invitation)}</span>
          <input type="file" accept="{escape(accept)}" hidden>
          <button data-do="choose">Choose a file</button>
          <button data-do="camera">Use the webcam</button>
        </div>
        <p class="message error" role="alert"></p>
        <div class="camera" hidden>
          <div class="pair">
            <figure><video muted playsinline></video><figcaption>Webcam</figcaption></figure>
            {answer * live}
          </div>
          <div class="bar">
            <span></span>{snapshot * live}
            <button data-do="record" class="primary">{escape(recording)}</button>
          </div>
        </div>"""
    return panel("source", markup, _SCRIPT.read_text())


def jpeg(pixels: Pixels, profile: bytes | None = None) -> bytes:
    return encode_jpeg(pixels, _QUALITY, profile)


def figure(pixels: Pixels, caption: str, profile: bytes | None = None) -> str:
    """The picture travels in the markup, so it takes no second request and leaves no file."""
    data, text = base64.b64encode(jpeg(pixels, profile)).decode(), escape(caption)
    picture = f'<img alt="{text}" src="data:image/jpeg;base64,{data}">'
    return f"<figure>{picture}<figcaption>{text}</figcaption></figure>"


def messages(report: Report, success: str = "") -> str:
    """The report's notices, then its error or else `success`."""
    lines = [("notice", notice) for notice in dict.fromkeys(report.notices)]
    lines.append(("error", report.error) if report.error else ("done", success))
    return "".join(
        f'<p class="message {kind}" role="status">{escape(text)}</p>' for kind, text in lines
    )
