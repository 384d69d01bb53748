"""A campaign's ledger. It lives in git, so that no restart and no clone refills its budget."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from pydantic import BaseModel, Field

from delegate.harness.state.repository import Repository
from delegate.harness.terms.names import CAMPAIGN_PAGES
from delegate.harness.terms.tickets import tickets_left
from delegate.research.evidence.stated import StatedFinding
from delegate.runtime.locks import Lock
from delegate.runtime.stored import Format

FORMAT = Format(1)
IdeaOutcome = Literal[
    "landed", "screened out", "not confirmed", "failed", "given up", "cut short", "waits for you"
]
EndedBy = Literal["hours", "cost", "ideas", "confirmations", "nothing open", "discarded"]


class Figure(BaseModel):
    """A gain. Positive is better."""

    estimate: float
    interval: tuple[float, float] | None = None
    pairs: int = 0


class Idea(BaseModel):
    name: str
    """Of its run."""
    campaign: int
    role: Literal["idea", "study", "proposal"] = "idea"
    title: str = ""
    ruling: IdeaOutcome | None = None
    """The gate's, which becomes the outcome once the run has been put away."""
    outcome: IdeaOutcome | None = None
    reason: str = ""
    lesson: str = ""
    """The agent's own words."""
    screen: Figure | None = None
    confirmation: Figure | None = None
    value: float | None = None
    """The metric with its change, in the confirmation."""
    tickets: list[str] = Field(default_factory=list)
    """A digest of what each of its confirmations measured."""
    is_confirmed: bool = False
    prediction: str | None = None
    wording: str = ""
    """Of the prediction. It says so if an agent proposed it."""
    verdicts: list[StatedFinding] = Field(default_factory=list)
    allowance: float | None = None
    """The dollars that it may spend."""
    cost: float = 0
    cost_is_estimate: bool = False
    commit: str | None = None
    summary: str | None = None


class Calibration(BaseModel):
    """The metric, with the same commit on both sides."""

    value: float
    noise: float
    """The standard deviation of a pair's gain."""
    spread: float
    """The same, if the two sides had different seeds."""
    pair_seconds: float
    setup_seconds: float

    @property
    def changed_noise(self) -> float:
        """With one seed on both sides a commit agrees with itself, but a changed one need not."""
        return max(self.noise, self.spread)


class Campaign(BaseModel):
    first: str
    """The commit that it started from."""
    metric: dict[str, Any] | None = None
    hours: float
    cost: float | None = None
    ideas: int | None = None
    seconds: float = 0
    """Spent so far."""
    calibration: Calibration | None = None
    ended_by: EndedBy | None = None
    total_gain: Figure | None = None
    other_commits: list[str] = Field(default_factory=list)
    """Those that landed meanwhile, and are not the campaign's."""
    includes_others: bool = False
    """Whether the total gain includes them, since the ideas could not be had without them."""


class CampaignLedger(BaseModel):
    format: int = FORMAT.version
    name: str
    serial: int = 0
    """Grows with each change."""
    campaigns: list[Campaign] = Field(default_factory=list)
    """Each `--again` adds one."""
    ideas: list[Idea] = Field(default_factory=list)
    messages: list[str] = Field(default_factory=list)

    @property
    def current(self) -> Campaign:
        return self.campaigns[-1]

    @property
    def own_ideas(self) -> list[Idea]:
        return [idea for idea in self.ideas if idea.campaign == len(self.campaigns)]

    @property
    def tickets(self) -> int:
        own = self.own_ideas
        return tickets_left(
            sum(len(idea.tickets) for idea in own), sum(idea.outcome == "landed" for idea in own)
        )

    def idea(self, name: str) -> Idea:
        return next(idea for idea in reversed(self.ideas) if idea.name == name)


def leader_of(campaign: str) -> str:
    return f"{campaign}-campaign"


def read_ledger(repository: Repository, name: str, base: str | None = None) -> CampaignLedger:
    """With a `base`, the copy that has landed there counts if it is the later one."""
    sources = [_ref(name), *([f"{base}:{CAMPAIGN_PAGES}/{name}.json"] if base else [])]
    found = (
        FORMAT.parse(CampaignLedger.model_validate, content, source, "Restore it from git.")
        for source, content in repository.git.objects(sources).items()
    )
    return max(found, key=lambda ledger: ledger.serial, default=CampaignLedger(name=name))


@contextmanager
def editing(repository: Repository, name: str, base: str | None = None) -> Iterator[CampaignLedger]:
    with Lock(repository.git_folder / "delegate" / "campaigns" / f"{name}.lock").held():
        ledger = read_ledger(repository, name, base)
        yield ledger
        ledger.serial += 1
        repository.git(
            "update-ref", _ref(name), repository.git.store_text(ledger.model_dump_json())
        )


def _ref(name: str) -> str:
    return f"refs/delegate/campaigns/{name}.json"
