"""One idea of a campaign as a run: beginning it, running it, and entering its end in the ledger."""

from delegate.harness import runner
from delegate.harness.campaigns.aims import Commission, work_branch
from delegate.harness.campaigns.briefing import briefing
from delegate.harness.orders import control, holding
from delegate.harness.runner import HeldRun
from delegate.harness.state import journal as journals
from delegate.harness.state.ledger import CampaignLedger, Idea, IdeaOutcome, editing
from delegate.harness.state.log import Viewer
from delegate.harness.state.repository import Repository
from delegate.harness.state.run import Order, Run
from delegate.harness.terms import summary
from delegate.runtime.files import write_atomically

MAX_TITLE, MAX_LESSON = 100, 600


def begin(leader: HeldRun, ledger: CampaignLedger, assigned: Commission) -> None:
    """Its journal comes first. If only that is written, the next start makes it again."""
    repository, own, idea = leader.space.repository, leader.log.run.order, assigned.idea
    limits = own.limits | assigned.limits | ({"cost": idea.allowance} if idea.allowance else {})
    order = Order(
        assigned.path, own.model, limits, agent=own.agent, campaign=own.campaign, role=idea.role
    )
    journal = control.begin(
        repository, assigned.brief, leader.terms.config, order, work_branch(leader.log.run)
    )
    write_atomically(journal.folder / journals.EARLIER, "\n" + briefing(repository, ledger, idea))
    with editing(repository, ledger.name) as book:
        book.ideas.append(idea)


def carry_on(repository: Repository, name: str, viewer: Viewer) -> None:
    with holding.taking(repository, name, viewer) as held:
        if not held.log.run.is_over:
            control.carry_on(held)


def needs_a_person(run: Run) -> bool:
    """Whether every other idea would be stopped by what has stopped this one."""
    is_provider_down = run.outcome == "limit" and "outage" in run.status.raise_with
    is_base_at_fault = run.outcome == "blocked" and run.phase == "checking"
    return (
        is_provider_down or is_base_at_fault or (run.outcome == "ready" and not run.landing.doubts)
    )


def settle(
    repository: Repository, campaign: str, name: str, viewer: Viewer, cut_by: str = ""
) -> Idea:
    """Enter how it ended, and remove the worktree of one that did not land. Its backup stays."""
    with holding.taking(repository, name, viewer) as held:
        if held.log.run.phase in ("landing", "clearing") and not held.log.run.is_over:
            runner.land_by_hand(held, summary_only=False, accepts_doubts=False)
        run, hide = held.log.run, held.log.secrets.hide
        written = summary.read_summary(
            held.space.worktree if held.space.worktree.exists() else held.log.folder
        )
        lesson = " ".join(hide(written.sections.get("Result", "")).split())
        with editing(repository, campaign) as book:
            idea = book.idea(name)
            title = hide(written.subject or idea.title or lesson.partition(". ")[0] or "Untitled")
            idea.title, idea.lesson = _short(title, MAX_TITLE), _short(lesson, MAX_LESSON)
            idea.outcome = _outcome(run, idea)
            reason = run.status.reason if run.outcome not in (None, "stopped") else cut_by
            idea.reason = _short(" ".join(reason.split()), MAX_LESSON)
            idea.cost, idea.cost_is_estimate = run.spending.cost, run.spending.is_estimate
            idea.verdicts = run.study.verdicts
            if run.outcome == "landed":
                idea.commit, idea.summary = run.landing.commit, run.landing.summary
        if not run.is_over and idea.outcome != "waits for you":
            runner.discard(held)
    return idea


def _outcome(run: Run, idea: Idea) -> IdeaOutcome:
    match run.outcome:
        case "landed":
            return "landed"
        case "ready":
            return "waits for you"
        case "partial" | "blocked":
            # A confirmed gain is too dear to drop for a check that only a person can mend.
            return "waits for you" if idea.is_confirmed else "given up"
        case "failed":
            return idea.ruling or "failed"
    return "cut short"


def _short(text: str, most: int) -> str:
    whole = text.encode(errors="replace").decode()
    return whole if len(whole) <= most else f"{whole[: most - 1]}…"
