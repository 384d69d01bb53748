"""What an idea's agent is told of the campaign. It stays short, however many ideas there were."""

import itertools
from contextlib import suppress
from pathlib import Path

from delegate.harness.diffs import diff_of
from delegate.harness.isolation.planting import plant_file
from delegate.harness.state.ledger import CampaignLedger, Figure, Idea
from delegate.harness.state.repository import Repository
from delegate.harness.terms import summary
from delegate.harness.terms.metric import Claim
from delegate.harness.workspace import shared
from delegate.runtime.templates import render

MOST_LANDED, MOST_RECENT, MOST_NEAR, MOST_MESSAGES = 15, 10, 5, 10
FAILURES_BEFORE_A_NEW_COURSE = 5


def briefing(repository: Repository, ledger: CampaignLedger, idea: Idea) -> str:
    ended = [each for each in ledger.ideas if each.outcome]
    failed = [each for each in ended if each.outcome != "landed"]
    older = [each for each in failed[:-MOST_RECENT] if each.confirmation]
    streak = itertools.takewhile(lambda each: each.outcome != "landed", reversed(ended))
    known = ledger.current.calibration
    return render(
        "idea.md",
        idea=idea,
        count=len(ended),
        landed=[each for each in ended if each.outcome == "landed"][-MOST_LANDED:],
        recent=failed[-MOST_RECENT:],
        near=sorted(older, key=lambda each: -(each.confirmation or Figure(estimate=0)).estimate)[
            :MOST_NEAR
        ],
        is_stuck=len(list(streak)) >= FAILURES_BEFORE_A_NEW_COURSE,
        others=_under_way(repository, ledger, idea.name),
        messages=ledger.messages[-MOST_MESSAGES:],
        whole=shared.CAMPAIGN,
        patches=shared.PATCHES,
        unit=unit_of(ledger),
        noise=known and known.changed_noise,
    )


def share(repository: Repository, ledger: CampaignLedger, name: str) -> None:
    """Give a running idea the whole ledger, what the others are trying, and recent patches."""
    worktree = repository.worktree(name)
    ended = [each for each in ledger.ideas if each.outcome]
    text = render(
        "ledger.md", ideas=ended, others=_under_way(repository, ledger, name), unit=unit_of(ledger)
    )
    journal = repository.latest(name)
    if journal and journal.run.phase == "working" and worktree.is_dir():
        with suppress(OSError):  # It may be on its way out.
            plant_file(worktree, shared.CAMPAIGN, text.encode(errors="replace"))
            if not (worktree / shared.PATCHES).exists():
                _share_patches(repository, ended, worktree)


def _share_patches(repository: Repository, ended: list[Idea], worktree: Path) -> None:
    """Two ideas that each fell short may pass together, and need not be written again."""
    for idea in [each for each in ended if each.outcome != "landed"][-MOST_RECENT:]:
        if journal := repository.latest(idea.name):
            patch = "".join(f"{line}\n" for line in diff_of(repository, journal.run))
            plant_file(worktree, f"{shared.PATCHES}/{idea.name}.diff", patch)


def unit_of(ledger: CampaignLedger) -> str:
    return Claim.model_validate(ledger.current.metric).unit if ledger.current.metric else ""


def title_so_far(repository: Repository, idea: Idea) -> str:
    return (summary.read_summary(repository.worktree(idea.name)).subject or idea.title)[:200]


def _under_way(repository: Repository, ledger: CampaignLedger, but: str) -> list[str]:
    others = (each for each in ledger.own_ideas if not each.outcome and each.name != but)
    return [title_so_far(repository, each) or "not yet said" for each in others]
