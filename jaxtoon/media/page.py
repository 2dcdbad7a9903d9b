"""Reports as one self-contained HTML page.

Any plain string is escaped; only the `Html` that these functions return is taken as markup.
"""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from jaxtoon.media.outputs import PAGE, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1e21; background: #fff;
       max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem }
p { max-width: 52rem }
img { max-width: 100%; height: auto; vertical-align: middle }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .35rem .7rem; text-align: right; border-bottom: 1px solid #dde1e6 }
th:first-child, td:first-child { text-align: left }
th { border-bottom: 2px solid #8d939c }
figure { margin: 0; max-width: 100% }
figcaption { font-size: .85rem; color: #50555c }
.row { display: flex; flex-wrap: wrap; gap: 1rem; margin: 1rem 0 }
.strip { display: flex; gap: .5rem; margin: 1rem 0 }
.strip > * { flex: 1; min-width: 0 }
.warning { padding: .6rem .9rem; background: #fff4d6; border-left: 4px solid #d98e04 }
"""


class Html(NamedTuple):
    """Markup that is safe to put in a page as it is."""

    markup: str


def heading(text: str) -> Html:
    return _element("h2", [text])


def paragraph(text: str) -> Html:
    return _element("p", [text])


def warning(text: str) -> Html:
    """A paragraph that cannot be overlooked."""
    return _element("p", [text], style="warning")


def row(parts: Iterable[str | Html]) -> Html:
    """Parts side by side, wrapping onto further lines."""
    return _element("div", parts, style="row")


def strip(parts: Iterable[Html]) -> Html:
    """Parts side by side on one line, which they share equally."""
    return _element("div", parts, style="strip")


def table(header: Sequence[str], rows: Iterable[Sequence[str | Html]]) -> Html:
    """A table whose cells are text or pictures."""
    lines = [_element("tr", (_element("th", [name]) for name in header))]
    lines += [_element("tr", (_element("td", [cell]) for cell in cells)) for cells in rows]
    return _element("div", [_element("table", lines)], style="table")


def picture(
    pixels: UInt8[np.ndarray, "h w *rgb"],
    caption: str = "",
    *,
    encoding: Literal["jpeg", "png"] = "jpeg",
) -> Html:
    """An RGB or grey picture, embedded in the page."""
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, encoding, quality=88)
    return _figure(encoded.getvalue(), f"image/{encoding}", caption)


def chart(figure: "Figure", caption: str = "") -> Html:
    """A matplotlib figure, embedded as a vector drawing."""
    encoded = io.BytesIO()
    figure.savefig(encoded, format="svg", bbox_inches="tight", metadata={"Date": None})
    return _figure(encoded.getvalue(), "image/svg+xml", caption)


def write_page(path: Path | str, title: str, parts: Iterable[Html]) -> None:
    """Write the page atomically. It loads nothing from outside and runs no script."""
    body = _element("body", [_element("h1", [title]), *parts])
    text = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>{html.escape(title)}</title><style>{_STYLE}</style></head>\n{body.markup}</html>\n"
    )
    write_text(path, text, PAGE)


def _figure(content: bytes, kind: str, caption: str) -> Html:
    source = f"data:{kind};base64,{base64.b64encode(content).decode()}"
    image = Html(f'<img src="{source}" alt="{html.escape(caption)}">')
    return _element("figure", [image, _element("figcaption", [caption])] if caption else [image])


def _element(tag: str, parts: Iterable[str | Html], *, style: str = "") -> Html:
    inner = "".join(part.markup if isinstance(part, Html) else html.escape(part) for part in parts)
    opening = f'{tag} class="{style}"' if style else tag
    return Html(f"<{opening}>{inner}</{tag}>\n")
