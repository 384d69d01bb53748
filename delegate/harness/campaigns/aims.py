"""What a campaign is after: the interface of its two kinds."""

from typing import NamedTuple, Protocol

from delegate.harness.runner import HeldRun
from delegate.harness.state.ledger import CampaignLedger, EndedBy, Idea
from delegate.harness.state.run import Run
from delegate.harness.terms.brief import Brief


class Commission(NamedTuple):
    """For one run."""

    idea: Idea
    brief: Brief
    path: str
    """Where the brief is, or lands."""
    limits: dict[str, float]


class Aim(Protocol):
    def prepare(self, leader: HeldRun, ledger: CampaignLedger) -> None:
        """Before anything is spent. Raises if the campaign could show nothing."""

    def reserve(self, ledger: CampaignLedger) -> float:
        """The seconds that `conclude` needs."""

    def next(
        self, leader: HeldRun, ledger: CampaignLedger, idea: Idea, seconds: float
    ) -> Commission | EndedBy:
        """What `idea` is to do with `seconds` left, or why nothing can start now."""

    def conclude(self, leader: HeldRun, ledger: CampaignLedger) -> None: ...


def work_branch(leader: Run) -> str:
    """Where ideas land. For a pull request, that is a branch of the campaign's own."""
    return (
        f"campaigns/{leader.order.campaign}-{leader.number}"
        if leader.order.remote
        else leader.branch
    )
