"""The trainer's settings: the recipe, which a run keeps for life, and how to carry it out."""

import math
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, field_validator

from delegate.runtime.errors import InputError
from delegate.runtime.settings import Formerly, Settings
from training.data.dataset import Dataset
from training.networks.architecture import Architecture
from training.networks.registry import architecture_named, families

DEFAULT_NETWORK = "sparse-128"
DEFAULT_EPOCHS = 8


def _family_defaults() -> dict[str, dict[str, float]]:
    return {each.family: dict(each.defaults) for each in families()}


class Rules(Settings):
    """The constants of the defaults that depend on the network or the data. Studies keep them."""

    families: dict[str, dict[str, float]] = Field(default_factory=_family_defaults)
    warm_start: float = 0.1
    """With --init-from, this share of the usual rate: the full rate would undo what was learnt."""
    batch_size: int = 512
    """Of sparse networks, as are the constants down to `steps_at_full_decay`."""
    large_batch_size: int = 1024
    large_dataset: int = 1_000_000
    weight_decay: float = 0.3
    difference_decay: float = 3.0
    steps_at_full_decay: int = 240
    targets: Literal["soft", "hard"] = "soft"
    """Where the data has several lines a position."""
    value: Literal["score", "result", "blend"] = "score"
    """Where the data has scores."""

    def of_family(self, architecture: Architecture) -> dict[str, float]:
        return self.families.get(architecture.family) or dict(architecture.defaults)


class Choices(Settings):
    """All that decides the weights. None stands for a default that depends on other things."""

    network: str | None = None
    """sparse-N, twin-N, resnet-BxF or FILE.py:CLASS. By default sparse-128, or --init-from's."""
    init_from: str | None = Field(None, min_length=1)
    """Start from the weights of this checkpoint, .pt file or run, or of `default`."""
    epochs: int | None = Field(None, ge=1, le=100_000)
    """Passes over the data. By default 8, unless --minutes is given."""
    minutes: float | None = Field(None, gt=0, le=1e6)
    """A budget of time, summed over restarts. With --epochs, the first to run out ends the run."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Decides the first weights and the order of the data."""
    max_positions: int | None = Field(None, ge=1, lt=2**63)
    """Train on at most this many of the dataset's positions."""
    validation_share: float = Field(0.02, ge=0, le=0.5)
    """The share of games that is held out."""
    validation: Annotated[str | None, Formerly(None)] = Field(None, min_length=1)
    """A separate dataset to validate on, in place of that share."""

    targets: Literal["soft", "hard"] | None = None
    """The policy learns a softmax over the lines (the default), or the best move alone."""
    temperature: float = Field(0.6, ge=0.001, le=1000)
    """Of soft targets, in pawns: a line that is this much worse gets 1/e of the weight."""
    value: Literal["score", "result", "blend"] | None = None
    """What the value learns. By default the score, or the result where the data has no scores."""
    blend: float = Field(0.25, ge=0, le=1)
    """The result's share of a blended value target."""
    value_scale: float = Field(3.0, ge=0.01, le=1000)
    """In pawns: a score of s counts as winning with probability sigmoid(s / this)."""
    value_clip: Annotated[float | None, Formerly(None)] = Field(None, ge=0, le=2)
    """A larger error of the value pulls no harder (Huber's loss). 0.05 for twins, else 0: none."""
    line_values: bool = True
    """Sparse networks: also learn the value of the position to which each scored line leads."""

    batch_size: int | None = Field(None, ge=1, le=65_536)
    """Positions in each step. By default 256 for ResNets, else 512, or 1024 from a million on.

    With several GPUs, that for each."""
    lr: float | None = Field(None, gt=0, le=1e30)
    """AdamW's peak learning rate. By default 0.01 for sparse networks, 0.006 for twins and 0.002
    for ResNets, or a tenth with --init-from."""
    schedule: Literal["cosine", "linear", "constant"] = "cosine"
    """What the rate does after the warm-up."""
    warmup: float = Field(0.02, ge=0, lt=1)
    """The share of the budget over which the rate rises from zero."""
    weight_decay: float | None = Field(None, ge=0, le=100)
    """AdamW's decay of matrices. By default 0.05 for ResNets, else 0.3, or less with more data."""
    difference_decay: float | None = Field(None, ge=0, le=100)
    """Sparse networks: pulls an input's row towards similar inputs'. By default 3, or less."""
    value_weight: float | None = Field(None, ge=0, le=1e6)
    """The weight of the value's loss. By default 1 for sparse networks, 4 for ResNets."""

    top_k: int = Field(3, ge=1, le=218)
    """Top-k accuracy is how often the best move is among this many favourites of the network."""
    patience: int = Field(3, ge=1, le=100_000)
    """Epochs without a better validation loss that make a plateau."""
    stop_on_plateau: bool = False
    """End the run at a plateau, instead of only reporting it."""

    @field_validator("network")
    @classmethod
    def _names_a_network(cls, name: str | None) -> str | None:
        return None if name is None else architecture_named(name).name


class Recipe(Choices):
    """The choices with their defaults filled in. They cannot change once a run has a checkpoint."""

    network: str
    targets: Literal["soft", "hard"]
    value: Literal["score", "result", "blend"]
    batch_size: int
    lr: float
    weight_decay: float
    difference_decay: float = 3.0
    value_weight: float


class TrainSettings(Choices):
    """The choices, and what may differ from one start of a run to the next."""

    model_config = ConfigDict(title="Training")

    device: str = "cpu"
    """cpu, cuda or cuda:N."""
    threads: int | None = Field(None, ge=1, le=1024)
    """torch's threads on the CPU. By default 1 for sparse networks, every core for ResNets."""
    compile: bool = True
    """On CUDA, pass a ResNet through torch.compile."""
    checkpoint_minutes: float = Field(5.0, gt=0, le=1e6)
    """The longest time between checkpoints. One is also written after every epoch."""
    keep: int = Field(2, ge=2, le=1_000_000)
    """How many of the newest checkpoints to keep."""
    keep_epochs: int = Field(16, ge=0, le=1_000_000)
    """How many epochs' checkpoints to keep besides, evenly spread. The best one always stays."""

    def rules(self) -> Rules:
        return Rules()

    def require_effective(self) -> None:
        """Refuse flags that have no effect. Not for studies, which spell out every default."""
        if "blend" in self.model_fields_set and self.value != "blend":
            raise InputError("--blend has no effect alone. Add --value blend.")
        if (
            "validation_share" in self.model_fields_set
            and self.validation
            and self.validation_share
        ):
            raise InputError("--validation takes the place of --validation-share. Give only one.")


def sparse_defaults(positions: int, rules: Rules | None = None) -> dict[str, float]:
    """Decay acts at every step, so the more steps an epoch has, the less of it is wanted."""
    rules = rules or Rules()
    batch_size = rules.batch_size if positions < rules.large_dataset else rules.large_batch_size
    share = min(math.sqrt(rules.steps_at_full_decay * batch_size / max(positions, 1)), 1)
    return {
        "batch_size": batch_size,
        "weight_decay": round(rules.weight_decay * share, 3),
        "difference_decay": round(rules.difference_decay * share, 2),
    }


def complete_recipe(
    settings: TrainSettings, network: str, dataset: Dataset, gpus: int = 0
) -> Recipe:
    """The recipe with every default filled in, or an error if the data cannot give its targets."""
    architecture, rules = architecture_named(network), settings.rules()
    positions = min(dataset.positions, settings.max_positions or dataset.positions)
    defaults = {
        "network": network,
        "epochs": DEFAULT_EPOCHS if settings.minutes is None else None,
        "targets": rules.targets if dataset.lines > 1 else "hard",
        "value": rules.value if dataset.has_scores else "result",
        **(sparse_defaults(positions, rules) if architecture.scales_with_data else {}),
        **rules.of_family(architecture),
    }
    if settings.init_from:
        defaults["lr"] = round(rules.warm_start * rules.of_family(architecture)["lr"], 6)
    if gpus > 1 and settings.batch_size is None:
        # Each GPU gets a whole batch. Adam's rate goes with the root of a batch's size.
        sized = Choices.model_validate(defaults)
        defaults["batch_size"] = gpus * (sized.batch_size or 1)
        defaults["lr"] = round(math.sqrt(gpus) * (sized.lr or 0), 6)
    given = settings.model_dump(include=set(Recipe.model_fields), exclude_none=True)
    recipe = Recipe.model_validate(defaults | given)
    require_targets(recipe, dataset)
    return recipe


def require_targets(recipe: Recipe, dataset: Dataset) -> None:
    if recipe.targets == "soft" and dataset.lines == 1:
        raise InputError(
            f"--targets soft needs several lines a position, and {dataset.store} has one. "
            "Use --targets hard."
        )
    if recipe.value != "result" and not dataset.has_scores:
        raise InputError(
            f"--value {recipe.value} needs scores, and {dataset.store} has imported "
            "positions, which have none. Use --value result."
        )
    if recipe.value != "score" and not dataset.has_results:
        raise InputError(
            f"--value {recipe.value} needs the results of games, and {dataset.store} has none. "
            "Use --value score."
        )
