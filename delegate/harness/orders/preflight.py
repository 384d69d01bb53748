"""All that can be refused before anything is created."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from delegate.harness.backends.drivers import driver_of
from delegate.harness.config import Config
from delegate.harness.state.journal import BRIEF_SNAPSHOT, Journal
from delegate.harness.state.repository import WORKTREES, Repository, require_git
from delegate.harness.terms.brief import Brief, digest_of, load_brief
from delegate.harness.terms.names import SUMMARIES, name_of
from delegate.harness.terms.terms import Staff, staff_of
from delegate.harness.workspace import boundary, shared
from delegate.runtime.errors import InputError

_DIGEST = re.compile(r"brief's\s+text\s+has\s+the\s+digest\s+`(\w+)`")


def landed(repository: Repository, name: str, path: Path | None = None) -> Journal | str | None:
    """The run that landed or, as in a fresh clone, the path of the summary that shows it."""
    journal = repository.latest(name)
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
        return summary_path if re.match(r"---\r?\nbrief: ", text) else None
    run, git = journal.run, repository.git
    if run.outcome != "landed":
        return None
    # The user may have reset the base to before it, or rebased it, or merged and deleted it.
    tip = git.resolve(f"refs/heads/{run.branch}") or "HEAD"
    if not (
        git.is_ancestor(str(run.landing.commit), tip) or git.resolve(f"{tip}:{run.landing.summary}")
    ):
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


def work_has_landed(repository: Repository, name: str) -> bool:
    found = landed(repository, name)
    return not found.run.order.summary_only if isinstance(found, Journal) else bool(found)


def both_named(name: str, one: Path, other: Path) -> str:
    return f"{one} and {other} are both named {name}. Rename one."


def require_ready(
    repository: Repository,
    brief: Brief,
    config: Config,
    flagged: tuple[str | None, str | None],
    coming: Collection[str] = (),
) -> None:
    """`coming` names the briefs that will be run before this one if it needs them."""
    require_machine(repository, config)
    journal = repository.latest(brief.name)
    if journal is None or journal.run.is_over:
        _require_free_name(repository, brief.name)
    repository.require_identity()
    for name in map(name_of, brief.settings.after):
        if name not in coming and not work_has_landed(repository, name):
            raise InputError(
                f"{brief.name} comes after {name}, which has not landed and is not among these "
                "briefs. Check the name, or run that one too."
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
