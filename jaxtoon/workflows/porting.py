"""From another framework's weight file to a model file, and from a model file to ONNX."""

from functools import partial
from pathlib import Path

from jaxtoon.faces.crops import CROP_SIZE
from jaxtoon.io.onnx_files import ONNX, write_onnx
from jaxtoon.io.weights import load, save
from jaxtoon.media.outputs import MODEL, check_typed
from jaxtoon.model.predict import predict_field
from jaxtoon.training.porting import Family, port_weights


def port_file(source: Path, output: Path) -> Family:
    """Write the model, and say what kind of file it came from."""
    check_typed(output, MODEL, [source])
    model, family = port_weights(source)
    save(model, output)
    return family


def export_file(model: Path | None, output: Path) -> None:
    """Write `predict_field` of a model, or of the shipped one, as ONNX."""
    check_typed(output, ONNX, [model] if model else [])
    predict = partial(predict_field, load(model))
    write_onnx(output, predict, (CROP_SIZE, CROP_SIZE, 3), ["faces", "fields"])
