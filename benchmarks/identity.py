"""Whether a caricature still shows its person: `python -m benchmarks.identity [MODEL]`.

Each caricature looks for its own photo among the paper's 90, by the cosine of DINOv2 embeddings.
Clothes and background give a picture away, so the search is repeated on the face alone.
"""

import sys

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

import jaxtoon
from benchmarks.harness import SHARED
from jaxtoon.evaluation.scores import predict_all
from jaxtoon.io.dataset import load_pairs
from jaxtoon.pictures.plots import warped
from jaxtoon.training.porting import TORCHVISION

# A box of the crop, and a size for it in whole patches of 14 pixels.
FRAMES = {"Whole crop": ((0, 0, 256, 256), (224, 224)), "Face": ((72, 88, 184, 214), (112, 126))}


@torch.inference_mode()
def embed(network, pictures, box, size) -> np.ndarray:
    """Unit vectors of the class token, for pictures normalised as ImageNet's are."""
    cut = [Image.fromarray(p).resize(size, Image.Resampling.BICUBIC, box) for p in pictures]
    pixels = (np.stack(cut) / 255 - TORCHVISION.mean) / TORCHVISION.spread
    batches = torch.tensor(pixels, dtype=torch.float32).permute(0, 3, 1, 2).split(4)
    tokens = torch.cat([network(batch).pooler_output for batch in batches])
    return torch.nn.functional.normalize(tokens).numpy()


def main(model: str | None = None) -> None:
    pairs = load_pairs(SHARED / "data" / "autotoon")
    fields = predict_all(jaxtoon.load(model), pairs.photos)
    probes = {"The artists'": pairs.caricatures}
    for strength in (1.0, 2.0, 3.0):
        probes[f"Ours at strength {strength:g}"] = warped(pairs.photos, fields, strength)
    network = AutoModel.from_pretrained("facebook/dinov2-small")
    galleries = {name: embed(network, pairs.photos, *frame) for name, frame in FRAMES.items()}
    columns = [f"{name}: {measure}" for name in FRAMES for measure in ("own photo first", "cosine")]
    print("| Caricatures | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for title, pictures in probes.items():
        cells = [title]
        for name, frame in FRAMES.items():
            cosines = embed(network, pictures, *frame) @ galleries[name].T
            found = np.sum(cosines.argmax(axis=1) == np.arange(len(cosines)))
            cells += [f"{found} of {len(cosines)}", f"{cosines.diagonal().mean():.3f}"]
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
