"""A tiny training, off the clock, so that no arm pays for what the first use of torch loads."""

import functools
import io
from contextlib import redirect_stderr
from tempfile import TemporaryDirectory

from training.networks.registry import BUILT_IN, architecture_named
from training.trainer.settings import TrainSettings

_POSITIONS = 64


def rehearse(device: str, network: str | None = None) -> None:
    """For the family of `network`, or for each if that is not known."""
    for family in [type(architecture_named(network))] if network else BUILT_IN:
        if family.smallest:
            _rehearse_network(family.smallest, device)


@functools.cache
def _rehearse_network(network: str, device: str) -> None:
    _train(TrainSettings(network=network, device=device, compile=False))


@functools.cache
def rehearse_compiling(network: str, device: str, batch_size: int) -> None:
    """torch caches what it compiles, so without this only the first arm would pay for it."""
    _train(TrainSettings(network=network, device=device, batch_size=batch_size))


def _train(settings: TrainSettings) -> None:
    from training.data.synthetic import synthesize
    from training.trainer.train import train

    with (
        TemporaryDirectory(prefix="delegate-rehearsal-") as scratch,
        redirect_stderr(io.StringIO()),
    ):
        synthesize(f"{scratch}/data", settings.batch_size or _POSITIONS)
        once = settings.model_copy(update={"epochs": 1, "validation_share": 0})
        train(f"{scratch}/data", f"{scratch}/run", once)
