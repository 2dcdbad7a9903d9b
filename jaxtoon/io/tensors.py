"""Reading other frameworks' weight files as named arrays, without running code from them."""

import pickle
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy

from jaxtoon.errors import InputError

Container = Literal["safetensors", "torch", "pickle"]

_TORCH_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")  # opens a legacy torch.save


def container_of(path: Path) -> Container:
    """What kind of file this is, by its first bytes."""
    with path.open("rb") as file:
        start = file.read(32)
    if start[4:9] == b"\0\0\0\0{":
        return "safetensors"
    return "torch" if start.startswith(b"PK\3\4") or _TORCH_MAGIC in start else "pickle"


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    """The file's tensors by name. A pickle that asks for anything but arrays is refused."""
    readers = {"safetensors": safetensors.numpy.load_file, "torch": _torch, "pickle": _pickle}
    read: Any = readers[container_of(path)]
    try:
        return {name.removeprefix("module."): value for name, value in read(path).items()}
    except InputError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{path}: not a readable weight file ({cause})") from error


def _torch(path: Path) -> dict[str, np.ndarray]:
    try:
        import torch
    except ImportError:
        raise InputError(f"{path}: reading it needs PyTorch: install jaxtoon[torch]") from None
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(f"{path}: refused: it is damaged, or asks for more than arrays") from error
    state = saved.get("model_state_dict", saved)
    _check_all(path, state, torch.Tensor)
    return {name: value.detach().float().numpy() for name, value in state.items()}


def _pickle(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        state = _ArrayUnpickler(file, encoding="latin1").load()
    _check_all(path, state, _Call)
    return {name: _array(call) for name, call in state.items()}


def _check_all(path: Path, state: dict[str, Any], kind: type) -> None:
    for name, value in state.items():
        if not isinstance(value, kind):
            raise InputError(f"{path}: {name} is not a tensor")


class _Call:
    """Records a call that a pickle makes to NumPy, whose own loader trusts what it is given."""

    state: Any = None

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        numpy_names = ("_reconstruct", "_frombuffer", "ndarray", "dtype")
        if module.partition(".")[0] == "numpy" and name in numpy_names:
            return type(name, (_Call,), {})
        if (module, name) == ("collections", "OrderedDict"):
            return type(name, (dict,), {})
        if (module, name) == ("_codecs", "encode"):  # how Python 3 writes bytes for Python 2
            return lambda text, _: text
        raise pickle.UnpicklingError(f"refused: it asks for {module}.{name}, which is no array")


def _array(call: _Call) -> np.ndarray:
    if call.state is None:
        content, dtype, shape, order = call.args
    else:
        _, shape, dtype, fortran, content = call.state
        order = "F" if fortran else "C"
    raw = content.encode("latin1") if isinstance(content, str) else content
    return np.frombuffer(raw, dtype.state[1] + dtype.args[0]).reshape(shape, order=order)
