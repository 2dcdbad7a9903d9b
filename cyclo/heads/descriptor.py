"""The network that describes a face, so that two views of one person lie close together."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import ArrayLike, Float, UInt8

from cyclo.core.features import luma
from cyclo.core.gabor import gabor_maps

VALUES = 768  # in a strip
_POSES, _POSE_BLUR = (0.0, 20.0, 40.0, 60.0, 85.0), 12.0  # degrees


class Descriptor(nn.Module):
    """Gabor energies, less those usual at that yaw, along directions that tell people apart.

    It is shallow on purpose. Deeper networks, given single photos of most people, learn what
    strangers have in common, such as their light and their hair.
    """

    @nn.compact
    def __call__(
        self, faces: UInt8[Array, "n 64 64 3"], yaws: Float[Array, " n"]
    ) -> Float[Array, "n values"]:
        """A unit vector for each face. All but frontal ones must look to the right."""
        features = face_features(luma(faces))
        usual = _dense(features.shape[1], "usual")(pose_shares(yaws))
        values = _dense(VALUES, "projection")(features - usual)
        return values / jnp.sqrt(jnp.sum(values**2, axis=1, keepdims=True) + 1e-12)


def face_features(faces: Float[Array, "n 64 64"]) -> Float[Array, "n features"]:
    return gabor_maps(faces).reshape(len(faces), -1)


def pose_shares(yaws: Float[ArrayLike, " n"]) -> Float[Array, "n poses"]:
    return jax.nn.softmax(
        -0.5 * ((jnp.expand_dims(yaws, 1) - jnp.array([_POSES])) / _POSE_BLUR) ** 2
    )


def _dense(width: int, name: str) -> nn.Dense:
    return nn.Dense(width, use_bias=False, precision="highest", name=name)
