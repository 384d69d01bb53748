"""The machine-hours that an agent may launch: none, unless its user granted some."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from delegate.cluster.cloud.job import Document
from delegate.runtime.errors import InputError, SetupError

if TYPE_CHECKING:
    from delegate.runtime.store import Store

VARIABLE = "DELEGATE_CLOUD_GRANT"
CHECKOUT_VARIABLE = "DELEGATE_CHECKOUT"


class Charge(Document):
    logbook: str
    hours: float = Field(ge=0)
    """The job's budget. It covers all of the job's launches, so only the highest counts."""


@dataclass(frozen=True)
class Grant:
    hours: float
    folder: Path
    """The run's own, in which the charges are kept."""

    def to_variable(self) -> dict[str, str]:
        return {VARIABLE: json.dumps({"hours": self.hours, "folder": str(self.folder)})}

    def require(self, charge: Charge) -> int:
        """Refuses a charge that the grant cannot cover. Gives the number of earlier ones."""
        charges = self._charges()
        if total([*charges, charge]) > self.hours + 1e-9:
            left = max(0, self.hours - total(charges))
            state = f"{left:g} of its {self.hours:g}" if self.hours else "no"
            raise InputError(
                f"This job asks for {charge.hours:g} machine-hours, and this run has {state} "
                "machine-hours to spend. Only the user can grant more, with `cloud_hours` under "
                "`limits` in the brief or delegate.toml. Say in SUMMARY.md what you need."
            )
        return len(charges)

    def spend(self, charge: Charge) -> None:
        """Of two launches at once, the one that loses the next key counts again."""
        while not self._ledger.create(f"{self.require(charge) + 1:06}.json", charge.to_json()):
            pass

    @property
    def _ledger(self) -> "Store":
        from delegate.runtime.store import Store  # Slow to load, and every run makes a grant.

        return Store(self.folder / ".charges")

    def _charges(self) -> list[Charge]:
        ledger, charges = self._ledger, list[Charge]()
        while (content := ledger.read(key := f"{len(charges) + 1:06}.json")) is not None:
            charges.append(Charge.parse(content, ledger.name_of(key)))
        return charges


def total(charges: list[Charge]) -> float:
    highest = {each.logbook: each.hours for each in sorted(charges, key=lambda each: each.hours)}
    return sum(highest.values())


def grant_in(environment: Mapping[str, str]) -> Grant | None:
    """None for a person, whose only limit is the budget that they give each job."""
    if VARIABLE not in environment and CHECKOUT_VARIABLE not in environment:
        return None
    try:
        given = json.loads(environment[VARIABLE])
        if math.isfinite(given["hours"]):
            return Grant(given["hours"], Path(given["folder"]))
    except (KeyError, ValueError, TypeError):
        pass
    raise SetupError(f"This is an agent's run, and {VARIABLE} is not as the harness set it.")
