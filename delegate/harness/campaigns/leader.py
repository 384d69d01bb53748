"""A campaign from start to page. It is held by a run of its own, which `stop` and `say` reach."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ConfigDict, Field

from delegate.harness import notify, runner
from delegate.harness.campaigns import ideas, page
from delegate.harness.campaigns.aims import Aim, work_branch
from delegate.harness.campaigns.improving import Improving
from delegate.harness.campaigns.loop import CampaignLoop
from delegate.harness.campaigns.testing import Testing
from delegate.harness.gate import checks, committing, landing, proposing, writeup
from delegate.harness.orders import control, holding, preflight, reading
from delegate.harness.orders.control import RunFlags
from delegate.harness.runner import HeldRun
from delegate.harness.state.decisions import NextStep, end, go
from delegate.harness.state.journal import Journal
from delegate.harness.state.ledger import (
    Campaign,
    CampaignLedger,
    editing,
    leader_of,
    read_ledger,
)
from delegate.harness.state.log import Viewer
from delegate.harness.state.repository import Repository
from delegate.harness.state.run import Landing, Order, ref_of_base
from delegate.harness.terms.brief import Brief, load_brief, parse_brief
from delegate.harness.terms.guards import covers
from delegate.harness.terms.names import CAMPAIGN_PAGES, name_of
from delegate.harness.workspace import boundary, snapshot
from delegate.research.layout import BRIEFS, ID, THEORIES
from delegate.runtime.errors import DelegateError, InputError
from delegate.runtime.gitreader import FILE_MODE, TreeEntry
from delegate.runtime.settings import Settings
from delegate.runtime.templates import listed

DEFAULT_HOURS = 8


class Budgets(Settings):
    model_config = ConfigDict(title="Budget")

    hours: float | None = Field(None, gt=0)
    """Total time, the last measurement included. By default 8."""
    cost: float | None = Field(None, gt=0)
    """Dollars for all the ideas together."""
    ideas: int | None = Field(None, ge=1)
    """How many ideas to try."""
    jobs: int = Field(1, ge=1, le=256)
    """How many agents work at once."""


@dataclass(frozen=True)
class Subject:
    name: str
    brief: Brief
    path: str
    aim: Aim


def subject_of(repository: Repository, text: str) -> Subject:
    """A brief's path, or the name of a theory or of a brief."""
    theory = text.removeprefix(f"{THEORIES}/").removesuffix(".md")
    if (
        ID.fullmatch(theory)
        and (repository.root / THEORIES / f"{theory}.md").is_file()
        and text != f"{theory}.md"
    ):
        name, source = name_of(theory), f"{THEORIES}/{theory}.md"
        return Subject(
            name,
            parse_brief(f"# Test {theory}\n", leader_of(name), source),
            source,
            Testing(theory),
        )
    file = Path(text)
    if not file.is_file():
        earlier = repository.latest(leader_of(name_of(text)))
        file = repository.root / (earlier.run.order.brief if earlier else f"{BRIEFS}/{text}.md")
    if not file.is_file():
        raise InputError(f"{text} is neither a brief nor a theory in {THEORIES}. Check the name.")
    brief, path = load_brief(file), repository.relative(file.parent.resolve() / file.name)
    if not brief.settings.metric or not brief.settings.scope or brief.settings.study:
        raise InputError(
            f"{path} needs a `metric` to improve and a `scope` for ideas, and no `study`."
        )
    return Subject(
        brief.name,
        replace(brief, name=leader_of(brief.name)),
        path,
        Improving(brief, path, brief.settings.metric),
    )


def lead(
    repository: Repository,
    subject: Subject,
    budgets: Budgets,
    flags: RunFlags,
    viewer: Callable[[], Viewer],
    started: Callable[[HeldRun], None],
) -> tuple[CampaignLedger, Journal | None]:
    """Take a campaign as far as it goes. One that has ended elsewhere has no journal."""
    name = leader_of(subject.name)
    holding.catch_up(repository, name, viewer())
    with holding.locked(repository, name):
        journal = repository.latest(name)
        if journal and journal.run.outcome == "proposed":
            if flags.again:
                raise InputError(
                    f"The pull request of {subject.name} is open, and another campaign would "
                    f"replace it. Merge it, or give it up with `delegate discard {subject.name}`."
                )
            return read_ledger(repository, subject.name), journal
        unfinished = journal if journal and not journal.run.is_over else None
        branch = unfinished.run.branch if unfinished else repository.current_branch()
        config = (
            reading.config_of(repository, unfinished)
            if unfinished
            else reading.config_for_new_run(repository)
        )
        remote = (
            unfinished.run.order.remote
            if unfinished
            else preflight.remote_for(repository, config, branch, flags.pr)
        )
        base = ref_of_base(branch, remote)
        ledger = read_ledger(repository, subject.name, base)
        has_ended = (
            bool(ledger.campaigns)
            and not unfinished
            and bool(ledger.current.ended_by or (journal and journal.run.is_over))
        )
        if has_ended and not flags.again:
            return ledger, journal
        staffing = flags.staffing(unfinished.run.order if unfinished else None)
        preflight.require_ready(repository, subject.brief, config, staffing, base)
        if not remote and not unfinished:
            _require_room_to_land(repository, subject)
        _open(repository, subject, budgets, base, is_new=has_ended or not ledger.campaigns)
        order = Order(subject.path, remote=remote, campaign=subject.name, role="leader")
        journal = unfinished or control.begin(repository, subject.brief, config, order, branch)
        control.remember_flags(journal, flags, subject.path, remote)
        held = holding.assemble(repository, journal, subject.brief, config, viewer())
        started(held)
        _advance(held, subject, budgets.jobs, viewer)
        return read_ledger(repository, subject.name), journal


def abandon(repository: Repository, name: str, viewer: Viewer) -> None:
    """End a campaign whose own run was discarded, and put away the ideas that were under way."""
    for idea in read_ledger(repository, name).own_ideas:
        if not idea.outcome and repository.latest(idea.name):
            ideas.settle(repository, name, idea.name, viewer, "The campaign was discarded.")
    with editing(repository, name) as ledger:
        ledger.current.ended_by = ledger.current.ended_by or "discarded"


def _require_room_to_land(repository: Repository, subject: Subject) -> None:
    """Else the night would end at its first success."""
    places = [*(subject.brief.settings.scope or [subject.path]), CAMPAIGN_PAGES]
    edited = repository.git.paths("diff", "--name-only", "HEAD")
    if found := [path for path in edited if any(covers(place, path) for place in places)]:
        raise InputError(
            f"Your uncommitted changes to {listed(found)} would keep the campaign's work from "
            "landing. Commit or stash them."
        )


def _open(
    repository: Repository, subject: Subject, budgets: Budgets, base: str, is_new: bool
) -> None:
    claim = subject.brief.settings.metric
    metric = claim.model_dump() if claim else None
    with editing(repository, subject.name, base) as ledger:
        if not is_new and not ledger.own_ideas:  # Nothing was spent, so it starts afresh.
            ledger.campaigns.pop()
            is_new = True
        if is_new:
            ledger.campaigns.append(
                Campaign(first=repository.git.id_of(base), metric=metric, hours=DEFAULT_HOURS)
            )
        if ledger.current.metric != metric:
            raise InputError(
                f"The metric of {subject.name} has changed since its campaign began. Restore it, "
                f"or end that one with `delegate discard {subject.name}` and give --again."
            )
        for key, value in budgets.model_dump(exclude={"jobs"}, exclude_none=True).items():
            setattr(ledger.current, key, value)


def _advance(held: HeldRun, subject: Subject, jobs: int, viewer: Callable[[], Viewer]) -> None:
    space, log = held.space, held.log
    try:
        if log.run.phase == "landing":
            with space.repository.landing_lock.held():
                landing.recover(space)
        if log.run.phase != "clearing" and not landing.has_landed(space):
            runner.take(log, go("leading"))
            _run_ideas(held, subject, jobs, viewer)
            runner.take(log, _publish(held, read_ledger(space.repository, subject.name)))
        if log.run.outcome is None or landing.has_landed(space):
            writeup.open_path(space).unlink(missing_ok=True)
            runner.take(
                log,
                NextStep(
                    "clearing",
                    outcome="landed",
                    reason=page.ending_of(read_ledger(space.repository, subject.name)),
                ),
            )
    except KeyboardInterrupt:
        runner.take(log, end("stopped", "It was stopped by hand."))
    except (DelegateError, OSError) as error:
        runner.take(log, end("failed", str(error)))
        raise
    finally:
        checks.remove_clean_checkouts(space)
        notify.tell(log, held.terms.config.notify, space.repository.root)


def _run_ideas(held: HeldRun, subject: Subject, jobs: int, viewer: Callable[[], Viewer]) -> None:
    repository, log = held.space.repository, held.log
    log.note_confinement(boundary.describe(held.terms.config, held.space.shell.policy.is_confined))
    ledger, loop = (
        read_ledger(repository, subject.name),
        CampaignLoop(held, subject.aim, jobs, viewer),
    )
    if not repository.git.resolve(branch := f"refs/heads/{work_branch(log.run)}"):
        repository.git("update-ref", branch, ledger.current.first)
    if not ledger.current.ended_by:
        subject.aim.prepare(held, ledger)
        ended_by = loop.run()
        with editing(repository, subject.name) as ledger:
            ledger.current.ended_by = ended_by
    subject.aim.conclude(held, ledger)
    loop.save()


def _publish(held: HeldRun, ledger: CampaignLedger) -> NextStep:
    """Commit the page. It holds no agent's code, so no check runs on it."""
    space, log, git = held.space, held.log, held.space.repository.git
    files = page.files_of(ledger, log.run)
    entries = {path: TreeEntry(FILE_MODE, git.store_text(text)) for path, text in files.items()}
    subject = f"Add the page of the campaign {ledger.name}"
    with log.holding(space.repository.landing_lock, "another run to land") as lock:
        while True:
            tip = space.repository.tip(work_branch(log.run))
            with checks.clean_checkout(space, tip, "page") as folder:
                commit = committing.sign(
                    space, folder, tip, snapshot.with_entries(space, tip, entries), subject
                )
            onto = ledger.current.first if log.run.order.remote else tip
            git("update-ref", log.run.ref("checked"), commit)
            runner.take(
                log,
                go(
                    "landing",
                    Landing(
                        commit,
                        onto,
                        summary=f"{CAMPAIGN_PAGES}/{ledger.name}.md",
                        began=time.time(),
                    ),
                ),
            )
            if log.run.order.remote:
                return replace(
                    proposing.propose(space, f"Campaign: {ledger.name}"), phase="leading"
                )
            step = landing.land(space, lock)
            if step.outcome or step.phase == "clearing":
                return replace(step, phase="leading") if step.outcome else step
