"""The machine-hours that an agent may launch: none, unless its user granted some."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from delegate.cloud.job import CloudDocument
from delegate.runtime.errors import InputError

if TYPE_CHECKING:
    from delegate.runtime.store import Store

SERVICE_VARIABLE = "DELEGATE_CLOUD_SERVICE"
"""`TOKEN@PORT`: where an agent's commands find the harness, which keeps the grant."""


class Charge(CloudDocument):
    logbook: str
    """The location of the job's history."""
    hours: float = Field(ge=0)
    """The job's budget. It covers all of the job's launches, so only the highest counts."""


@dataclass(frozen=True)
class Grant:
    hours: float
    folder: Path
    """Holds the charges and the jobs' files, out of the agent's reach."""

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
        """If another launch takes the next key first, the grant is checked again."""
        while not self._ledger.create(f"{self.require(charge) + 1:06}.json", charge.to_json()):
            pass

    def job_locations(self) -> list[str]:
        """The locations of the histories of the jobs that it has paid for, the latest first."""
        return list(dict.fromkeys(charge.logbook for charge in reversed(self._charges())))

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
