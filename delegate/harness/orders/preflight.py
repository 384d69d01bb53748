"""All that can be refused before anything is created."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from delegate.harness.backends.drivers import driver_of
from delegate.harness.config import Config
from delegate.harness.gate import forge
from delegate.harness.state.journal import BRIEF_SNAPSHOT, Journal
from delegate.harness.state.repository import WORKTREES, Repository, require_git
from delegate.harness.state.run import Run
from delegate.harness.terms.brief import Brief, digest_of, load_brief
from delegate.harness.terms.names import SUMMARIES, name_of
from delegate.harness.terms.terms import Staff, staff_of
from delegate.harness.workspace import boundary, shared
from delegate.runtime.errors import InputError
from delegate.runtime.git import Git

_OF_A_RUN = re.compile(r"---\r?\nbrief: ")
_DIGEST = re.compile(r"brief's\s+text\s+has\s+the\s+digest\s+`(\w+)`")


def landed(repository: Repository, name: str, path: Path | None = None) -> Journal | str | None:
    """The run that landed or, as in a fresh clone, the path of the summary that shows it."""
    runs = repository.runs_of(name)
    journal = next(
        (j for j in runs if not (j.run.order.follow_up and j.run.outcome == "discarded")), None
    )
    if journal and path and journal.run.outcome != "discarded":
        other = repository.of(journal.run).root / journal.run.order.brief
        if other.exists() and not other.samefile(path):
            raise InputError(both_named(name, path, other))
    winner = repository.winning_attempt(name)
    if winner and (journal is None or winner.run.started > journal.run.started):
        journal = winner
    if journal is None:
        summary_path = f"{SUMMARIES}/{name}.md"
        text = repository.git.text("HEAD", summary_path) or ""
        return summary_path if _OF_A_RUN.match(text) else None
    run, git = journal.run, repository.git
    if run.outcome != "landed":
        return None
    # The user may have reset the base to before it, or rebased it, or merged and deleted it.
    tips = [git.resolve(ref) or "HEAD" for ref in {run.base_ref, f"refs/heads/{run.branch}"}]
    if not any(_holds(git, tip, run) for tip in tips):
        return None
    is_elsewhere = path and not (repository.of(run).root / run.order.brief).exists()
    if (
        path
        and is_elsewhere
        and (journal.folder / BRIEF_SNAPSHOT).read_text() != load_brief(path).text
    ):
        raise InputError(f"Another brief, {run.order.brief}, has landed as {name}. Rename {path}.")
    return journal


def is_revised(repository: Repository, brief: Brief, found: Journal | str) -> bool:
    """Whether a brief that has landed now has a text that has not. `found` is from `landed`."""
    git, known = repository.git, set()
    if isinstance(found, Journal):
        known.add(digest_of((found.folder / BRIEF_SNAPSHOT).read_text()))
    paths = git.entries("HEAD", SUMMARIES)
    for path in filter(re.compile(rf"{SUMMARIES}/{brief.name}(\.\d+)?\.md").fullmatch, paths):
        text = git.text("HEAD", path) or ""
        stated = _DIGEST.findall(text.rpartition("## Verified")[2])
        known.update(stated)
        # A summary that states none names the commit that has the brief, if that was committed.
        front = re.match(r"---\s+brief: (.+?)\s+status: .*\s+base: ['\"]?(\w+)", text)
        if not stated and front and (committed := git.text(front[2], front[1])):
            known.add(digest_of(committed))
    return bool(known) and brief.digest not in known


def work_has_landed(repository: Repository, name: str, base: str | None = None) -> bool:
    """On the ref `base`, if one is given."""
    found = landed(repository, name)
    if not found and (latest := repository.latest(name)) and latest.run.order.follow_up:
        found = next((j for j in repository.runs_of(name) if j.run.outcome == "landed"), None)
    if not isinstance(found, Journal):
        is_unknown = base and not repository.latest(name)
        there = is_unknown and repository.git.text(str(base), f"{SUMMARIES}/{name}.md")
        return bool(found or _OF_A_RUN.match(there or ""))
    is_elsewhere = base and found.run.order.remote and not _holds(repository.git, base, found.run)
    return not (found.run.order.summary_only or is_elsewhere)


def _holds(git: Git, tip: str, run: Run) -> bool:
    return git.is_ancestor(str(run.landing.commit), tip) or bool(
        git.resolve(f"{tip}:{run.landing.summary}")
    )


def remote_for(
    repository: Repository,
    config: Config,
    branch: str,
    flag: bool | None,
    earlier: Journal | None = None,
) -> str | None:
    """Where a run opens its pull request, if it opens one. The base is then fetched from there."""
    remote = earlier.run.order.remote if earlier else None
    if not (flag if flag is not None else remote or config.pr):
        return None
    remote = remote or repository.remote_of(branch)
    forge.require_tool(repository, config, remote)
    repository.fetch(branch, remote)
    return remote


def both_named(name: str, one: Path, other: Path) -> str:
    return f"{one} and {other} are both named {name}. Rename one."


def require_ready(
    repository: Repository,
    brief: Brief,
    config: Config,
    flagged: tuple[str | None, str | None],
    base: str,
    coming: Collection[str] = (),
) -> None:
    """`coming` names the briefs that will be run before this one if it needs them."""
    require_machine(repository, config)
    journal = repository.latest(brief.name)
    if journal is None or journal.run.is_over:
        _require_free_name(repository, brief.name)
    repository.require_identity()
    for name in map(name_of, brief.settings.after):
        if name not in coming and not work_has_landed(repository, name, base):
            raise InputError(
                f"{brief.name} comes after {name}, which has not landed and is not among these "
                "briefs. Check the name, run that one too, or merge its pull request and pull."
            )
    author, reviewer = staff_of(config, brief.settings, flagged)
    for staff in {author, reviewer if brief.settings.review else author}:
        require_staff(repository, config, staff)


def require_staff(repository: Repository, config: Config, staff: Staff) -> None:
    driver = driver_of(staff.agent)
    driver.require_program(staff.agent)
    driver.require_model(staff, repository.root, config)


def require_machine(repository: Repository, config: Config, is_rehearsal: bool = False) -> None:
    require_git()
    shared.sources(repository.root, config, required=True)
    boundary.require_sandbox(config, is_rehearsal)


def _require_free_name(repository: Repository, name: str) -> None:
    for folder in (repository.root / SUMMARIES, repository.root / WORKTREES):
        if folder.is_file():
            raise InputError(f"{folder} is a file, where runs need a folder. Rename it.")
    if os.path.lexists(worktree := repository.worktree(name)):
        raise InputError(f"{worktree} is in the way. Move it, or rename the brief.")
    for taken in (f"delegate/{name}", "delegate"):
        if repository.git.resolve(f"refs/heads/{taken}"):
            raise InputError(f"The branch `{taken}` is in the way of the run's own. Rename it.")
