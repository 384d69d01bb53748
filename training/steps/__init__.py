"""The chess steps that a study can take. Importing this table imports none of them."""

from delegate.research.steps import Kind
from training import READY

# A kind's code is what is listed here, and all that it imports. Labelling is costly, so its list is
# narrow: a change to the trainer or to a network must not make a study label again.
_LABELLING = ("engine", "training/data")
_NOT_FOR_LABELLING = ("training/arena", "training/networks", "training/players.py")
_TRAINING = ("engine", "training/data", "training/networks", "training/trainer")
_ALL = ("engine", "training")

KINDS = [
    Kind("label", "training.steps.data:Label", _LABELLING, READY, _NOT_FOR_LABELLING),
    Kind("import", "training.steps.data:Import", _LABELLING, READY, _NOT_FOR_LABELLING),
    Kind("train", "training.steps.networks:Train", _TRAINING, READY),
    Kind("loss", "training.steps.networks:Loss", _TRAINING, READY),
    Kind("match", "training.steps.games:Match", _ALL, READY),
    Kind("rate", "training.steps.games:Rate", _ALL, READY),
    Kind("selfplay", "training.steps.selfplay:Selfplay", _ALL, READY),
    Kind("bench", "training.steps.bench:Bench", _ALL, READY),
]
