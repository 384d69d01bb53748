"""Many runs side by side, each in a process of its own, in the order that `after` sets."""

import graphlib
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path

from delegate.harness.orders import control, holding, preflight, reading
from delegate.harness.orders.control import RunFlags
from delegate.harness.orders.forks import Fork
from delegate.harness.state import waitlist
from delegate.harness.state.log import Viewer
from delegate.harness.state.repository import Repository
from delegate.harness.state.run import ref_of_base
from delegate.harness.terms.brief import Brief, load_brief
from delegate.harness.terms.names import name_of
from delegate.runtime.errors import BusyError, InputError
from delegate.runtime.output import note

# How often a run whose process was killed is continued before the batch gives it up.
RESTARTS = 5
MERGE_POLL_SECONDS = 15


@dataclass(frozen=True)
class Member:
    path: Path
    brief: Brief
    flags: RunFlags

    @property
    def name(self) -> str:
        return self.brief.name

    @property
    def after(self) -> set[str]:
        return set(map(name_of, self.brief.settings.after))


def members_of(paths: Sequence[Path], flags: RunFlags) -> list[Member]:
    """The briefs at `paths`, where a folder stands for its Markdown files."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = [path]
        if path.is_dir():
            inside = (each for each in sorted(path.iterdir()) if not each.name.startswith("."))
            found = [e for e in inside if e.suffix.lower() == ".md" and e.stem.lower() != "readme"]
        if not found:
            raise InputError(f"{path} holds no Markdown files. Name a brief, or a folder of them.")
        files |= {each.resolve(): each for each in found}
    return [
        Member(path, load_brief(path), replace(flags, is_named=path in paths))
        for path in files.values()
    ]


def prepare(repository: Repository, members: Sequence[Member], viewer: Viewer) -> list[Member]:
    """The members as one batch, once nothing that can be foreseen is in their way."""
    by_name: dict[str, Member] = {}
    for member in members:
        if (other := by_name.setdefault(member.name, member)) is not member:
            raise InputError(preflight.both_named(member.name, member.path, other.path))
    try:
        graphlib.TopologicalSorter({each.name: each.after for each in members}).prepare()
    except graphlib.CycleError as error:
        cycle = " after ".join(reversed(error.args[1]))
        raise InputError(f"`after` goes in a circle: {cycle}. Remove one link.") from None
    # Fixed now, as the user may switch branches before the last member starts.
    config, branch = reading.config_for_new_run(repository), repository.current_branch()
    names = sorted(by_name)
    for name in sorted({*names, *(name for each in members for name in each.after)}):
        holding.catch_up(repository, name, viewer)
    base = ref_of_base(
        branch, preflight.remote_for(repository, config, branch, members[0].flags.pr)
    )
    is_continued = any(_is_unfinished_in(names, repository, name) for name in names)
    batch = []
    for each in members:
        # The same command continues a batch, so --again is only for those that never began.
        again = each.flags.again and not (is_continued and _has_begun(repository, each.name))
        flags = replace(each.flags, batch=names, branch=branch, config=config, again=again)
        if not (landed := control.already_landed(repository, each.brief, each.path, flags)):
            earlier = repository.latest(each.name)
            remembered = earlier.run.order if earlier and not earlier.run.is_over else None
            preflight.require_ready(
                repository, each.brief, config, flags.staffing(remembered), base, names
            )
        elif preflight.is_revised(repository, each.brief, landed):
            note(f"{each.path} has changed since it landed. To run it again, name it itself.")
        batch.append(replace(each, flags=flags))
    return batch


def _is_unfinished_in(batch: list[str], repository: Repository, name: str) -> bool:
    journal = repository.latest(name)
    return bool(
        journal
        and journal.run.order.again
        and journal.run.order.batch == batch
        and not journal.run.is_over
    )


def _has_begun(repository: Repository, name: str) -> bool:
    return not waitlist.standing(repository, name)


def may_start(member: Member, ended: Mapping[str, bool], names: set[str]) -> bool | None:
    """None while it must wait. `ended` says of each finished member whether its work landed."""
    needed = member.after & names
    if any(ended.get(name) is False for name in needed):
        return False
    return True if needed <= set(ended) else None


def run_all(
    repository: Repository,
    members: Sequence[Member],
    jobs: int,
    viewer: Callable[[], Viewer],
    awaits_merges: bool,
) -> tuple[dict[str, str], bool]:
    """Take each member as far as it goes. Returns why any was not run, and if we were stopped.

    With `awaits_merges`, a member waits for as long as one before it is an open pull request.
    """
    due = (m for m in members if not control.already_landed(repository, m.brief, m.path, m.flags))
    with waitlist.enlisted(repository, [member.name for member in due]):
        refused, was_stopped = _schedule(repository, members, jobs, viewer, awaits_merges)
    for name, reason in refused.items():
        waitlist.hold(repository, name, reason)
    return refused, was_stopped


def _schedule(
    repository: Repository,
    members: Sequence[Member],
    jobs: int,
    viewer: Callable[[], Viewer],
    awaits_merges: bool,
) -> tuple[dict[str, str], bool]:
    waiting, names = list(members), {member.name for member in members}
    running: dict[int, tuple[Member, Fork]] = {}
    ended: dict[str, bool] = {}
    refused: dict[str, str] = {}
    restarts, proposed, next_look = dict.fromkeys(names, 0), set[str](), 0.0
    try:
        while waiting or running:
            if proposed and time.monotonic() > next_look:
                next_look = time.monotonic() + MERGE_POLL_SECONDS
                for name in list(proposed):
                    holding.catch_up(repository, name, viewer())
                    if (
                        not _is_proposed(repository, name)
                        and not repository.run_lock(name).holder()
                    ):
                        proposed.remove(name)
                        ended[name] = preflight.work_has_landed(repository, name)
            for member in list(waiting):
                verdict = may_start(member, ended, names)
                if verdict is False:
                    late = sorted(name for name in member.after if ended.get(name) is False)
                    refused[member.name] = _held_by(repository, late)
                    ended[member.name] = False
                    waiting.remove(member)
                elif verdict and len(running) < jobs:
                    fork = Fork.of(partial(_run_or_await, repository, member, viewer()))
                    running[fork.process.sentinel] = member, fork
                    waiting.remove(member)
            # A run's own children inherit its sentinel, so this also looks for itself.
            wait(list(running), timeout=0.5 if running or proposed else 0)
            for key, (member, fork) in list(running.items()):
                if fork.process.exitcode is None:
                    continue
                del running[key]
                said = fork.error()
                if fork.was_killed and restarts[member.name] < RESTARTS:
                    restarts[member.name] += 1
                    has_begun = _has_begun(repository, member.name)
                    flags = replace(member.flags, again=member.flags.again and not has_begun)
                    waiting.insert(0, replace(member, flags=flags))
                elif awaits_merges and _is_proposed(repository, member.name):
                    proposed.add(member.name)
                else:
                    ended[member.name] = preflight.work_has_landed(repository, member.name)
                    if said:
                        refused[member.name] = said
    except KeyboardInterrupt:
        return refused | {member.name: "The batch was stopped first." for member in waiting}, True
    finally:
        Fork.stop_all([fork for _, fork in running.values()])
    return refused, False


def _is_proposed(repository: Repository, name: str) -> bool:
    journal = repository.latest(name)
    return bool(journal and journal.run.proposal.address and not journal.run.is_over)


def _held_by(repository: Repository, late: list[str]) -> str:
    if all(_is_proposed(repository, name) for name in late):
        return (
            f"It comes after {', '.join(late)}. Once that is merged, the same command goes on. "
            "With --detach, it waits for that by itself."
        )
    return f"It comes after {', '.join(late)}, which did not land."


def _run_or_await(repository: Repository, member: Member, viewer: Viewer) -> None:
    """If another delegate has the run, its outcome stands. Only if it dies is it taken over."""
    lock, flags = repository.run_lock(member.name), member.flags
    while True:
        with suppress(BusyError):
            control.run_brief(repository, member.path, flags, viewer, brief=member.brief)
            break
        while lock.holder():
            time.sleep(1)
        journal, flags = repository.latest(member.name), replace(flags, again=False)
        if journal and journal.run.outcome:
            break
    waitlist.strike_off(repository, member.name)
