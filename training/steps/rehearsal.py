"""A tiny training, off the clock, so that no arm pays for what the first use of torch loads."""

import functools
import io
from contextlib import redirect_stderr
from tempfile import TemporaryDirectory

from training.networks.architecture import architecture_named
from training.trainer.settings import TrainSettings

_TINY = {"sparse": "sparse-32", "resnet": "resnet-1x4"}
_POSITIONS = 64


def rehearse(device: str, network: str | None = None) -> None:
    """For the family of `network`, or for each if that is not known."""
    for family in [architecture_named(network).family] if network else _TINY:
        _rehearse_family(family, device)


@functools.cache
def _rehearse_family(family: str, device: str) -> None:
    _train(TrainSettings(network=_TINY[family], device=device, compile=False))


@functools.cache
def rehearse_compiling(network: str, device: str, batch_size: int) -> None:
    """torch keeps what it compiles, so that only the first training of a shape would pay."""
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
