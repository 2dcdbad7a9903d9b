"""The web server of a studio."""

import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import gradio as gr
import uvicorn

from jaxtoon.studio.shell.guard import guarded
from jaxtoon.studio.shell.site import Site

_STYLES = Path(__file__).with_name("page.css")
_POLL_SECONDS = 0.5  # Windows takes no Ctrl-C during an endless wait


def serve(
    title: str,
    build: Callable[[Site], object],
    listener: socket.socket,
    folder: Path,
    *,
    browser: bool,
) -> None:
    """Gradio is mounted, not launched, so it cannot share, phone home or choose an address."""
    with gr.Blocks(title=title, analytics_enabled=False, fill_width=True) as page:
        build(site := Site(page, folder))
    gr.mount_gradio_app(
        site.app,
        page,
        "/",
        server_name="127.0.0.1",
        theme=_theme(),
        css_paths=_STYLES,
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        mcp_server=False,
    )
    config = uvicorn.Config(guarded(site.app), log_level="error", proxy_headers=False, ws="none")
    thread = threading.Thread(target=uvicorn.Server(config).run, args=[[listener]], daemon=True)
    thread.start()
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    with suppress(KeyboardInterrupt):
        print(f"{title} is at {address} (Ctrl-C stops it)", file=sys.stderr, flush=True)
        if browser:  # in a thread, since opening one may wait until it is closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        while thread.is_alive():
            thread.join(_POLL_SECONDS)
    site.stop()


def _theme() -> gr.Theme:
    """With the system's fonts, so that none is fetched."""
    font = gr.themes.Font
    return gr.themes.Base(
        primary_hue="orange",
        neutral_hue="stone",
        radius_size="lg",
        font=[font("system-ui"), font("sans-serif")],
        font_mono=[font("ui-monospace"), font("monospace")],
    ).set(
        button_primary_background_fill="*primary_700",
        button_primary_text_color="white",
        body_text_color_subdued="*neutral_500",
    )
