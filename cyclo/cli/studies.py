"""The subcommands that make pictures and reports."""

import sys
from dataclasses import dataclass
from json import dumps
from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from cyclo.cli import flags


def demo(out: flags.Out = Path("cyclo-demo")) -> None:
    """Enrol four rendered heads and identify one of them.

    Example: cyclo demo -o demo
    """
    from cyclo.workflows.demo import SECRET, run_demo

    name, matches = run_demo(out)
    print(f"The probe is {SECRET}, turning the other way with a pause. Identified as: {name}")
    print(*(f"  {match.distance:.3f}  {match.name}" for match in matches), sep="\n")
    print(f"The clips, their cyclographs and alignment.png are in {out}")


def make(
    clip: flags.Clip,
    /,
    out: flags.Out,
    slices: Path | None = None,
    config: flags.Config = None,
    detector: flags.Detector = None,
) -> None:
    """Unroll a turning head into one picture.

    Example: cyclo make turn.mp4 -o unrolled.png

    Args:
        clip: A video, or a folder of frames.
        slices: A folder for the x-t and y-t slices of the paper's volume.
    """
    from cyclo.methods.method import Options
    from cyclo.workflows.pictures import make_cyclograph

    make_cyclograph(clip, out, slices=slices, options=Options(config, detector))
    print(f"wrote {out}", file=sys.stderr)


def align(
    first: flags.Clip,
    second: flags.Clip,
    /,
    out: flags.Out,
    config: flags.Config = None,
    detector: flags.Detector = None,
    features: flags.Features = None,
    norm: flags.Norm = None,
    band: flags.Band = None,
) -> None:
    """Draw two clips aligned; print their distance.

    Example: cyclo align a.mp4 b.mp4 -o ab.png

    Args:
        first: A video, or a folder of frames.
        second: Another.
    """
    from cyclo.methods.method import Options
    from cyclo.workflows.pictures import draw_alignment

    options = Options(config, detector, features, norm, band)
    print(f"{draw_alignment(first, second, out, options=options):.3f}")


@dataclass(frozen=True)
class Study:
    """What to compare.

    Args:
        enrolled: A pattern for the clips that form the gallery; else each person's first does.
        probes: A pattern for the clips that are identified against that gallery.
    """

    out: Annotated[
        Path | None, arg(aliases=["-o", "--output"], help="The page; else cyclo-report.html.")
    ] = None
    enrolled: str | None = None
    probes: str = "*"
    config: flags.Config = None
    detector: flags.Detector = None
    features: flags.Features = None
    norm: flags.Norm = None
    band: flags.Band = None
    model: flags.Model = None
    json: flags.Json = False


def evaluate(data: flags.Folder, /, study: Annotated[Study, arg(name="")]) -> None:
    """Compare the methods and write a page.

    Example: cyclo evaluate people -o report.html

    Args:
        data: A folder laid out as PERSON/CLIP.
    """
    evaluate_data(data, study)


def evaluate_data(data: flags.Folder, study: Annotated[Study, arg(name="")]) -> None:
    """Compare the recognition methods.

    Example: python evaluate.py cyclo --data people

    Args:
        data: A folder laid out as PERSON/CLIP.
    """
    from cyclo.evaluation.report import table_of
    from cyclo.methods.method import Options
    from cyclo.workflows.evaluation import report_on

    options = Options(*(getattr(study, name) for name in Options._fields))
    page, summary = report_on(
        data, study.out, enrolled=study.enrolled, probes=study.probes, options=options
    )
    print(f"wrote {page}", file=sys.stderr)
    print(dumps(summary) if study.json else _columns(table_of(summary)))


def train(
    people: Annotated[list[Path], arg(metavar="DIR...", help_behavior_hint="")],
    /,
    portraits: Annotated[list[Path], arg(metavar="DIR|ZIP...")],
    out: flags.Out,
    rooms: Annotated[tuple[Path, ...], arg(metavar="DIR...")] = (),
    steps: int = 5000,
) -> None:
    """Make a head model. A run that is stopped goes on when the command is given again.

    Example: cyclo train london/* --portraits photos -o heads.safetensors

    Args:
        people: A folder for each person, of clips that go evenly from one profile to the other.
        portraits: Folders or zip files of photos, each of one face.
        rooms: More people, filmed in another room. They teach tracking, and what to disregard.
        steps: Of training.
    """
    from cyclo.workflows.training import train_heads

    train_heads(people, portraits, out, rooms=rooms, steps=steps)
    print(f"wrote {out}", file=sys.stderr)


def _columns(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
