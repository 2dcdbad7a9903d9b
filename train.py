"""Train a caricature model: `python train.py --data DIR --out DIR`, as `jaxtoon train` does."""

from jaxtoon import console
from jaxtoon.cli.learning import train

if __name__ == "__main__":
    console.run("train.py", "", train, None)
