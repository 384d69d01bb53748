"""The steps that train a network, and that measure one on held-out data."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, ClassVar

from pydantic import Field, model_validator

from delegate.research import hashing
from delegate.research.steps import Cost, Input, Job, Metric, Origins, Result, Step
from delegate.runtime.errors import InputError
from delegate.runtime.output import counted
from training.data.dataset import Dataset
from training.networks.architecture import architecture_named, weight_count
from training.networks.checkpoint import BYTES_PER_WEIGHT
from training.networks.runs import DEFAULT, open_checkpoint
from training.steps import pace
from training.steps.chess import DATASET, NETWORK, ChessStep
from training.steps.data import PILOT_POSITIONS, DatasetStep
from training.trainer.settings import (
    DEFAULT_EPOCHS,
    DEFAULT_NETWORK,
    FAMILY_DEFAULTS,
    TrainSettings,
    complete_recipe,
)

LOSSES = {
    "loss": Metric(least=0),
    "policy_loss": Metric(least=0),
    "value_loss": Metric(0, 4),
    "top1_acc": Metric(0, 1),
    "topk_acc": Metric(0, 1),
}
TERMS_OF_THE_LOSS = (
    *("targets", "temperature"),
    *("value", "blend", "value_scale", "line_values", "value_weight"),
)


class Train(TrainSettings, ChessStep):
    metrics: ClassVar = {
        **LOSSES,
        **{f"val_{name}": metric for name, metric in LOSSES.items()},
        "positions_per_s": Metric(least=0),
    }
    makes = NETWORK
    reusable = True

    data: str
    """A step that makes a dataset, or a dataset's folder or URL."""

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        given = {key: value for key, value in values.items() if value is not None}
        defaults: dict[str, Any] = {} if "minutes" in given else {"epochs": DEFAULT_EPOCHS}
        if "init_from" not in given:
            network = given.get("network", DEFAULT_NETWORK)
            family = str(network).partition("-")[0]
            defaults |= {"network": network, **FAMILY_DEFAULTS.get(family, {})}
        return defaults | given

    def run(self, job: Job) -> Result:
        from training.trainer.train import train

        start = self.init_from and job.locate(self.init_from)
        settings = self.narrowed(TrainSettings, seed=job.own_seed, init_from=start)
        trained = train(job.locate(self.data), job.out.location, settings)
        figures = trained.last_epoch.model_dump(include=set(self.metrics), exclude_none=True)
        return Result(figures, {"weights": trained.digest})

    def sources(self, earlier: Sequence[str]) -> list[Input]:
        return [Input("data", self.data, DATASET), *stored_network("init_from", self.init_from)]

    def tools(self) -> Mapping[str, str]:
        return {"torch": version("torch")}

    def yardstick(self, metric: str, inputs: Origins) -> str | None:
        if metric.removeprefix("val_") not in LOSSES:
            return None
        terms = [*TERMS_OF_THE_LOSS] if "loss" in metric else ["top_k"]
        terms += ["validation_share"] if metric.startswith("val_") else ["max_positions"]
        own = hashing.of_value([inputs[self.data][-1], self.model_dump(include=set(terms))])
        return f"its own data and targets ({own[:8]}; a `loss` step has common ones)"

    def extent(self) -> str:
        budget = counted(self.epochs, "epoch") if self.epochs else f"{self.minutes:g} minutes"
        part = f" of {self.max_positions:,} positions" if self.max_positions else ""
        return f"{self.network or f'from {self.init_from}'}, {budget}{part}"

    def cost(self, inputs: Mapping[str, Step]) -> Cost | None:
        network = self.network or DEFAULT_NETWORK
        positions = min(
            filter(None, [_positions(inputs, self.data), self.max_positions]), default=0
        )
        by_epochs = positions * (self.epochs or 0) / pace.training(network, self.device)
        seconds = min(filter(None, [by_epochs, 60 * (self.minutes or 0)]), default=None)
        kept = min(self.keep + self.keep_epochs + 1, self.epochs or self.keep_epochs + 1)
        room = kept * BYTES_PER_WEIGHT * weight_count(architecture_named(network))
        return Cost(seconds, room) if seconds else None

    def for_pilot(self) -> Mapping[str, Any]:
        positions = min(self.max_positions or PILOT_POSITIONS, PILOT_POSITIONS)
        return {"epochs": 1, "minutes": 0.5, "max_positions": positions}


class Loss(ChessStep):
    """Arms that train on different data or targets have losses that do not compare. These do."""

    metrics: ClassVar = LOSSES

    player: str
    """A train step, a checkpoint or a run."""
    data: str
    """A dataset that the network has not seen. All of it is used."""
    targets: str = Field("soft", pattern="^(soft|hard)$")
    """What the policy's loss is measured against, whatever the network learned."""
    device: str = "cpu"
    """cpu, cuda or cuda:N."""

    def run(self, job: Job) -> Result:
        from training.networks.modules import require_device
        from training.trainer.feed import batches
        from training.trainer.learner import Learner
        from training.trainer.losses import METRICS

        checkpoint, dataset = (
            open_checkpoint(job.locate(self.player)),
            Dataset(job.locate(self.data)),
        )
        if checkpoint.training.get("data", {}).get("fingerprint") == dataset.fingerprint:
            raise InputError(f"{self.player} was trained on {self.data}. Label another dataset.")
        # Line values are for sparse networks alone, and both families must get the same measure.
        settings = self.narrowed(TrainSettings, line_values=False, value_weight=1)
        recipe = complete_recipe(settings, checkpoint.architecture.name, dataset)
        device, (positions, _) = require_device(self.device), dataset.split(0)
        learner, means = Learner(checkpoint, recipe, device, False), dict.fromkeys(METRICS, 0.0)
        for batch in batches(positions, recipe, device):
            for name, mean in zip(METRICS, learner.assess(batch).tolist(), strict=True):
                means[name] += mean * len(batch["scores"]) / len(positions)
        return Result({name: means[name] for name in LOSSES})

    def sources(self, earlier: Sequence[str]) -> list[Input]:
        return [*stored_network("player", self.player), Input("data", self.data, DATASET)]

    def objection(self, inputs: Origins) -> str | None:
        if inputs[self.data][-1] in inputs.get(self.player, ()):
            return f"data: `{self.player}` learns from `{self.data}`. Add a label step to hold out."
        return None

    def yardstick(self, metric: str, inputs: Origins) -> str:
        return f"{self.targets} targets of the dataset {inputs[self.data][-1][:8]}"

    def tools(self) -> Mapping[str, str]:
        return {"torch": version("torch")}

    def cost(self, inputs: Mapping[str, Step]) -> Cost | None:
        rate = 3 * pace.training(network_of(inputs, self.player), self.device)
        return Cost(positions / rate) if (positions := _positions(inputs, self.data)) else None


def stored_network(key: str, text: str | None) -> list[Input]:
    """The shipped network is no input: it is part of the code."""
    return [] if text in (None, DEFAULT) else [Input(key, str(text), NETWORK)]


def network_of(inputs: Mapping[str, Step], player: str) -> str:
    """For a forecast, which takes a network that it cannot see for the default one."""
    step = inputs.get(player)
    return (step.network if isinstance(step, Train) else None) or DEFAULT_NETWORK


def _positions(inputs: Mapping[str, Step], data: str) -> float | None:
    step = inputs.get(data)
    return step.likely_positions() if isinstance(step, DatasetStep) else None
