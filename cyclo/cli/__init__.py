"""Layer 6: the `cyclo` command. Each subcommand parses, calls one workflow and prints."""

from collections.abc import Callable, Sequence

from cyclo.cli.galleries import enroll, identify, list_people, remove, studio
from cyclo.cli.studies import align, demo, evaluate, evaluate_data, make, train
from jaxtoon import console

__all__ = ["evaluate_data", "main"]

DESCRIPTION = (
    "Recognise people from a turn of the head. Example: cyclo enroll people.db Ada turn.mp4"
)
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo,
    "studio": studio,
    "make": make,
    "align": align,
    "enroll": enroll,
    "identify": identify,
    "list": list_people,
    "remove": remove,
    "evaluate": evaluate,
    "train": train,
}


def main(args: Sequence[str] | None = None) -> None:
    console.run("cyclo", DESCRIPTION, COMMANDS, args)
