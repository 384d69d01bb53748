"""A campaign that tests a theory: its open predictions first, and then those that an agent adds."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from delegate.harness.campaigns.aims import Commission, work_branch
from delegate.harness.gate import checks
from delegate.harness.gate.predictions import MARK
from delegate.harness.runner import HeldRun
from delegate.harness.state.ledger import CampaignLedger, EndedBy, Idea
from delegate.harness.terms.brief import parse_brief
from delegate.research.actions.scaffold import draft_brief
from delegate.research.design.theory import require_stated
from delegate.research.layout import BRIEFS, THEORIES
from delegate.research.pages.status import read_program
from delegate.research.program.standing import PredictionStanding, TheoryStanding
from delegate.runtime.errors import InputError
from delegate.runtime.templates import render

TRIES = 2
"""At one prediction. Each further attempt faces a stricter level."""
STUDY_SHARE = 0.8
"""Of the time left. The rest is the agent's."""


@dataclass(frozen=True)
class Testing:
    theory: str

    def prepare(self, leader: HeldRun, ledger: CampaignLedger) -> None:
        with checks.clean_checkout(leader.space, ledger.current.first, "theory") as folder:
            standing_in(folder, self.theory)

    def reserve(self, ledger: CampaignLedger) -> float:
        return 0

    def next(
        self, leader: HeldRun, ledger: CampaignLedger, idea: Idea, seconds: float
    ) -> Commission | EndedBy:
        own, tip = ledger.own_ideas, leader.space.repository.tip(work_branch(leader.log.run))
        with checks.clean_checkout(leader.space, tip, "theory") as folder:
            standing = standing_in(folder, self.theory)
            if chosen := best_afforded(standing, own, STUDY_SHARE * seconds):
                path, text = draft_brief(folder, standing, chosen.id)
                tested = {"prediction": chosen.id, "wording": chosen.wording}
                idea = idea.model_copy(
                    update={"role": "study", "title": f"Test {chosen.id}", **tested}
                )
                minutes = min(STUDY_SHARE * seconds / 60, leader.terms.limits.study_minutes)
                return Commission(
                    idea, parse_brief(text, idea.name, path), path, {"study_minutes": minutes}
                )
        last = max((n for n, each in enumerate(own) if each.role == "proposal"), default=-1)
        has_news = last < 0 or any(each.verdicts for each in own[last:])
        if not has_news or any(each.outcome is None for each in own):
            return "nothing open"
        text = render(
            "propose-brief.md", standing=standing, mark=MARK, minutes=STUDY_SHARE * seconds / 60
        )
        idea = idea.model_copy(update={"role": "proposal", "title": "Propose predictions"})
        path = f"{BRIEFS}/{idea.name}.md"
        return Commission(idea, parse_brief(text, idea.name, path), path, {})

    def conclude(self, leader: HeldRun, ledger: CampaignLedger) -> None:
        pass


def standing_in(root: Path, theory: str) -> TheoryStanding:
    for standing in read_program(root).theories:
        if standing.theory.id == theory:
            require_stated(theory, standing.theory.predictions)
            return standing
    raise InputError(
        f"{THEORIES}/{theory}.md is not committed, or cannot be read. `delegate status` says which."
    )


def best_afforded(
    standing: TheoryStanding, ideas: list[Idea], seconds: float
) -> PredictionStanding | None:
    """Of the open ones that fit: the least tried, and then the cheapest."""
    tries = Counter(idea.prediction for idea in ideas)
    busy = {idea.prediction for idea in ideas if idea.outcome is None}
    fitting = [
        each
        for each in standing.predictions
        if each.is_open
        and each.id not in busy
        and tries[each.id] < TRIES
        and seconds_for(each) <= seconds
    ]
    return min(fitting, key=lambda each: (tries[each.id], seconds_for(each)), default=None)


def seconds_for(prediction: PredictionStanding) -> float:
    """What its longest study took. One that left it open can hardly have been too large."""
    runs = (each.attempt.run for each in prediction.evidence)
    steps = (
        {done.key: done.seconds or 0 for r in run.records for done in r.steps.values()}
        for run in runs
    )
    return max((sum(each.values()) for each in steps), default=0)
