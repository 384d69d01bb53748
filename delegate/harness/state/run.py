"""All that is known about a run, in parts that change independently."""

import time
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from delegate.harness.terms.figures import Figures
from delegate.research.evidence.stated import StatedFinding

Phase = Literal[
    "creating",
    "leading",
    "preparing",
    "working",
    "reviewing",
    "checking",
    "studying",
    "merging",
    "landing",
    "clearing",
]
Outcome = Literal[
    "landed", "proposed", "ready", "partial", "blocked", "limit", "stopped", "failed", "discarded"
]

# A larger number in a journal is damage, and would overflow when shown as a time.
Count = Annotated[int, Field(gt=-(10**15), lt=10**15)]
Amount = Annotated[float, Field(gt=-1e15, lt=1e15)]


@dataclass(frozen=True)
class Status:
    """Where the run stands. Only the runner changes it."""

    phase: Phase = "creating"
    """The step to take next. Each can be repeated without harm."""
    outcome: Outcome | None = None
    """Why no step is being taken."""
    reason: str = ""
    raise_with: str = ""
    """The flag that would raise the limit that ended the run."""
    is_rejection: bool = False
    """Whether it failed by the gate's judgement, and not by an error."""


@dataclass(frozen=True)
class Order:
    """What the user's commands asked for. Flags are remembered for the next command."""

    brief: str
    """The brief's path: from the checkout's root, if it lies within."""
    model: str | None = None
    limits: dict[str, float] = field(default_factory=dict)
    again: bool = False
    may_land: bool = True
    summary_only: bool = False
    batch: list[str] = field(default_factory=list)
    """The names of the runs that were started together."""
    lands_as: str | None = None
    """For one of several attempts, the name of their brief."""
    agent: str | None = None
    remote: str | None = None
    """Where to open a pull request, instead of landing. Its branch is then the base."""
    follow_up: str | None = None
    """What is asked for now, if the brief itself has landed."""
    campaign: str | None = None
    """The name of the campaign that it is a part of."""
    role: Literal["leader", "idea", "study", "proposal"] | None = None
    """Its part in that. The leader has no agent: it starts the others, and lands the page."""


@dataclass(frozen=True)
class WorkingFiles:
    """What the files in the worktree stand for."""

    base: str
    """The commit that they derive from."""
    merged: str | None = None
    """A tree that is to replace them, since the base has moved."""
    stale_summary: str = ""
    """The stamp of a SUMMARY.md that does not count."""


@dataclass(frozen=True)
class Conversation:
    session: str | None = None
    agent: str = "opencode"
    """Whose session that is."""
    used_model: str | None = None
    prompt: str | None = None
    """What the agent is yet to be told."""
    is_resume: bool = False
    """Whether telling it spends a resume."""
    is_objection: bool = False
    """Whether telling it spends a review."""
    sent_back: str = ""
    """Why it was last sent back to work."""


@dataclass(frozen=True)
class Spending:
    resumes: Count = 0
    tokens: Count = 0
    cost: Amount = 0.0
    seconds: Amount = 0.0
    is_estimate: bool = False
    """Whether some price or usage was unknown."""
    local_cost: Amount = 0.0
    """The part of `cost` that was estimated for a model on this machine."""


@dataclass(frozen=True)
class Review:
    objections: Count = 0
    approved: str | None = None
    """The tree that the reviewer approved."""
    objected: str = ""
    """What the last reviewer that objected said."""


@dataclass(frozen=True)
class Measurement:
    pairs: list[list[float]] = field(default_factory=list)
    """The metric, on the base and on the branch."""
    unsteered_pairs: list[list[float]] = field(default_factory=list)
    """The same, with the base's steering files. Empty if that could not run."""
    measured: list[str] = field(default_factory=list)
    """The trees and the claim that `pairs` is a measurement of."""
    finding: str = ""
    """What `pairs` shows, in words."""
    figures: Figures | None = None
    """And in numbers."""
    rivals: str = ""
    """For the best of several attempts, how all of them fared."""


@dataclass(frozen=True)
class StudyProgress:
    fingerprint: str | None = None
    """Of the agent's work when its study was last started."""
    registrations: Count = 0
    commits: list[str] = field(default_factory=list)
    """Those that hold the registrations and the records."""
    verdicts: list[StatedFinding] = field(default_factory=list)
    seconds: Amount = 0.0
    """For which it has run."""
    reported: str | None = None
    """The last of `commits` when the agent was given the report."""


@dataclass(frozen=True)
class Landing:
    commit: str | None = None
    """The commit that passed the checks."""
    onto: str | None = None
    """The tip of the base on which `commit` was built."""
    checked: str | None = None
    """A digest of all that went into `commit`."""
    summary: str | None = None
    """Where in `commit` the summary is."""
    doubts: list[str] = field(default_factory=list)
    """Why only a person may land `commit`."""
    unsteered: str | None = None
    """A digest of what the checks last ran on with the base's steering files."""
    unsteered_failure: str = ""
    """Why they failed there."""
    began: Amount = 0.0
    """When the base was about to be moved."""


@dataclass(frozen=True)
class Proposal:
    """What became of the checked commit in other hands."""

    pushed: str | None = None
    summary: str | None = None
    """Where in `pushed` the summary is."""
    onto: str | None = None
    address: str | None = None
    """Of the pull request."""
    merged_as: str | None = None
    """The commit with which the work reached the base, by a merge, a rebase or a squash."""


@dataclass(frozen=True)
class Setback:
    """What is known of failures that the agent may not have caused."""

    probed: str = ""
    """A digest of the command that was last tried on the base, and of that base."""
    on_base: str = ""
    """A digest of how it failed there. Empty if it passed."""
    told: str = ""
    """The digest of the failure on the base that the agent has been told of."""
    messages: Count = 0
    """How many commit messages a hook has refused."""


@dataclass(frozen=True)
class Wait:
    """What the run's process is waiting for, if anything."""

    reason: str = ""
    until: Amount | None = None

    def __str__(self) -> str:
        when = time.strftime(" until %a %H:%M:%S", time.localtime(self.until)) if self.until else ""
        return f"Waiting{when} for {self.reason}"


@dataclass(frozen=True)
class Remarks:
    """What the summary must tell its reader."""

    confinement: list[str] = field(default_factory=list)
    """How the run's code was confined. A continuation may add to this."""
    refused: list[str] = field(default_factory=list)
    """The addresses that the sandbox refused."""
    warnings: list[str] = field(default_factory=list)


RunPart = (
    Order
    | WorkingFiles
    | Conversation
    | Spending
    | Review
    | Measurement
    | StudyProgress
    | Landing
    | Proposal
    | Setback
    | Wait
    | Remarks
)


@dataclass(frozen=True)
class Run:
    name: str
    number: Count
    """Counts the runs of this name, from 1."""
    checkout: str
    """The user's checkout, from the git folder, so that a repository may be moved."""
    branch: str
    """The base: the branch to land on."""
    owner: str
    """Marks this run's processes."""
    started: Amount

    order: Order
    files: WorkingFiles
    status: Status = Status()
    conversation: Conversation = Conversation()
    spending: Spending = Spending()
    review: Review = Review()
    measurement: Measurement = field(default_factory=Measurement)
    study: StudyProgress = field(default_factory=StudyProgress)
    landing: Landing = field(default_factory=Landing)
    remarks: Remarks = field(default_factory=Remarks)
    proposal: Proposal = Proposal()
    setback: Setback = field(default_factory=Setback)
    wait: Wait = Wait()
    updated: Amount = 0.0
    elapsed: Amount = 0.0
    """The seconds for which a process has held the run, up to `updated`."""

    @property
    def phase(self) -> Phase:
        return self.status.phase

    @property
    def outcome(self) -> Outcome | None:
        return self.status.outcome

    @property
    def base(self) -> str:
        return self.files.base

    @property
    def is_over(self) -> bool:
        return self.outcome in ("landed", "discarded")

    @property
    def base_ref(self) -> str:
        return ref_of_base(self.branch, self.order.remote)

    def ref(self, purpose: str) -> str:
        return f"refs/delegate/{self.name}/{self.number}/{purpose}"


def ref_of_base(branch: str, remote: str | None) -> str:
    return f"refs/remotes/{remote}/{branch}" if remote else f"refs/heads/{branch}"
