"""Layer 5: the `jaxtoon` command. Each subcommand parses, calls one workflow and prints."""

from collections.abc import Callable, Sequence

from jaxtoon import console
from jaxtoon.cli.learning import ablate, train
from jaxtoon.cli.pictures import apply, demo, studio, warp
from jaxtoon.cli.research import attention, evaluate, export, fit, port, sweep

DESCRIPTION = "Caricatures of photos and video. Example: jaxtoon warp photo.jpg -o toon.jpg"
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo,
    "warp": warp,
    "studio": studio,
    "fit": fit,
    "apply": apply,
    "train": train,
    "evaluate": evaluate,
    "ablate": ablate,
    "sweep": sweep,
    "attention": attention,
    "port": port,
    "export": export,
}


def main(args: Sequence[str] | None = None) -> None:
    console.run("jaxtoon", DESCRIPTION, COMMANDS, args)
