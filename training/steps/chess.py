"""What all chess steps have in common."""

import importlib
from typing import ClassVar

from delegate.research.design.grid import flattened
from delegate.research.steps import Input, Step
from delegate.runtime import hashing
from delegate.runtime.settings import S
from engine.build import require_fresh_build
from training.arena.play.entrants import identity, stockfish_at
from training.networks.runs import DEFAULT

DATASET, NETWORK = "dataset", "network"
LIMITS_OF_TIME = ("minutes", "movetime", "tc")


class ChessStep(Step):
    """A subclass also derives from its stage's settings, so a study has the command's keys."""

    loads: ClassVar[tuple[str, ...]] = tuple(
        f"training.networks.{module}"
        for module in ("inference", "runs", "cpu", "families.resnet.graph")
    )
    """The modules that it imports only when it runs."""

    def warm_up(self) -> None:
        for module in self.loads:
            importlib.import_module(module)
        for device in sorted(self.devices() - {"cpu"}):
            import torch

            torch.zeros(1, device=device)  # This starts the driver.

    def require_ready(self) -> None:
        require_fresh_build()
        for device in sorted(self.devices() - {"cpu"}):
            from training.networks.devices import require_device

            require_device(device)

    def devices(self) -> set[str]:
        return {getattr(self, "device", "cpu")}

    def depends_on_time(self) -> bool:
        settings = flattened(self.filled_in()).items()
        has_a_limit = any(
            value and key.rpartition(".")[2] in LIMITS_OF_TIME for key, value in settings
        )
        return has_a_limit or super().depends_on_time()

    def may_stop_early(self) -> bool:
        return bool(getattr(self, "precision", None))

    def narrowed(self, stage: type[S], **replaced: object) -> S:
        """The stage's own settings, with the seed and the inputs of one job put in."""
        own = {key: getattr(self, key) for key in stage.model_fields if hasattr(self, key)}
        return stage.model_validate(own | replaced)


def stockfish_version(program: str | None) -> dict[str, str]:
    found = stockfish_at(program)
    return {program or "stockfish": identity(found.name, hashing.of_path(found.path))}


def stored_network(key: str, text: str | None) -> list[Input]:
    """The shipped network is no input, and nor is `material`: they are part of the code."""
    return [] if text in (None, DEFAULT, "material") else [Input(key, str(text), NETWORK)]
