"""A PLAYER: a checkpoint, a run, `default`, `material`, `stockfish:ELO` or `uci:COMMAND`."""

import os
import re
import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING

from delegate.runtime.errors import InputError
from engine.search import Evaluator, Network, Player
from engine.settings import SearchSettings

if TYPE_CHECKING:
    from training.networks.checkpoint import Checkpoint

FORMS = (
    "a checkpoint, a run's folder, default, material, PLAYER@REVISION, stockfish:ELO or uci:COMMAND"
)


class PlayerSettings(SearchSettings):
    device: str = "cpu"
    """Where the network runs: cpu, cuda or cuda:N. A sparse one always runs on the CPU."""
    int8: bool = False
    """Run a ResNet on the CPU in 8-bit integers: about twice as fast, and a little less exact."""

    @property
    def searching(self) -> "PlayerSettings":
        """Without what a subclass adds."""
        return PlayerSettings(**self.model_dump(include=set(PlayerSettings.model_fields)))


@dataclass(frozen=True)
class OwnPlayer:
    """A network under our own search."""

    name: str
    network: str
    """Its architecture, such as `sparse-128`, or `material`."""
    checkpoint: str | None
    digest: str | None
    """The hash of its weights."""
    settings: PlayerSettings
    evaluator: Network
    loaded: "Checkpoint | None" = None

    @property
    def native(self) -> Player:
        return Player(self.evaluator, self.settings)


@dataclass(frozen=True)
class StockfishPlayer:
    name: str
    elo: int


@dataclass(frozen=True)
class UciPlayer:
    name: str
    command: tuple[str, ...]


def resolve(text: str, settings: PlayerSettings) -> OwnPlayer | StockfishPlayer | UciPlayer:
    """The player that `text` names. A network is loaded; an outside engine is not started."""
    kind, _, rest = text.partition(":")
    if text == "material":
        return own_player(text, None, settings)
    if kind == "stockfish":
        if not re.fullmatch(r"[0-9]{1,5}", rest):
            raise InputError(f"{text!r} needs a whole number of Elo, as in stockfish:1800.")
        return StockfishPlayer(f"stockfish:{int(rest)}", int(rest))
    if kind == "uci":
        return UciPlayer(text, _command(text, rest))

    from training.networks.runs import DEFAULT, open_checkpoint

    # `Path("")` is the current folder, so pathlib would accept an empty name.
    if text != DEFAULT and "://" not in text and not os.path.exists(text):  # noqa: PTH110
        raise InputError(f"{text!r} is no player, and no such path exists. Name {FORMS}.")
    return own_player(text, open_checkpoint(text), settings)


def own_player(name: str, checkpoint: "Checkpoint | None", settings: PlayerSettings) -> OwnPlayer:
    """A checkpoint, ready to play. Without one it is `material`."""
    if checkpoint is None:
        if settings.device != "cpu":
            from training.networks.devices import require_device

            require_device(settings.device)
        return OwnPlayer(name, "material", None, None, settings, Evaluator.material())

    from training.networks.inference import load

    return OwnPlayer(
        name=name,
        network=checkpoint.architecture.name,
        checkpoint=checkpoint.source,
        digest=checkpoint.digest,
        settings=settings,
        evaluator=load(checkpoint, settings.device, settings.int8),
        loaded=checkpoint,
    )


def resolve_own(text: str, settings: PlayerSettings) -> OwnPlayer:
    """As `resolve`, for a command that cannot use an outside engine."""
    player = resolve(text, settings)
    if not isinstance(player, OwnPlayer):
        raise InputError(
            f"{text!r} is an outside engine. Name a checkpoint, a run, default or material."
        )
    return player


def for_one_game(settings: PlayerSettings) -> PlayerSettings:
    """With no other game to fill its batches, a ResNet takes several leaves by default."""
    if "leaves" in settings.model_fields_set:
        return settings
    return settings.model_copy(update={"leaves": 8 if settings.device == "cpu" else 32})


def _command(text: str, line: str) -> tuple[str, ...]:
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise InputError(f"{text!r}: {str(error).lower()}. Quote it as a shell would.") from error
    if not words:
        raise InputError(f"{text!r} needs the command that starts an engine, as in uci:lc0.")
    return tuple(words)
