"""The steps that train a network, and that measure one on held-out data."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated, Any, ClassVar

from pydantic import Field, model_validator

from delegate.research.steps import Cost, Input, Job, Metric, Origins, Result, Step
from delegate.runtime import hashing
from delegate.runtime.output import counted
from delegate.runtime.settings import Formerly
from training.arena.autoeval.ledger import held
from training.networks.checkpoint import BYTES_PER_WEIGHT
from training.networks.registry import architecture_named
from training.networks.runs import open_checkpoint
from training.steps import pace
from training.steps.chess import DATASET, NETWORK, ChessStep, stored_network
from training.steps.data import PILOT_POSITIONS, DatasetStep
from training.steps.defaults import FORMER_MEASURE, LossTerms, RegisteredTraining
from training.steps.rehearsal import rehearse, rehearse_compiling
from training.trainer.settings import DEFAULT_EPOCHS, DEFAULT_NETWORK, Rules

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
LEFT_TO_RULES = {
    *("network", "targets", "value", "value_weight"),
    *("batch_size", "lr", "weight_decay", "difference_decay"),
}


class Train(RegisteredTraining, ChessStep):
    metrics: ClassVar = {
        **LOSSES,
        **{f"val_{name}": metric for name, metric in LOSSES.items()},
        "positions_per_s": Metric(least=0, is_timing=True),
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
            rules = Rules.model_validate(given.get("defaults", {}))
            defaults["network"] = network
            with suppress(ValueError):  # The field itself reports a wrong name.
                defaults |= rules.of_family(architecture_named(str(network)))
        return values | defaults | given

    def warm_up(self) -> None:
        rehearse(self.device, self.network)
        if self.compile and self.device != "cpu" and self.network and self.batch_size:
            rehearse_compiling(self.network, self.device, self.batch_size)

    def run(self, job: Job) -> Result:
        from training.trainer.train import train

        settings = self.narrowed(
            RegisteredTraining,
            seed=job.own_seed,
            init_from=self.init_from and job.locate(self.init_from),
            validation=self.validation and job.locate(self.validation),
        )
        trained = train(job.locate(self.data), job.out.location, settings, spared=held)
        recipe = open_checkpoint(trained.checkpoint).training["recipe"]
        return Result(
            trained.last_epoch.model_dump(include=set(self.metrics), exclude_none=True),
            {"weights": trained.digest},
            warnings=[trained.validation_withheld] if trained.validation_withheld else [],
            settings={
                key: recipe[key] for key in sorted(LEFT_TO_RULES) if getattr(self, key) is None
            },
        )

    def sources(self, earlier: Sequence[str]) -> list[Input]:
        sources = [Input("data", self.data, DATASET), *stored_network("init_from", self.init_from)]
        if self.network:
            sources += (
                Input("network", path) for path in architecture_named(self.network).source_files()
            )
        if self.validation:
            sources.append(Input("validation", self.validation, DATASET))
        return sources

    def objection(self, inputs: Origins) -> str | None:
        if self.validation and inputs[self.validation][-1] == inputs[self.data][-1]:
            return f"validation: it learns from `{self.data}`. Add a label step to hold out."
        return None

    def tools(self) -> Mapping[str, str]:
        return library_versions()

    def yardstick(self, metric: str, inputs: Origins) -> str | None:
        if metric.removeprefix("val_") not in LOSSES:
            return None
        terms = (
            self._loss_function(metric, inputs)
            if "loss" in metric
            else [self.top_k, self._family(inputs)]
        )
        own = hashing.of_value([self._measured_on(metric, inputs), terms])
        cure = "a `loss` step has common ones"
        if self.validation:
            cure += ", as has `validation` where `targets` and `value` are set"
        return f"its own data and loss function ({own[:8]}; {cure})"

    def _measured_on(self, metric: str, inputs: Origins) -> list[object]:
        is_held_out, data = metric.startswith("val_"), inputs[self.data][-1]
        if not is_held_out:
            return [data, self.max_positions]
        source = inputs[self.validation][-1] if self.validation else data
        # What the first weights have seen is left out.
        start = inputs.get(self.init_from or "", ())
        seen = start[-1] if source in start else None
        return [source, None if self.validation else self.validation_share, seen]

    def _loss_function(self, metric: str, inputs: Origins) -> list[object]:
        terms: list[object] = [self.model_dump(include={*TERMS_OF_THE_LOSS, "defaults"})]
        if self.line_values or not metric.endswith("value_loss"):
            terms.append(self._family(inputs))
        if self.targets is None or self.value is None:
            terms.append(inputs[self.data][-1])  # The data decides them.
        return terms

    def _family(self, inputs: Origins) -> str | None:
        """Only sparse networks learn line values, and only their policy is over the legal moves."""
        start = inputs.get(self.init_from or "", [self.init_from])[-1]
        return architecture_named(self.network).family if self.network else start

    def extent(self) -> str:
        budget = counted(self.epochs or self.minutes or 0, "epoch" if self.epochs else "minute")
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
        room = kept * BYTES_PER_WEIGHT * architecture_named(network).weight_count()
        return Cost(seconds, room) if seconds else None

    def for_pilot(self) -> Mapping[str, Any]:
        positions = min(self.max_positions or PILOT_POSITIONS, PILOT_POSITIONS)
        return {"epochs": 1, "minutes": 0.5, "max_positions": positions}


class Loss(ChessStep):
    """Losses on common data and targets, so that arms which train differently can be compared."""

    metrics: ClassVar = LOSSES
    loads = ("training.trainer.assess",)

    player: str
    """A train step, a checkpoint or a run."""
    data: str
    """A dataset that the network has not seen. All of it is used."""
    targets: str = Field("soft", pattern="^(soft|hard)$")
    """What the policy's loss is measured against, whatever the network learned."""
    device: str = "cpu"
    """cpu, cuda or cuda:N."""
    defaults: Annotated[LossTerms, Formerly(FORMER_MEASURE)] = Field(default_factory=LossTerms)
    """The other terms of the losses."""

    def warm_up(self) -> None:
        super().warm_up()
        rehearse(self.device)

    def run(self, job: Job) -> Result:
        from training.trainer.assess import assess

        terms = self.defaults.model_dump(exclude={"value"})
        rules = Rules(value=self.defaults.value)
        settings = self.narrowed(RegisteredTraining, **terms, defaults=rules)
        means = assess(job.locate(self.player), job.locate(self.data), settings)
        return Result({name: means[name] for name in LOSSES})

    def sources(self, earlier: Sequence[str]) -> list[Input]:
        return [*stored_network("player", self.player), Input("data", self.data, DATASET)]

    def objection(self, inputs: Origins) -> str | None:
        if inputs[self.data][-1] in inputs.get(self.player, ()):
            return f"data: `{self.player}` learns from `{self.data}`. Add a label step to hold out."
        return None

    def yardstick(self, metric: str, inputs: Origins) -> str:
        own = hashing.of_value([inputs[self.data][-1], self.defaults.model_dump()])
        return f"{self.targets} targets of the dataset {own[:8]}"

    def tools(self) -> Mapping[str, str]:
        return library_versions()

    def cost(self, inputs: Mapping[str, Step]) -> Cost | None:
        rate = 3 * pace.training(network_of(inputs, self.player), self.device)
        return Cost(positions / rate) if (positions := _positions(inputs, self.data)) else None


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("torch", "numpy")}


def network_of(inputs: Mapping[str, Step], player: str) -> str:
    """The network of a train step. For any other player, a forecast assumes the default."""
    step = inputs.get(player)
    return (step.network if isinstance(step, Train) else None) or DEFAULT_NETWORK


def _positions(inputs: Mapping[str, Step], data: str) -> float | None:
    step = inputs.get(data)
    return step.likely_positions() if isinstance(step, DatasetStep) else None
