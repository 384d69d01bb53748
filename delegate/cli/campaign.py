"""`delegate campaign`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from delegate.cli.foreground import DetachFlag, Foreground, PrFlag
from delegate.cli.live import LiveView
from delegate.harness.campaigns import leader, page, rehearsing
from delegate.harness.campaigns.leader import Budgets
from delegate.harness.config import AgentName, ModelName
from delegate.harness.orders.control import RunFlags
from delegate.harness.state import overview
from delegate.harness.state.repository import Repository
from delegate.harness.terms.names import CAMPAIGN_PAGES
from delegate.runtime.output import JsonFlag, duration, note, show, show_json
from delegate.runtime.settings import Settings, with_flags


class Hiring(Settings):
    agent: AgentName | None = None
    """The agent: opencode, claude, codex, gemini or acp:COMMAND."""
    model: ModelName | None = None
    """The model, instead of the brief's or the repository's."""


@with_flags
def campaign(
    subject: Annotated[
        str,
        typer.Argument(
            metavar="BRIEF|THEORY", help="A brief with a metric and a scope, or a theory."
        ),
    ],
    budgets: Budgets,
    hiring: Hiring,
    pr: PrFlag = None,
    rehearse: Annotated[
        bool,
        typer.Option("--rehearse", help="Test the setup and forecast the campaign, with no model."),
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Start another campaign, once one has ended.")
    ] = False,
    detach: DetachFlag = False,
    json: JsonFlag = False,
) -> None:
    """Have agents improve a metric or test a theory. The same command continues the campaign."""
    repository = Repository.around(Path.cwd())
    found, flags = (
        leader.subject_of(repository, subject),
        RunFlags(hiring.model, again=again, agent=hiring.agent, pr=pr),
    )
    with Foreground(detach and not rehearse, json) as view:
        if rehearse:
            return _show_forecast(
                rehearsing.rehearse(repository, found, budgets, flags, view), json
            )
        ledger, journal = leader.lead(
            repository, found, budgets, flags, lambda: LiveView(True), view.started
        )
    if not view.was_started:
        note(f"The campaign {found.name} has ended. To start another, add --again.")
    run = (
        overview.describe(repository, journal)
        if journal
        else overview.describe_absent(found.name, f"{CAMPAIGN_PAGES}/{found.name}.md")
    )
    facts = page.as_facts(ledger) | {
        "state": run["state"],
        "page": run["summary"],
        "pull_request": run["pull_request"],
    }
    facts["ended_by"] = facts["ended_by"] or run["state"]
    if json:
        show_json(facts)
    else:
        lines = [
            *_results(facts),
            page.ending_of(ledger),
            *run["warnings"],
            run["pull_request"],
            run["reason"] if run["state"] not in ("landed", "proposed") else "",
            run["summary"] and f"Page: {run['summary']}",
            run["next"],
        ]
        show("\n".join(filter(None, lines)))
    if run["state"] not in ("landed", "proposed"):
        raise typer.Exit(1)
    return None


def _results(facts: dict[str, Any]) -> Iterator[str]:
    rows = [
        [
            idea["name"],
            idea["outcome"] or "under way",
            *(f"{each['prediction']} {each['counts_as']}" for each in idea["verdicts"][:1]),
            idea["title"],
        ]
        for idea in facts["ideas"]
    ]
    yield from ("  ".join(row) for row in rows)
    if (total := facts["total_gain"]) and total["pairs"]:
        estimate, low, high = (
            f"{each:+.3g}{facts['unit']}" for each in (total["estimate"], *total["interval"])
        )
        yield f"Total gain: {estimate}, with a 95% interval of {low} to {high}."
        if facts["includes_others"]:
            yield "That includes other people's commits, which the page names."


def _show_forecast(forecast: dict[str, Any], json: bool) -> None:
    if json:
        return show_json(forecast)
    show("The rehearsal passed: the agent starts, and setup and checks work.")
    show(f"About {forecast['ideas']} ideas fit, if an agent takes ten minutes over each.")
    if "open" in forecast:
        return show(
            f"Open, and affordable as far as is known: {', '.join(forecast['open']) or 'none'}."
        )
    return show(
        f"A pair of measurements takes {duration(forecast['pair_seconds'])}. With up to "
        f"{forecast['most_pairs']} pairs, the smallest gain that it is likely to confirm is "
        f"{forecast['smallest_gain']:.2g}{forecast['unit']}."
    )
