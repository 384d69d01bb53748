"""What a run has spent, against its limits."""

from dataclasses import dataclass

from delegate.harness.config import Limits
from delegate.harness.state.decisions import Limit, exhausted
from delegate.harness.state.journal import Journal
from delegate.harness.state.repository import Repository


@dataclass(frozen=True)
class Budget:
    limits: Limits
    journal: Journal
    repository: Repository

    def spent_by_batch(self) -> float:
        """By this run and those started with it, if one limit covers them all."""
        if self.limits.total_cost is None:
            return 0
        own = self.journal.run
        others = (self.repository.latest(name) for name in own.order.batch if name != own.name)
        runs = (journal.run for journal in others if journal)
        together = (run for run in runs if run.order.batch == own.order.batch)
        return own.spending.cost + sum(run.spending.cost for run in together)

    def exhausted(self) -> Limit | None:
        return exhausted(self.journal.run, self.limits, self.spent_by_batch())
