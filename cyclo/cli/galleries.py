"""The subcommands that work on a gallery."""

import logging
import sys
import unicodedata
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclo.cli import flags
from jaxtoon.console import describe
from jaxtoon.errors import InputError
from jaxtoon.studio.shell.launch import NoBrowser, Port, launch

if TYPE_CHECKING:
    from jaxtoon.studio.shell.site import Site

_CONTROLS = ("Cc", "Cs", "Zl", "Zp")
_REORDERING = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")


def enroll(
    gallery: flags.Gallery,
    name: flags.Name,
    clips: flags.Clips,
    /,
    config: flags.Config = None,
    detector: flags.Detector = None,
    features: flags.Features = None,
    model: flags.Model = None,
) -> None:
    """Add clips of a person to a gallery.

    Example: cyclo enroll people.db Ada turn.mp4

    Args:
        gallery: The gallery's file; made if it is missing.
        name: Who the clips show.
        clips: Videos, or folders of frames, of the head turning.
    """
    from cyclo.methods.method import Options
    from cyclo.workflows import recognition

    if not clips:
        raise InputError(f"no clips to enrol as {name!r}: give GALLERY NAME CLIP...")
    options = Options(config, detector, features, model=model)
    new = recognition.enroll(gallery, name, clips, options=options)
    again = f"; {len(clips) - new} already there" if new < len(clips) else ""
    _say(f"{name}: {_count(new)} enrolled{again}")


def identify(
    gallery: flags.Gallery,
    clips: flags.Clips,
    /,
    top: int = 5,
    threshold: float | None = None,
    config: flags.Config = None,
    detector: flags.Detector = None,
    features: flags.Features = None,
    norm: flags.Norm = None,
    band: flags.Band = None,
    model: flags.Model = None,
    json: flags.Json = False,
) -> None:
    """Say who is in each clip, or "unknown".

    Example: cyclo identify people.db visitor.mp4

    Args:
        gallery: A gallery that `cyclo enroll` made.
        clips: Videos, or folders of frames, of a head turning.
        top: How many of the nearest people to list.
        threshold: The distance from which nobody is named; lower is stricter.
    """
    from cyclo.methods.method import Options
    from cyclo.workflows import recognition

    if not clips:
        raise InputError(f"{gallery}: no clips to identify")
    options = Options(config, detector, features, norm, band, model)
    answers: list[dict[str, Any]] = []
    with recognition.identifier(gallery, top=top, threshold=threshold, options=options) as who:
        for clip in clips:
            try:
                name, matches = who(clip)
            except (InputError, OSError) as error:
                logging.getLogger(__name__).error("%s", describe(error))
                answers.append(
                    {"clip": str(clip), "name": None, "matches": [], "error": describe(error)}
                )
                continue
            answers.append(
                {"clip": str(clip), "name": name, "matches": [m._asdict() for m in matches]}
            )
            if not json:
                _say(f"{clip}: {'unknown' if name is None else name}")
                _say(*(f"  {match.distance:.3f}  {match.name}" for match in matches))
    if json:
        print(dumps(answers))
    if any("error" in answer for answer in answers):
        raise SystemExit(1)


def list_people(gallery: flags.Gallery, /, json: flags.Json = False) -> None:
    """List who is enrolled, and by which method.

    Example: cyclo list people.db

    Args:
        gallery: A gallery that `cyclo enroll` made.
    """
    from cyclo.io import store

    people, settings = store.people(gallery), store.read_settings(gallery)
    method = "method: " + ", ".join(f"{key} {value}" for key, value in settings.items())
    print(_printable(method), file=sys.stderr if json else sys.stdout)
    if json:
        print(dumps([{"name": name, "clips": clips} for name, clips in people.items()]))
        return
    for name, clips in people.items():
        _say(f"{name}: {_count(clips)}")


def remove(gallery: flags.Gallery, name: flags.Name, /) -> None:
    """Erase a person from a gallery.

    Example: cyclo remove people.db Ada

    Args:
        gallery: A gallery that `cyclo enroll` made.
        name: Who to erase.
    """
    from cyclo.io import store

    if not (erased := store.remove(gallery, name)):
        raise InputError(f"{gallery}: nobody is enrolled as {name!r}")
    _say(f"{name}: {_count(erased)} erased")


def studio(
    gallery: flags.Gallery = Path("people.db"),
    /,
    port: Port = 0,
    no_browser: NoBrowser = False,
    detector: flags.Detector = None,
    model: flags.Model = None,
) -> None:
    """Enrol and identify people in a local page, from clips or the webcam.

    Example: cyclo studio people.db

    Args:
        gallery: The gallery's file; made when the first person is enrolled.
    """

    def build(site: "Site") -> None:
        from cyclo.methods.method import Options
        from cyclo.studio.page import Page

        Page(site, gallery, Options(detector=detector, model=model))

    launch("cyclo studio", build, port, browser=not no_browser)


def _say(*lines: str) -> None:
    print(*map(_printable, lines), sep="\n")


def _printable(text: str) -> str:
    """Characters that would move the cursor or command the terminal are shown as escapes."""
    return "".join(
        ascii(c)[1:-1]
        if unicodedata.category(c) in _CONTROLS or unicodedata.bidirectional(c) in _REORDERING
        else c
        for c in text
    )


def _count(clips: int) -> str:
    return f"{clips} clip{'' if clips == 1 else 's'}"
