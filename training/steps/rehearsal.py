"""A tiny training, off the clock, so that no arm pays for what the first use of torch loads."""

import functools
from tempfile import TemporaryDirectory

from training.trainer.settings import TrainSettings

_TINY = ("sparse-32", "resnet-1x4")
_POSITIONS = 64


@functools.cache
def rehearse(device: str) -> None:
    for network in _TINY:
        _train(TrainSettings(network=network, device=device, compile=False, batch_size=_POSITIONS))


@functools.cache
def rehearse_compiling(network: str, device: str, batch_size: int) -> None:
    """torch keeps what it compiles, so that only the first training of a shape would pay."""
    _train(TrainSettings(network=network, device=device, batch_size=batch_size))


def _train(settings: TrainSettings) -> None:
    from training.data.synthetic import synthesize
    from training.trainer.train import train

    with TemporaryDirectory(prefix="delegate-rehearsal-") as scratch:
        synthesize(f"{scratch}/data", settings.batch_size or _POSITIONS)
        once = settings.model_copy(update={"epochs": 1, "validation_share": 0})
        train(f"{scratch}/data", f"{scratch}/run", once)
