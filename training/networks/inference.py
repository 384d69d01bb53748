"""A checkpoint made ready for the search. Only CUDA needs torch."""

from engine.search import Network
from training.networks import parity
from training.networks.checkpoint import Checkpoint


def load(checkpoint: Checkpoint, device: str = "cpu", int8: bool = False) -> Network:
    """An evaluator, or a maker of forward passes of a given capacity.

    A network that would not compute what was trained is refused.
    """
    architecture, weights = checkpoint.architecture, checkpoint.weights
    if device != "cpu":
        from training.networks.devices import require_device
        from training.networks.modules import require_as_trained

        device = str(require_device(device))
        if architecture.plays_through_torch_on_gpu:
            require_as_trained(checkpoint)
    # Half precision and 8 bits round too much to be compared, so this one stands in for them.
    exact = architecture.evaluator(weights)
    if fens := parity.questions(checkpoint):
        parity.require_same(checkpoint, parity.by_engine(exact, fens), "The engine")
    if device == "cpu" and not int8:
        return exact
    return architecture.accelerated(weights, device, int8) or exact
