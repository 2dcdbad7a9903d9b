"""ONNX files, made by the jax2onnx converter."""

from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

from jaxtoon.errors import FileError
from jaxtoon.media.outputs import Kind, writing

# A protocol buffer that opens with its small `ir_version`, and goes on with another known field.
ONNX = Kind("model in ONNX", rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]")


def write_onnx(
    path: Path, function: Callable[[jax.Array], jax.Array], shape: tuple[int, ...], names: list[str]
) -> None:
    """Write a function of one float32 array as a function of any number of them.

    `names` are those of its input and its output.
    """
    try:
        import jax2onnx
        import onnx_ir.passes.common as passes
        from onnx_ir import to_proto
    except ImportError:
        raise FileError(path, "writing it needs a converter: install jaxtoon[export]") from None
    # Traced beforehand, so that the converter meets JAX's primitives alone. It patches `jax.numpy`
    # and Flax while it traces, and JAX would cache those traces.
    traced = jaxpr_as_fun(jax.make_jaxpr(function)(jax.ShapeDtypeStruct(shape, np.float32)))
    batched = lambda batch: jax.lax.map(lambda one: traced(one)[0], batch)  # noqa: E731
    model = jax2onnx.to_onnx(
        batched, [("n", *shape)], input_names=names[:1], output_names=names[1:], return_mode="ir"
    )
    passes.RemoveUnusedNodesPass()(model)
    with writing(path, ONNX) as draft:
        draft.write_bytes(to_proto(model).SerializeToString())
