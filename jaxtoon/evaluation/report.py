"""An evaluation of caricatures as a table of text, and as one HTML page."""

from pathlib import Path

import numpy as np

from jaxtoon.console import progress
from jaxtoon.errors import InputError
from jaxtoon.evaluation.held_out import Evaluation
from jaxtoon.evaluation.scores import MEASURES, face_agreements
from jaxtoon.media import page
from jaxtoon.media.outputs import PAGE, check_typed, free_name
from jaxtoon.pictures.plots import quiver, warped

_HEADER = ("Measure", "Model", "Mean field", "Zero field", "Artist")
_MEANING = (
    "Agreement is the cosine between the predicted and the artist's field, on the face. "
    "Specificity is agreement less the cosine with other faces' artist fields: one warp for "
    "everybody scores 0. Magnitude is the offsets' mean length over the artist's. A low loss "
    "proves little, since doing nothing scores nearly as well."
)
_PERSONALITY = {
    "people": ("People", "d"),
    "sameness": ("Sameness", "z.3f"),
    "response": ("Response", "z.3f"),
    "least_response": ("Response of the weakest trait", "z.3f"),
    "steadiness": ("Steadiness", "z.3f"),
    "closed_mouths": ("Closed mouths", "+z.3f"),
    "most_thickened_lips": ("Lips of the most thickened group", "+z.3f"),
}
_PERSONALITY_MEANING = (
    "Sameness is the cosine between different people's fields. Response is the correlation between "
    "a trait and its change: a caricature makes a long chin longer. Steadiness is the correlation "
    "between the changes to a person's neutral and smiling photos. Closed mouths is the change in "
    "the width of neutral mouths. A group gap is the range of the groups' mean changes."
)
_STABILITY = (
    "The cosine between the field of the changed photo and that of the original. Where the face "
    'moves, "in the crop" leaves the original field in place and "on the face" moves it along.'
)


def as_text(evaluation: Evaluation) -> str:
    rows = [_HEADER, *_score_rows(evaluation)]
    lines = [name.ljust(35) + "".join(cell.rjust(11) for cell in cells) for name, *cells in rows]
    own = [name.ljust(35) + value.rjust(11) for name, value in _personality_rows(evaluation)]
    change, cosines = min(evaluation.stability.items(), key=lambda item: item[1].mean())
    weakest = f"Least stable: {change}, with a mean cosine of {cosines.mean():.3f}."
    return "\n".join([evaluation.method, "", *lines, "", *own, "", weakest])


def page_path(output: Path | None) -> Path:
    """A name that ends in .html is the page's own; any other is a folder for it."""
    if output and output.suffix.lower() in (".html", ".htm"):
        path = output
    elif output and output.is_file():
        raise InputError(f"{output}: is neither an .html page nor a folder")
    else:
        path = free_name((output or Path()) / "evaluation.html")
    check_typed(path, PAGE)
    return path


def write_report(path: Path, evaluation: Evaluation) -> None:
    steady = [(k, f"{v.mean():.3f}", f"{v.min():.3f}") for k, v in evaluation.stability.items()]
    half = (len(steady) + 1) // 2
    tables = [
        page.table(("Change", "Mean", "Least"), part) for part in (steady[:half], steady[half:])
    ]
    parts = [
        *([page.warning(f"{evaluation.warning}.")] if evaluation.warning else []),
        page.paragraph(evaluation.method),
        page.table(_HEADER, _score_rows(evaluation)),
        page.paragraph(_MEANING),
        page.heading("Is it this person's own?"),
        page.table(("Measure", "Model"), _personality_rows(evaluation)),
        page.paragraph(_PERSONALITY_MEANING),
        page.heading("Stability"),
        page.paragraph(_STABILITY),
        page.row(tables),
        page.heading("Faces, from the best agreement to the worst"),
    ]
    agreements = face_agreements(evaluation.fields, evaluation.pairs.fields)
    for index in progress(np.argsort(-agreements), "Drawing", len(agreements)):
        parts.append(_face_row(evaluation, index, agreements[index]))
    page.write_page(path, "Caricature evaluation", parts)


def _score_rows(evaluation: Evaluation) -> list[list[str]]:
    columns = evaluation.scores.values()
    return [
        [title, *("-" if s[key] is None else format(s[key], style) for s in columns)]
        for key, (title, style) in MEASURES.items()
    ]


def _personality_rows(evaluation: Evaluation) -> list[tuple[str, str]]:
    found = evaluation.personality
    rows = [
        (name, format(found[k], style)) for k, (name, style) in _PERSONALITY.items() if k in found
    ]
    gaps = found.get("group_gaps", {})
    return rows + [(f"Group gap, {trait}", f"{gap:.3f}") for trait, gap in gaps.items()]


def _face_row(evaluation: Evaluation, index: int, agreement: float) -> page.Html:
    pairs, field = evaluation.pairs, evaluation.fields[index]
    panels = [
        (pairs.photos[index], f"Photo {pairs.names[index]}"),
        (warped(pairs.photos[index], field), f"Model, agreement {agreement:z.2f}"),
        (pairs.caricatures[index], "Artist"),
        (quiver(field), "Model's field"),
        (quiver(pairs.fields[index]), "Artist's field"),
    ]
    return page.strip(page.picture(*panel) for panel in panels)
