"""The import rules of docs/architecture.md."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import cyclo
import jaxtoon

ROOT = Path(__file__).parents[2]
SOURCES = sorted(path for name in ("jaxtoon", "cyclo") for path in (ROOT / name).rglob("*.py"))
LAYERS = {"errors": 0, "core": 1, "workflows": 5, "cli": 6, "studio": 6, "__init__": 6}
LAYERS |= dict.fromkeys(("model", "matching", "heads"), 2)
LAYERS |= dict.fromkeys(("console", "compile_cache", "media", "io"), 3)
LAYERS |= dict.fromkeys(("faces", "pictures", "capture", "methods", "training", "evaluation"), 4)
LIBRARIES = {"flax": 2, "optax": 2, "tyro": 3, "cv2": 3, "av": 3, "PIL": 3, "pathlib": 3}
LIBRARIES |= dict.fromkeys(("orbax", "tensorflow_datasets", "matplotlib", "safetensors"), 3)
BORROWED = ("media", "faces", "errors", "console")
HEAVY = ("gradio", "tensorflow_datasets", "orbax", "optax", "matplotlib", "torch", "tensorflow")


def layer_of(part="", module="", *_):
    """`io.dataset` lies where the manual shows it, but it crops faces and fits fields."""
    return LAYERS["training"] if (part, module) == ("io", "dataset") else LAYERS.get(part, 6)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def loaded_by(code):
    script = f"import sys\ntry:\n {code}\nfinally:\n print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return done.stdout, {name.split(".")[0] for name in done.stdout.splitlines()[-1].split()}


def test_imports_point_only_to_lower_layers():
    assert len(SOURCES) > 50
    for path in SOURCES:
        package, part, *inner = path.relative_to(ROOT).with_suffix("").parts
        assert part in LAYERS, path
        layer = layer_of(part, *inner)
        for top, *rest in imports(path):
            ours = top in ("jaxtoon", "cyclo")
            needed = layer_of(*rest) if ours else LIBRARIES.get(top, 0)
            assert needed <= layer, f"{path} imports {top}.{'.'.join(rest)}"
            if ours and top != package:
                borrowed = rest[0] in BORROWED or rest[:2] == ["studio", "shell"]
                assert package == "cyclo" and borrowed, path


@pytest.mark.parametrize("package", ["jaxtoon", "cyclo"])
def test_help_is_light(package):
    text, modules = loaded_by(f"import {package}.cli; {package}.cli.main(['--help'])")
    assert "Example:" in text
    assert not modules & {"jax", "numpy", "cv2", "av", *HEAVY}


@pytest.mark.parametrize("package", ["jaxtoon", "cyclo"])
def test_inference_loads_no_training_library(package):
    _, modules = loaded_by(f"from {package} import *")
    assert "jax" in modules and not modules & set(HEAVY)


def test_a_kept_trace_of_the_shipped_model_needs_no_flax():
    _, modules = loaded_by("import jaxtoon.workflows.folders; jaxtoon.load()")
    assert "jax" in modules and "flax" not in modules


@pytest.mark.parametrize("package", [jaxtoon, cyclo])
def test_options_are_keyword_only(package):
    """Only what the papers' formulas take may also come by position."""
    positional = {"strength", "top", "ys"}
    for name in (name for name in dir(package) if not name.startswith("_")):
        value = getattr(package, name)
        if callable(value) and not isinstance(value, type):
            assert value.__doc__, name
            for option in list(inspect.signature(value).parameters.values())[1:]:
                if option.default is not option.empty and option.name not in positional:
                    assert option.kind is option.KEYWORD_ONLY, f"{name}: {option.name}"
