"""The commands that make caricatures: `demo`, `warp`, `apply` and `studio`."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from tyro.conf import Positional, arg

from jaxtoon.console import printable
from jaxtoon.errors import InputError
from jaxtoon.studio.shell.launch import NoBrowser, Port, launch

if TYPE_CHECKING:
    from jaxtoon.studio.shell.site import Site
    from jaxtoon.workflows.folders import Found, Outcome


@dataclass(frozen=True)
class Options:
    inputs: Annotated[Positional[list[Path]], arg(metavar="INPUT...", help_behavior_hint="")]
    """Photos, videos, or folders of them; - is a video stream, here and as OUT."""
    output: Annotated[Path, arg(aliases=["-o"], metavar="OUT")]
    """A file for one input, else a folder. Name it .gif, .mp4 or .webm to animate a photo, or .npy
    for its field."""
    strength: float = 1.0
    """0 changes nothing and 2 is bold; below 0 gives an anti-caricature."""
    faces: Annotated[Literal["all", "largest"] | int, arg(metavar="all|largest|N")] = "all"
    """Which faces to exaggerate; N is the N largest."""
    pick: Annotated[tuple[int, ...], arg(metavar="N...", help_behavior_hint="")] = ()
    """Only these faces, counted from the left, from 1."""
    resize: Annotated[tuple[str, ...], arg(metavar="PART=FACTOR...", help_behavior_hint="")] = ()
    """Scale eyes, nose, mouth, chin, forehead or head, by 0.5 to 2: nose=1.3 eyes=0.9."""
    spare: Annotated[tuple[str, ...], arg(metavar="PART...", help_behavior_hint="")] = ()
    """Leave these parts as they are in the photo."""
    crop: bool = False
    """Write the face alone. Further faces go to OUT-face2 and so on."""
    size: Annotated[str | None, arg(metavar="SIDE|WxH")] = None
    """The output's longer side in pixels; or its width and height, with bars where needed."""
    aligned: bool = False
    """The input already is the network's crop: find no faces."""
    style: Annotated[str | None, arg(metavar="NAME|FILE")] = None
    """cartoon, sketch, or an image-to-image network in an ONNX file."""
    plots: bool = False
    """For photos, also write the paper's figures: OUT_quiver.jpg, OUT_xflow.jpg and others."""
    detector: Annotated[str, arg(metavar="NAME|FILE")] = "auto"
    """auto, yunet, viola-jones, or a YuNet file."""
    smallest: Annotated[float | None, arg(metavar="PIXELS")] = None
    """Search for faces down to this size, and no further."""
    json: bool = False
    """Print each input's output and faces as JSON."""


def demo(
    output: Annotated[Path, arg(aliases=["-o"], metavar="DIR")] = Path("jaxtoon-demo"),
) -> None:
    """Draw a real portrait beside its caricature.

    Example: jaxtoon demo -o first-try

    Args:
        output: The folder to write to.
    """
    from jaxtoon.workflows.demo import write_demo

    for path in write_demo(output):
        print(f"wrote {path}", file=sys.stderr)


def warp(
    options: Annotated[Options, arg(name="")],
    model: Annotated[Path | None, arg(metavar="PATH")] = None,
) -> None:
    """Exaggerate the faces in photos and videos.

    Example: jaxtoon warp photo.jpg -o toon.jpg --strength 2 --style cartoon

    Args:
        model: A trained or ported model, in place of the shipped one.
    """
    _run(options, model=model)


def apply(field: Path, /, options: Annotated[Options, arg(name="")]) -> None:
    """Put one warping field on every face in photos and videos.

    Example: jaxtoon apply field.npy photo.jpg -o toon.jpg

    Args:
        field: A .npy file from `jaxtoon fit`, or one of the AutoToon dataset's.
    """
    from jaxtoon.io.fields import read_field

    _run(options, field=read_field(field))


def studio(
    port: Port = 0,
    no_browser: NoBrowser = False,
    model: Annotated[Path | None, arg(metavar="PATH")] = None,
    detector: Annotated[str, arg(metavar="NAME|FILE")] = "auto",
) -> None:
    """Tune caricatures of photos, clips and the webcam in a local page.

    Example: jaxtoon studio

    Args:
        model: A trained or ported model, in place of the shipped one.
        detector: auto, yunet, viola-jones, or a YuNet file.
    """

    def build(site: "Site") -> None:
        from jaxtoon.studio.page import Page

        Page(site, model, detector)

    launch("jaxtoon studio", build, port, browser=not no_browser)


def _run(options: Options, **source: Any) -> None:
    if options.json and str(options.output) == "-":
        raise InputError("--json: cannot share standard output with a video stream")
    from jaxtoon.media.sizes import parse_size
    from jaxtoon.pictures.settings import make_settings
    from jaxtoon.workflows.folders import warp_files

    names = (
        "strength",
        "faces",
        "detector",
        "smallest",
        "style",
        "crop",
        "aligned",
        "spare",
        "pick",
    )
    settings = make_settings(
        **source,
        resize=_factors(options.resize),
        **{name: getattr(options, name) for name in names},
    )
    outcomes, size = [], parse_size(options.size)
    for outcome in warp_files(
        settings, options.inputs, options.output, plots=options.plots, size=size
    ):
        outcomes.append(outcome)
        print(printable(_as_line(outcome)), file=sys.stderr)
    if options.json:
        print(json.dumps([_as_record(outcome) for outcome in outcomes]))
    if any(outcome.error for outcome in outcomes):
        raise SystemExit(1)


def _factors(words: tuple[str, ...]) -> dict[str, float]:
    try:
        return {part: float(factor) for part, factor in (word.split("=") for word in words)}
    except ValueError:
        raise InputError(
            f"--resize: takes PART=FACTOR, as in nose=1.3, not {' '.join(words)}"
        ) from None


def _as_line(outcome: "Outcome") -> str:
    if outcome.error:
        return f"jaxtoon: {outcome.error}"
    count = len(outcome.faces)
    paths = [found.output for found in outcome.faces if found.output] or [outcome.job.output]
    noun = "face track" if outcome.job.is_video else "face"
    return f"wrote {', '.join(map(str, paths))} ({count} {noun}{'s' * (count != 1)})"


def _as_record(outcome: "Outcome") -> dict[str, object]:
    job, faces, error = outcome
    if error:
        return {"input": str(job.source), "output": None, "faces": [], "error": error}
    return {"input": str(job.source), "output": str(job.output), "faces": [*map(_as_face, faces)]}


def _as_face(found: "Found") -> dict[str, object]:
    record: dict[str, object] = {"box": [round(value) for value in found.face.box]}
    if found.time is not None:
        record["time"] = round(found.time, 3)
    if found.output is not None:
        record["output"] = str(found.output)
    return record
