"""Layer 5: the `jaxtoon` command. Each subcommand parses, calls one workflow and prints."""

import importlib.util
from collections.abc import Sequence

from jaxtoon import console

DESCRIPTION = "Caricatures of photos and video. Example: jaxtoon warp photo.jpg -o toon.jpg"


def main(args: Sequence[str] | None = None) -> None:
    commands = {}
    for home, names in {"pictures": "demo warp apply", "research": "fit attention port evaluate", "learning": "train ablate"}.items():
        if importlib.util.find_spec(f"jaxtoon.cli.{home}"):
            module = importlib.import_module(f"jaxtoon.cli.{home}")
            commands |= {name: getattr(module, name) for name in names.split() if hasattr(module, name)}
    console.run("jaxtoon", DESCRIPTION, commands, args)
