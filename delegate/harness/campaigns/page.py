"""The morning page. Its figures are the harness's, and agents' words stay text."""

import itertools
from functools import partial
from typing import Any

from delegate.harness.campaigns.briefing import unit_of
from delegate.harness.state.ledger import CampaignLedger, Idea
from delegate.harness.state.run import Run
from delegate.harness.terms.metric import Claim
from delegate.harness.terms.names import CAMPAIGN_PAGES
from delegate.research.pages.charts import Along, Chart, Trace, draw_charts
from delegate.research.wording import inert
from delegate.runtime.formatting import as_json, with_aligned_tables
from delegate.runtime.output import dollars, duration
from delegate.runtime.templates import render

ENDINGS = {
    "hours": "Its time was spent.",
    "cost": "Its cost budget would not pay for another idea.",
    "ideas": "It tried as many ideas as it was given.",
    "confirmations": "It ran out of confirmations. `--again` starts another, with its own bound.",
    "nothing open": "Nothing that it could afford was open.",
    "discarded": "It was discarded.",
}


def files_of(ledger: CampaignLedger, leader: Run) -> dict[str, str]:
    """By their paths in the repository."""
    stem = f"{CAMPAIGN_PAGES}/{ledger.name}"
    files = {
        f"{stem}.md": page_of(ledger, leader, has_landed=True),
        f"{stem}.json": as_json(ledger.model_dump(mode="json")) + "\n",
    }
    return files | ({f"{stem}.svg": plot} if (plot := _plot(ledger)) else {})


def page_of(ledger: CampaignLedger, leader: Run, has_landed: bool) -> str:
    own = ledger.own_ideas
    page = render(
        "campaign.md",
        ledger=ledger,
        campaign=ledger.current,
        ideas=own,
        leader=leader,
        unit=unit_of(ledger),
        ending=ending_of(ledger),
        has_plot=has_landed and bool(_plot(ledger)),
        cost=dollars(sum(each.cost for each in own), any(each.cost_is_estimate for each in own)),
        inert=inert,
        dollars=dollars,
        duration=duration,
    )
    return with_aligned_tables(page)


def as_facts(ledger: CampaignLedger) -> dict[str, Any]:
    """What `--json` prints."""
    campaign, own = ledger.current, ledger.own_ideas
    private = {"ruling", "tickets", "is_confirmed", "allowance", "campaign"}
    return {
        "name": ledger.name,
        "campaign": len(ledger.campaigns),
        "ideas": [idea.model_dump(mode="json", exclude=private) for idea in own],
        "total_gain": campaign.total_gain and campaign.total_gain.model_dump(mode="json"),
        "other_commits": campaign.other_commits,
        "includes_others": campaign.includes_others,
        "unit": unit_of(ledger),
        "ended_by": campaign.ended_by,
        "confirmations_left": ledger.tickets if campaign.metric else None,
        "cost": sum(idea.cost for idea in own),
        "hours": campaign.seconds / 3600,
    }


def _plot(ledger: CampaignLedger) -> str | None:
    own = ledger.own_ideas
    if not own:
        return None
    if not ledger.current.metric:
        decided = (sum(each.counts_as != "inconclusive" for each in idea.verdicts) for idea in own)
        line = list(enumerate(itertools.accumulate(decided, initial=0)))
        return draw_charts(
            [Chart("Tests decided", {"": Trace([*line])})], Along("Run", {})
        ).decode()
    claim = Claim.model_validate(ledger.current.metric)
    gains = (_gain(idea) or 0 if idea.outcome == "landed" else 0 for idea in own)
    total = list(enumerate(itertools.accumulate(gains, partial(_on_top, claim), initial=0.0)))
    tried = [
        (number, gain) for number, idea in enumerate(own, 1) if (gain := _gain(idea)) is not None
    ]
    # A disaster would flatten all the rest.
    floor = -3 * max([1e-9, *(abs(gain) for _, gain in [*total, *tried] if gain > 0)])
    dots = [(number, gain) for number, gain in tried if gain >= floor or floor > -1e-8]
    title = f"Gain{claim.unit and ' (%)'}: of each idea, and so far"
    return draw_charts([Chart(title, {"": Trace([*total], dots)})], Along("Idea", {})).decode()


def _on_top(claim: Claim, so_far: float, gain: float) -> float:
    """A share is one of what the earlier gains have left."""
    if not claim.is_relative:
        return so_far + gain
    return so_far + gain * (1 + (so_far if claim.better == "higher" else -so_far) / 100)


def _gain(idea: Idea) -> float | None:
    figure = idea.confirmation or idea.screen
    return figure.estimate if figure else None


def ending_of(ledger: CampaignLedger) -> str:
    return ENDINGS.get(ledger.current.ended_by or "", "It has not ended.")
