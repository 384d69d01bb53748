"""What a person can do to a run that exists: speak to it, join it, land it, discard it."""

from collections.abc import Callable
from dataclasses import replace

from delegate.harness import runner
from delegate.harness.backends.drivers import driver_of
from delegate.harness.orders import preflight
from delegate.harness.orders.control import carry_on, follow_up, give_up
from delegate.harness.orders.holding import catch_up, taking
from delegate.harness.runner import HeldRun
from delegate.harness.state import inbox, waitlist
from delegate.harness.state.journal import Journal
from delegate.harness.state.ledger import leader_of, read_ledger
from delegate.harness.state.log import Viewer
from delegate.harness.state.repository import Repository
from delegate.harness.state.run import Run
from delegate.harness.terms import summary
from delegate.harness.terms.names import name_of
from delegate.harness.workspace import boundary
from delegate.harness.workspace.space import Workspace
from delegate.runtime.errors import BusyError, InputError

_ATTACHED = (
    "A person opened the conversation while the run was stopped, outside its limits and sandbox."
)


def say(
    repository: Repository, name: str, text: str, viewer: Viewer, started: Callable[[HeldRun], None]
) -> Journal:
    """Get `text` to the agent. A run that nobody holds is continued, and `started` is called.

    If it has landed, a follow-up begins.
    """
    if not text.strip():
        raise InputError("The message is empty. Give the text after the run's name.")
    slug = name_of(name)
    leader = repository.latest(leader_of(slug.removesuffix("-campaign")))
    if leader and leader.run.order.role and not leader.run.is_over:
        if leader.run.outcome == "proposed":
            raise InputError(
                f"{name} has ended, so no agent gets the message. Review its pull request."
            )
        inbox.post(leader.folder, text)
        return leader
    catch_up(repository, slug, viewer)
    if preflight.landed(repository, slug):
        return follow_up(repository, slug, text, viewer, started)
    journal = repository.find(name)
    if journal.run.is_over or journal.run.phase == "clearing":
        raise InputError(f"{name} is over, so no agent gets the message. Run its brief again.")
    is_held = repository.run_lock(journal.run.name).holder()
    if is_held and journal.run.outcome:
        raise BusyError(
            f"{name} is open in `delegate attach`, or is being ranked. Try again later."
        )
    inbox.post(journal.folder, text)
    if is_held or journal.run.order.role:  # Only its campaign continues a part of one.
        return journal
    with taking(repository, name, viewer) as held:
        preflight.require_machine(held.space.repository, held.terms.config)
        preflight.require_staff(held.space.repository, held.terms.config, held.terms.author)
        carry_on(held, started, has_message=True)
        return held.log.journal


def attach(repository: Repository, name: str, viewer: Viewer) -> int:
    """Open the run's conversation in opencode, and return its exit code."""
    journal = repository.find(name)
    run = journal.run
    if run.is_over or run.conversation.session is None:
        raise InputError(
            f"{name} has no conversation to join. Read it with `delegate logs {name}`."
        )
    worktree = repository.of(run).worktree(run.name)
    if not (attach := driver_of(run.conversation.agent).attach):
        raise InputError(
            f"{run.conversation.agent} has no conversation that another program can join. Use "
            f"`delegate logs -f {name}` and `delegate say {name} TEXT`."
        )
    if repository.run_lock(run.name).holder():
        return attach(journal.folder, worktree, run.conversation.session, True)
    with taking(repository, name, viewer) as held:
        held.log.warn(_ATTACHED)
        return attach(journal.folder, worktree, run.conversation.session, False)


def land(
    repository: Repository,
    name: str,
    summary_only: bool,
    viewer: Viewer,
    is_by_hand: bool = True,
    pr: bool | None = None,
) -> Journal:
    """Check and land what the worktree holds now, without the agent."""
    repository.require_identity()
    catch_up(repository, name_of(name), viewer)
    with taking(repository, name, viewer) as held:
        boundary.require_sandbox(held.terms.config)
        if held.log.run.outcome == "discarded" or runner.is_being_discarded(held.log.run):
            raise InputError(f"{name} was discarded. Its work is under {held.log.run.ref('work')}.")
        if held.log.run.outcome == "landed":
            return held.log.journal
        if held.log.run.order.role and not _is_left_to_a_person(repository, held.log.run):
            raise InputError(
                f"{name} is part of a campaign, which alone lands it. Run the campaign again."
            )
        if held.log.run.order.lands_as and (winner := _landed_rival(held.space)):
            raise InputError(f"{winner} has landed in its place. Use `delegate discard {name}`.")
        if held.log.run.phase not in ("landing", "clearing"):
            _require_summary(held.space, summary_only)
            remote = preflight.remote_for(
                repository, held.terms.config, held.log.run.branch, pr, held.log.journal
            )
            held.log.record(replace(held.log.run.order, remote=remote))
        runner.land_by_hand(held, summary_only, accepts_doubts=is_by_hand)
        return held.log.journal


def _is_left_to_a_person(repository: Repository, run: Run) -> bool:
    ideas = read_ledger(repository, str(run.order.campaign)).ideas
    return any(idea.name == run.name and idea.outcome == "waits for you" for idea in ideas)


def withdraw(repository: Repository, name: str) -> bool:
    """Forget that a batch held a brief back. True if that leaves no run to discard."""
    standing = waitlist.standing(repository, name)
    if standing and standing[0] == "queued":
        raise BusyError(f"A batch is about to run {name}. Stop it first: delegate stop --all")
    is_all = waitlist.in_place_of(repository, name, repository.latest(name)) is not None
    waitlist.strike_off(repository, name)
    return is_all


def discard(repository: Repository, name: str, viewer: Viewer) -> Journal:
    catch_up(repository, name_of(name), viewer)
    with taking(repository, name, viewer) as held:
        if held.log.run.outcome == "landed":
            raise InputError(
                f"{name} has landed. Undo it with `git revert {held.log.run.landing.commit}`."
            )
        if not held.log.run.is_over:
            give_up(held)
        return held.log.journal


def _landed_rival(space: Workspace) -> str | None:
    journals = map(space.repository.latest, space.run.order.batch)
    return next((j.run.name for j in journals if j and j.run.outcome == "landed"), None)


def _require_summary(space: Workspace, summary_only: bool) -> None:
    # After a run was continued, its earlier summary is still good as a negative result.
    stale = "" if summary_only and space.run.conversation.session else space.run.files.stale_summary
    folder = space.worktree if space.worktree.exists() else space.log.folder  # Which has a copy.
    written, name = summary.read_summary(folder, stale), space.run.name
    path = space.repository.relative(space.worktree / summary.name_in(space.worktree))
    if space.run.phase in ("creating", "preparing"):
        raise InputError(f"The worktree of {name} is not set up yet. Continue with `delegate run`.")
    if written.problems:
        raise InputError(
            f"{name} has no summary to land. {' '.join(written.problems)} Write {path}, or let "
            "the agent continue with `delegate run`."
        )
    if written.status != "done" and not summary_only:
        raise InputError(
            f"{name} is {written.status}, not done. Keep its summary with `delegate land {name} "
            f"--summary-only`, or finish the work and set `Status: done` in {path}."
        )
