"""Evaluate caricatures or recognition: `python evaluate.py toon|cyclo --data DIR`."""

from cyclo.cli import evaluate_data
from jaxtoon import console
from jaxtoon.cli.research import evaluate

DESCRIPTION = "Write an evaluation page. Example: python evaluate.py toon --data pairs --folds 5"

if __name__ == "__main__":
    console.run("evaluate.py", DESCRIPTION, {"toon": evaluate, "cyclo": evaluate_data}, None)
