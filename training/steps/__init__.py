"""The chess steps that a study can take. Importing this table imports none of them."""

from delegate.research.steps import Kind
from training import READY

# Narrow where the work is dear, so that a change to the trainer does not label again.
_LABELLING = ("engine", "training/data", "training/stockfish.py")
_TRAINING = ("engine", "training/data", "training/networks", "training/trainer")
_ALL = ("engine", "training")

KINDS = [
    Kind(name, f"training.steps.{module}:{step}", (*code, f"training/steps/{module}.py"), READY)
    for name, module, step, code in [
        ("label", "data", "Label", _LABELLING),
        ("import", "data", "Import", _LABELLING),
        ("train", "networks", "Train", _TRAINING),
        ("loss", "networks", "Loss", _TRAINING),
        ("match", "games", "Match", _ALL),
        ("rate", "games", "Rate", _ALL),
        ("selfplay", "selfplay", "Selfplay", _ALL),
        ("bench", "bench", "Bench", _ALL),
    ]
]
