"""From another framework's weight file to a model file."""

from pathlib import Path

from jaxtoon.errors import InputError
from jaxtoon.io.porting import Layout, port_weights
from jaxtoon.io.weights import save_model


def port_file(source: Path, output: Path) -> Layout:
    """Write the model, and say what kind of file it came from."""
    if output.exists() and output.samefile(source):
        raise InputError(f"{output}: is the input, which is never overwritten")
    model, layout = port_weights(source)
    save_model(model, output)
    return layout
