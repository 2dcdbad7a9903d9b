"""A network as data: its architecture and its weights. Loading one needs no Flax."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import jax
import jax.export
from jaxtyping import Array

from jaxtoon.core.losses import PIXEL_MEAN, PIXEL_SPREAD
from jaxtoon.errors import InputError

STAGES = ("stem", "layer1", "layer2")
Outputs = dict[str, Array]


@dataclass(frozen=True)
class Architecture:
    """What a model file needs besides weights. The defaults are the paper's network."""

    field_size: int = 32
    input_size: int = 256
    stride_on_3x3: bool = False  # where ImageNet's ResNet-50 strides; VGGFace2's does on the 1x1
    pixel_mean: tuple[float, ...] = PIXEL_MEAN  # what the trunk expects of RGB in [0, 1]
    pixel_spread: tuple[float, ...] = PIXEL_SPREAD
    members: int = 0  # the size of an ensemble head; 0 is the paper's 1x1 convolution
    personal: bool = False  # whether a face mesh bends the ensemble's field to the person


def architecture_from(stored: dict[str, Any]) -> Architecture:
    """The architecture whose fields JSON holds; it gives tuples back as lists."""
    values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
    return Architecture(**values)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Model:
    """A pytree: Flax's variables, with the architecture as static data.

    Only the collection `params` learns. Any other, such as `batch_stats`, gets no gradient.
    """

    variables: dict[str, Any]
    architecture: Architecture = field(metadata={"static": True})

    @property
    def params(self) -> dict[str, Any]:
        """The weights that learn, by stage: `stem`, `layer1`, `layer2` and `head`."""
        return dict(self.variables["params"])

    def with_variables(self, **collections: Any) -> "Model":
        """The model with these collections replaced, as in `with_variables(params=new)`."""
        return Model(self.variables | collections, self.architecture)


def _read_architecture(stored: bytes) -> tuple[Architecture]:
    return (architecture_from(json.loads(stored)),)


jax.export.register_pytree_node_serialization(
    Model,
    serialized_name="jaxtoon.Model",
    serialize_auxdata=lambda static: json.dumps(asdict(static[0])).encode(),
    deserialize_auxdata=_read_architecture,
    from_children=lambda static, children: Model(children[0], static[0]),
)


def check_stages(frozen: tuple[str, ...]) -> None:
    if unknown := set(frozen) - set(STAGES):
        raise InputError(f"frozen: the stages are {', '.join(STAGES)}, not {unknown.pop()}")


def only_params_learn(model: Model) -> Model:
    """The same model, through which gradients reach `params` alone."""
    held: Model = jax.lax.stop_gradient(model)
    return held.with_variables(params=model.params)


def with_mesh(model: Model, faces: dict[str, Any]) -> Model:
    """An ensemble model with the personal head. `faces` is what `jaxtoon.io.mesh` stores."""
    architecture = replace(model.architecture, personal=True)
    return Model(model.variables | {"faces": faces}, architecture)


def without_mesh(model: Model) -> Model:
    variables = {kind: parts for kind, parts in model.variables.items() if kind != "faces"}
    return Model(variables, replace(model.architecture, personal=False))
