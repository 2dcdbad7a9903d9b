"""The flags that several subcommands share."""

from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import arg

Config = Annotated[
    Literal["default", "paper", "normalised", "paced", "view"] | None,
    arg(help="The method. paper, normalised and view are the paper's. A gallery keeps its own."),
]
Detector = Annotated[
    str | None,
    arg(metavar="NAME|FILE", help="auto, yunet, viola-jones, a YuNet file, or none for objects."),
]
Features = Annotated[
    Literal["network", "gradients", "colour", "wavelet"] | None,
    arg(help="What describes a strip: the network by default, colour in the paper."),
]
Norm = Annotated[
    float | None, arg(help="The norm between two strips: 2 for learnt features, else 1.")
]
Model = Annotated[Path | None, arg(help="A head model from `cyclo train`, for the shipped one.")]
Band = Annotated[int | None, arg(help="Strips that the paper's path may stray from even pace.")]
Json = Annotated[bool, arg(help="Print the result as JSON.")]
Out = Annotated[Path, arg(aliases=["-o", "--output"], help="Where to write.")]
Gallery = Annotated[Path, arg(metavar="GALLERY")]
Name = Annotated[str, arg(metavar="NAME")]
Clip = Annotated[Path, arg(metavar="CLIP")]
Clips = Annotated[list[Path], arg(metavar="CLIP...", help_behavior_hint="")]
Folder = Annotated[Path, arg(metavar="DIR")]
