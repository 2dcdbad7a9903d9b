"""The commands for the paper's experiments: fields, weights, evaluation and figures."""

import sys
from dataclasses import dataclass
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from tyro.conf import Positional, arg

from jaxtoon.errors import InputError

if TYPE_CHECKING:
    from jaxtoon.pictures.settings import Settings

Part = Literal["all", "forehead", "eyes", "nose", "mouth", "chin"]


@dataclass(frozen=True)
class Figure:
    photo: Annotated[Positional[Path], arg(metavar="PHOTO")]
    """A photo; its largest face is used."""
    output: Annotated[Path, arg(aliases=["-o"], metavar="PICTURE")]
    """The figure to write."""
    model: Annotated[Path | None, arg(metavar="PATH")] = None
    """A trained or ported model, in place of the shipped one."""
    aligned: bool = False
    """The photo already is the network's crop: find no faces."""
    detector: Annotated[str, arg(metavar="NAME|FILE")] = "auto"
    """auto, yunet, viola-jones, or a YuNet file."""


def fit(
    photo: Annotated[Path, arg(metavar="PHOTO")],
    caricature: Annotated[Path, arg(metavar="CARICATURE")],
    /,
    output: Annotated[Path, arg(aliases=["-o"], metavar="FIELD.npy")],
    size: int = 32,
    aligned: bool = False,
    detector: Annotated[str, arg(metavar="NAME|FILE")] = "auto",
    json: bool = False,
) -> None:
    """Recover the field that warps a photo's face into an artist's caricature of it.

    Example: jaxtoon fit photo.jpg caricature.jpg -o field.npy

    Args:
        photo: A photo, or a folder of them.
        caricature: The photo, reshaped; or a folder of them under the photos' names.
        output: The field to write, or a folder for the fields of two folders.
        size: The number of points along each side of the field.
        aligned: The pictures already are crops: fit them whole.
        detector: auto, yunet, viola-jones, or a YuNet file.
        json: Print each pair's files and image L1 as JSON.
    """
    from jaxtoon.workflows.fitting import fit_files

    fits = fit_files(photo, caricature, output, size=size, detector=None if aligned else detector)
    records = []
    for done in fits:
        records.append(done._asdict())
        distances = f"image L1 {done.l1_before:.2f} before, {done.l1_after:.2f} after"
        print(f"wrote {done.output} ({distances})", file=sys.stderr)
    if json:
        print(dumps(records, default=str))


def port(
    file: Annotated[Path, arg(metavar="FILE")],
    /,
    output: Annotated[Path, arg(aliases=["-o"], metavar="MODEL")],
) -> None:
    """Turn AutoToon, VGGFace2 SENet-50 or ImageNet ResNet-50 weights into a model.

    Example: jaxtoon port autotoon_model.pth -o autotoon.safetensors

    Args:
        file: A .pth, .pkl or .safetensors file. No code in it is ever run.
        output: The model to write.
    """
    from jaxtoon.workflows.porting import port_file

    family = port_file(file, output)
    advice = "" if family.head else "; it warps nothing until `jaxtoon train --init` trains it"
    print(f"wrote {output} ({family.title} weights{advice})", file=sys.stderr)


def export(
    output: Annotated[Path, arg(aliases=["-o"], metavar="MODEL.onnx")],
    model: Annotated[Path | None, arg(metavar="PATH")] = None,
) -> None:
    """Write a model as ONNX, from aligned crops to fields. It needs jaxtoon[export].

    Example: jaxtoon export -o jaxtoon.onnx

    Args:
        output: The file to write.
        model: A trained or ported model, in place of the shipped one.
    """
    from jaxtoon.workflows.porting import export_file

    export_file(model, output)
    print(f"wrote {output} (faces: n x 256 x 256 x 3, RGB in [0, 1], to fields)", file=sys.stderr)


def evaluate(
    data: Annotated[Path, arg(metavar="DIR")],
    output: Annotated[Path | None, arg(aliases=["-o", "--out"], metavar="PAGE")] = None,
    model: Annotated[Path | None, arg(metavar="PATH")] = None,
    trained_on: Annotated[Path | None, arg(metavar="DIR")] = None,
    people: Annotated[tuple[Path, ...], arg(metavar="DIR...", help_behavior_hint="")] = (),
    groups: Annotated[Path | None, arg(metavar="TABLE.csv")] = None,
    labels: Annotated[Path | None, arg(metavar="FILE")] = None,
    folds: Annotated[int | None, arg(metavar="N")] = None,
    config: Annotated[Literal["default", "paper"] | None, arg(metavar="default|paper")] = None,
    init: Annotated[str | None, arg(metavar="NAME|FILE")] = None,
    steps: Annotated[int | None, arg(metavar="N")] = None,
    json: bool = False,
) -> None:
    """Score caricatures against an artist's, beside the mean field and the zero field.

    Example: jaxtoon evaluate --data pairs --folds 5 -o report.html

    Args:
        data: A folder with photos/ and caricatures/.
        output: The HTML page to write, or a folder for it; without it, evaluation.html.
        model: The model to score, in place of the shipped one.
        trained_on: The model's training pairs, to take the mean field from.
        people: Portraits for sameness and response; PERSON/{neutral,smiling} add steadiness.
        groups: A table with the columns file and group, beside its photos, for group gaps.
        labels: Meshes of those photos from scripts/label_faces.py, in place of our own mesh.
        folds: Cross-validate: train this many models, in place of scoring a given one.
        config: With --folds, the recipe to train by.
        init: With --folds, the weights to start from, as for `jaxtoon train`.
        steps: With --folds, the length of each training run.
        json: Print the figures as JSON.
    """
    if folds is None and (config or init or steps is not None):
        raise InputError("--config, --init and --steps are for cross-validation: add --folds 5")
    if folds is not None and (model or trained_on or people or groups):
        raise InputError(
            "--folds trains its own models: leave out --model, --trained-on, --people and --groups"
        )
    from jaxtoon.evaluation import held_out, report
    from jaxtoon.workflows import evaluating

    page = report.page_path(output)
    if folds is None:
        result = evaluating.evaluate(
            data, model=model, trained_on=trained_on, people=people, groups=groups, labels=labels
        )
    else:
        result = evaluating.evaluate_recipe(data, folds, config or "default", init, steps)
    report.write_report(page, result)
    print(dumps(held_out.as_record(result)) if json else report.as_text(result))
    print(f"wrote {page}", file=sys.stderr)


def attention(
    figure: Annotated[Figure, arg(name="")],
    part: Part = "all",
    box: Annotated[tuple[float, float, float, float] | None, arg(metavar="L T R B")] = None,
    samples: int = 32,
) -> None:
    """Show where the network looks, by guided backpropagation with SmoothGrad.

    Example: jaxtoon attention photo.jpg -o attention.png --part mouth

    Args:
        part: The part of the field to explain.
        box: Any other part: its left, top, right and bottom in the crop, from 0 to 1.
        samples: How many noisy copies of the face to average over.
    """
    from jaxtoon.workflows.figures import PARTS, write_attention

    region = box or PARTS[part]
    write_attention(_settings(figure), figure.photo, figure.output, box=region, samples=samples)
    print(f"wrote {figure.output}", file=sys.stderr)


def sweep(
    figure: Annotated[Figure, arg(name="")],
    strengths: tuple[float, ...] = (-1, 0, 0.5, 1, 2, 3),
) -> None:
    """Show one face at several strengths, side by side.

    Example: jaxtoon sweep photo.jpg -o sweep.png --strengths 0 1 2

    Args:
        strengths: One panel for each.
    """
    from jaxtoon.workflows.figures import write_sweep

    write_sweep(_settings(figure), figure.photo, figure.output, strengths)
    print(f"wrote {figure.output}", file=sys.stderr)


def _settings(figure: Figure) -> "Settings":
    from jaxtoon.pictures.settings import make_settings

    return make_settings(
        model=figure.model, faces="largest", detector=figure.detector, aligned=figure.aligned
    )
