"""ImageNet's ResNet-50, from the model hub."""

from pathlib import Path

from jaxtoon.errors import InputError

REPOSITORY = "timm/resnet50.tv_in1k"
REVISION = "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa"


def fetch_imagenet() -> Path:
    """The weight file, from the hub's cache or else downloaded into it."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION))
    except Exception as error:  # the hub's HTTP and Xet clients have no common base for theirs
        cause = str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
        raise InputError(
            f"imagenet: cannot download {REPOSITORY} ({cause}); "
            "give the path of its model.safetensors instead"
        ) from error
