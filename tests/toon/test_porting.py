"""Each family of weight files, written from the seeded weights and held to a plain network."""

import dataclasses
import os
import pickle
import re
import struct
import sys

import jax
import numpy as np
import pytest
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from jaxtoon import InputError, load
from jaxtoon.cli import main
from jaxtoon.io.tensors import read_tensors
from jaxtoon.model.heads import network_of
from jaxtoon.training.porting import port_weights

FACE = np.random.default_rng(0).random((32, 32, 3), np.float32)
VGGFACE2_INPUT = 255 * FACE - (131.0912, 103.8827, 91.4953)
IMAGENET_INPUT = (FACE - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)


def plain_trunk(tensors, x, *, imagenet):
    """SENet-50 or ResNet-50 to the second stage, in NumPy, on tensors with PyTorch's names."""

    def windows(x, size, stride, padding, fill=0):
        x = np.pad(x, [padding, padding, (0, 0)], constant_values=fill)
        return sliding_window_view(x, (size, size), axis=(0, 1))[::stride, ::stride]

    def conv(x, name, stride=1):
        kernel = tensors[f"{name}.weight"]
        size = kernel.shape[-1]
        y = np.tensordot(windows(x, size, stride, (size // 2,) * 2), kernel, [(2, 3, 4), (1, 2, 3)])
        return y + tensors.get(f"{name}.bias", 0)

    def norm(x, name):
        x = (x - tensors[f"{name}.running_mean"]) / np.sqrt(tensors[f"{name}.running_var"] + 1e-5)
        return x * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    x = norm(conv(x, "conv1", 2), "bn1").clip(0)
    x = windows(x, 3, 2, (int(imagenet), 1), -np.inf).max(axis=(3, 4))
    for at in ["1.0", "1.1", "1.2", "2.0", "2.1", "2.2", "2.3"]:
        at, stride = f"layer{at}", 2 if at == "2.0" else 1
        y = norm(conv(x, f"{at}.conv1", 1 if imagenet else stride), f"{at}.bn1").clip(0)
        y = norm(conv(y, f"{at}.conv2", stride if imagenet else 1), f"{at}.bn2").clip(0)
        y = norm(conv(y, f"{at}.conv3"), f"{at}.bn3")
        if not imagenet:
            squeezed = conv(y.mean(axis=(0, 1), keepdims=True), f"{at}.conv4").clip(0)
            y = y * expit(conv(squeezed, f"{at}.conv5"))
        if at.endswith(".0"):
            x = norm(conv(x, f"{at}.downsample.0", stride), f"{at}.downsample.1")
        x = (x + y).clip(0)
    return x


def assert_trunk(model, wanted):
    network = network_of(dataclasses.replace(model.architecture, input_size=len(FACE)))
    named = jax.jit(network.apply)(model.variables, FACE[None])
    np.testing.assert_allclose(named["layer2"][0], wanted, atol=1e-4 * wanted.max())
    assert not np.any(named["field"])


def renamed(tensors, *rules):
    for pattern, replacement in rules:
        tensors = {re.sub(pattern, replacement, name): value for name, value in tensors.items()}
    return tensors


class Python2Pickler(pickle._Pickler):
    """Writes text and bytes as Python 2's `str`, and NumPy under its name of those days."""

    def save(self, value, save_persistent_id=True):
        if isinstance(value, str | bytes):
            raw = value.encode() if isinstance(value, str) else value
            self.write(pickle.BINSTRING + struct.pack("<i", len(raw)) + raw)
        elif getattr(value, "__name__", None) == "_reconstruct":
            self.write(b"cnumpy.core.multiarray\n_reconstruct\n")
        else:
            super().save(value, save_persistent_id)


@pytest.fixture(scope="module")
def backbone(seeded):
    """A classifier's tensors: no field head, and some that lie past the cut."""
    past = dict.fromkeys(("layer3.0.conv1.weight", "layer4.2.bn3.bias", "fc.bias"), np.ones(3))
    return {name: t for name, t in seeded.items() if not name.startswith("conv2.")} | past


@pytest.fixture
def port(tmp_path):
    def through_safetensors(tensors):
        safetensors.numpy.save_file(tensors, tmp_path / "weights.safetensors")
        return port_weights(tmp_path / "weights.safetensors").model

    return through_safetensors


def random_resnet():
    """Tensors with torchvision's names and shapes, to the second stage."""
    random, tensors = np.random.default_rng(0), {}

    def add(conv, norm, wide, narrow, size):
        kernel = random.standard_normal((wide, narrow, size, size), np.float32)
        tensors[f"{conv}.weight"] = kernel / np.float32(size * narrow**0.5)
        for part in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"{norm}.{part}"] = random.uniform(0.5, 1, wide).astype(np.float32)

    add("conv1", "bn1", entering := 64, 3, 7)
    for stage, blocks, width in ((1, 3, 64), (2, 4, 128)):
        add(*(f"layer{stage}.0.downsample.{n}" for n in (0, 1)), 4 * width, entering, 1)
        for at in (f"layer{stage}.{block}" for block in range(blocks)):
            add(f"{at}.conv1", f"{at}.bn1", width, entering, 1)
            add(f"{at}.conv2", f"{at}.bn2", width, width, 3)
            add(f"{at}.conv3", f"{at}.bn3", entering := 4 * width, width, 1)
    return tensors


def test_the_command_ports_a_resnet(tmp_path):
    safetensors.numpy.save_file(tensors := random_resnet(), tmp_path / "resnet.safetensors")
    main(["port", str(tmp_path / "resnet.safetensors"), "-o", str(tmp_path / "model.safetensors")])
    wanted = plain_trunk(tensors, IMAGENET_INPUT, imagenet=True)
    assert_trunk(load(tmp_path / "model.safetensors"), wanted)


def test_the_vggface2_pickle_takes_bgr_less_its_mean(backbone, tmp_path, capsys):
    with (tmp_path / "senet50_ft_weight.pkl").open("wb") as file:
        Python2Pickler(file, protocol=2).dump(backbone)
    main(["port", file.name, "-o", str(tmp_path / "model.safetensors")])
    assert "VGGFace2 weights; it warps nothing until" in capsys.readouterr().err
    wanted = plain_trunk(backbone, VGGFACE2_INPUT[..., ::-1], imagenet=False)
    assert_trunk(load(tmp_path / "model.safetensors"), wanted)


def test_oxfords_names_take_rgb_less_its_mean(backbone, port):
    oxford = renamed(
        backbone,
        (r"^conv1\.", "conv1_7x7_s2."),
        (r"^bn1\.", "conv1_7x7_s2_bn."),
        (r"^fc", "classifier"),
        (r"\.bn(\d)", r".conv\1_bn"),
        (r"\.downsample\.0", "_1x1_proj"),
        (r"\.downsample\.1", "_1x1_proj_bn"),
        (r"\.conv1", "_1x1_reduce"),
        (r"\.conv2", "_3x3"),
        (r"\.conv3", "_1x1_increase"),
        (r"\.conv4", "_1x1_down"),
        (r"\.conv5", "_1x1_up"),
        (r"layer(\d)\.(\d)", lambda m: f"conv{int(m[1]) + 1}_{int(m[2]) + 1}"),
    )
    assert_trunk(port(oxford), plain_trunk(backbone, VGGFACE2_INPUT, imagenet=False))


@pytest.mark.parametrize("library", ["torchvision", "transformers"])
def test_imagenet_weights_get_gates_that_change_nothing(backbone, port, library):
    tensors = {name: t for name, t in backbone.items() if not re.search(r"\.conv[45]", name)}
    wanted = plain_trunk(tensors, IMAGENET_INPUT, imagenet=True)
    if library == "transformers":
        tensors = renamed(
            tensors,
            (r"^conv1", "resnet.embedder.embedder.convolution"),
            (r"^bn1", "resnet.embedder.embedder.normalization"),
            (r"^fc", "classifier.1"),
            (r"downsample\.0", "shortcut.convolution"),
            (r"downsample\.1", "shortcut.normalization"),
            (r"conv(\d)", lambda m: f"layer.{int(m[1]) - 1}.convolution"),
            (r"bn(\d)", lambda m: f"layer.{int(m[1]) - 1}.normalization"),
            (r"^layer(\d)", lambda m: f"resnet.encoder.stages.{int(m[1]) - 1}.layers"),
        )
    assert_trunk(port(tensors), wanted)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layer2.3.conv5.bias": None}, "layer2.3.conv5.bias is missing"),
        ({"conv2.weight": None, "conv2.bias": None}, "conv2.weight is missing"),
        ({"layer3.0.conv1.weight": np.ones(1)}, "layer3.0.conv1.weight is extra"),
        ({"bn1.bias": np.ones(63)}, r"bn1.bias has shape \(63,\), not \(64,\)"),
        ({"bn1.bias": np.full(64, np.nan)}, "bn1.bias holds values that are not finite"),
    ],
)
def test_a_faulty_tensor_is_named(seeded, port, change, message):
    with pytest.raises(InputError, match=message):
        port({name: t for name, t in (seeded | change).items() if t is not None})


@pytest.mark.parametrize("protocol", range(6))
def test_arrays_are_read_from_any_pickle_protocol(protocol, tmp_path):
    table = np.arange(6, dtype=np.float32).reshape(2, 3) - 200
    arrays = {"plain": table, "fortran": table.T, "big": table.astype(">f8")}
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(arrays, protocol))
    np.testing.assert_equal(read_tensors(tmp_path / "a.pkl"), arrays)


def test_a_pickle_that_asks_for_code_is_refused_unrun(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"conv1.weight": Trap()}))
    with pytest.raises(InputError, match=r"a.pkl: .*refused: it asks for \w+.mkdir"):
        port_weights(tmp_path / "a.pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a readable weight file"),
        (b"<html>Sign in to download</html>", "not a readable weight file"),
        (pickle.dumps({"a": np.ones(99)})[:300], "not a readable weight file"),
        (pickle.dumps({"a": np.array([{}])}), "not a readable weight file"),
        (pickle.dumps({"a": "text"}), "a is not a tensor"),
        (pickle.dumps({1: np.ones(1)}), "not a readable weight file"),
        (safetensors.numpy.save({"a": np.ones(1)}), "holds no AutoToon"),
        (b"PK\3\4", "install jaxtoon[torch]"),
    ],
    ids=range(8),
)
def test_any_other_file_gets_one_line(content, message, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    (tmp_path / "weights").write_bytes(content)
    with pytest.raises(SystemExit, match="1"):
        main(["port", str(tmp_path / "weights"), "-o", str(tmp_path / "model")])
    (line,) = capsys.readouterr().err.splitlines()
    assert "weights: " in line and message in line
    assert not (tmp_path / "model").exists()


def test_the_source_is_never_overwritten(seeded_file):
    before = seeded_file.read_bytes()
    with pytest.raises(SystemExit, match="1"):
        main(["port", str(seeded_file), "-o", str(seeded_file)])
    assert seeded_file.read_bytes() == before
