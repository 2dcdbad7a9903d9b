"""Markup for a gallery's people, and for why a clip was or was not named."""

import json
import math
from collections.abc import Mapping
from html import escape

import cv2
import numpy as np

from cyclo.workflows.recognition import Finding
from jaxtoon.media.pixels import Pixels
from jaxtoon.studio.shell.widgets import figure

_MAP_SIZE = (480, 320)  # pixels across and down
_PATH_COLOUR = (255, 255, 255)
# A person is erased by a second click on the same button.
ERASE_ON_CLICK = """element.addEventListener("click", ({ target }) => {
  if (!target.dataset.name) return;
  if (target.classList.toggle("primary")) return (target.textContent = "Erase for good");
  target.textContent = "Remove";
  trigger("delete", { name: JSON.parse(target.dataset.name) });
});"""


def people(gallery: str, clips: Mapping[str, int]) -> str:
    rows = "".join(
        f'<li><bdi>{escape(name)}</bdi><span class="hint">{count} clip{"s" * (count != 1)}</span>'
        f'<button data-name="{escape(json.dumps(name))}">Remove</button></li>'
        for name, count in clips.items()
    )
    listed = f'<ul class="rows">{rows}</ul>' if rows else "<p>Nobody is enrolled yet.</p>"
    return f'<h2>People</h2>{listed}<p class="hint">{escape(gallery)}</p>'


def finding(found: Finding, note: str = "") -> str:
    name, matches = found.identity
    verdict = "Unknown" if name is None else f"This is <bdi>{escape(name)}</bdi>"
    rule = "A person is named only when nearer than the threshold."
    if found.threshold is None:
        rule = "This gallery's method has no calibrated threshold, so nobody is named."
    return f"""<h2>{verdict}</h2><p class="hint">{escape(note)}</p>
        <div class="why">
          <div><ul class="rows">{_distances(found)}</ul><p class="hint">{rule}</p></div>
          <div>{figure(_alignment(found), "Alignment")}
            <p class="hint">This turn's strips run down, and those of
            <bdi>{escape(matches[0].name)}</bdi> across.
            Dark is alike; the line is the best path.</p>
          </div>
        </div>"""


def _distances(found: Finding) -> str:
    """The nearest people, with the threshold in its place among them."""
    named, matches = found.identity
    rows = [(distance, name, "near" * (name == named)) for name, distance in matches]
    if found.threshold is not None and math.isfinite(found.threshold):
        rows.append((found.threshold, "threshold", "threshold"))
    longest = max(row[0] for row in rows) or 1
    return "".join(
        f'<li class="{kind}"><bdi>{escape(name)}</bdi><span class="scale">'
        f'<i style="width: {distance / longest:.1%}"></i></span><data>{distance:.3f}</data></li>'
        for distance, name, kind in sorted(rows)
    )


def _alignment(found: Finding) -> Pixels:
    costs = found.costs - found.costs.min()
    levels = np.rint(costs * 255 / (costs.max() or 1)).astype(np.uint8)
    cells = cv2.resize(levels, _MAP_SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
    picture = cv2.cvtColor(cv2.applyColorMap(cells, cv2.COLORMAP_VIRIDIS), cv2.COLOR_BGR2RGB)
    line = (found.path[:, ::-1] + 0.5) * np.divide(_MAP_SIZE, costs.shape[::-1])
    cv2.polylines(picture, [line.astype(np.int32)], False, _PATH_COLOUR, 3, cv2.LINE_AA)
    return np.asarray(picture)
