"""The agent's work on the base as it now stands, if the guards allow it."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from delegate.harness.gate.rejection import Rejection
from delegate.harness.terms import guards
from delegate.harness.terms.guards import Bounds
from delegate.harness.workspace import snapshot, submodules
from delegate.harness.workspace.space import Workspace
from delegate.runtime.errors import GitError
from delegate.runtime.templates import code, listed

MAX_ARRIVALS = 10


@dataclass(frozen=True)
class Merged:
    tip: str
    tree: str
    work: str
    """The worktree's own tree, before the merge."""
    caches: list[str] = field(default_factory=list)
    """What was left out of `work`."""


class Conflict(Rejection):
    def __init__(self, reason: str, evidence: str, merged: Merged, warning: str) -> None:
        super().__init__(reason, evidence)
        self.merged = merged
        """With markers in the files that conflict."""
        self.warning = warning


def merge(space: Workspace, bounds: Bounds) -> Merged:
    git, tip = space.repository.git, space.repository.tip_of(space.run)
    _follow_agents_merge(space, tip)
    work = snapshot.back_up(space)
    if space.run.order.summary_only:
        return Merged(tip, git.tree_of(tip), work.tree)
    if found := _unfit_for_git(space, work):
        raise Rejection(" ".join(found))
    try:
        merged = _merged(space, work, tip)
    except Conflict as conflict:
        if conflict.warning:
            space.log.warn(conflict.warning)
        raise
    if found := guards.objections(git, tip, merged.tree, bounds, space.log.secrets.values):
        raise Rejection(" ".join(found))
    return merged


def on_newest_base(space: Workspace) -> Merged | None:
    """The work on a base that has moved, if the worktree can take that without any loss."""
    tip = space.repository.tip_of(space.run)
    _follow_agents_merge(space, tip)
    # A study's verdict is about the code that it ran on, and new code would run it again.
    if tip == space.run.base or space.run.study.commits:
        return None
    work = snapshot.back_up(space)
    with suppress(Conflict):
        return None if work.excess.paths or work.repositories else _merged(space, work, tip)
    return None


def arrivals(space: Workspace, tip: str, *paths: str) -> list[str]:
    """The commits that the base has gained, each with its brief and summary if it has them."""
    found = []
    for message in space.repository.git.log(space.run.base, tip, *paths)[:MAX_ARRIVALS]:
        files = re.findall(r"^(?:Brief|Summary): (.+)", message, re.MULTILINE)
        subject = code(message.partition("\n")[0][:200])
        found.append(f"{subject} ({listed(files)})" if files else subject)
    return found


def _merged(space: Workspace, work: snapshot.Snapshot, tip: str) -> Merged:
    git = space.repository.git
    # Both sides hang from the recorded base, so a rewritten history changes nothing.
    ours = git.commit_tree(work.tree, [space.run.base], "The agent's work")
    theirs = git.commit_tree(f"{tip}^{{tree}}", [space.run.base], "The base as it now stands")
    # In the worktree, which is all that a merge driver gets to see.
    result = space.git_in(space.worktree).attempt(
        "merge-tree", "--write-tree", "--name-only", "--messages", ours, theirs
    )
    tree, _, report = result.stdout.partition("\n")
    if not tree:
        raise GitError(f"git could not merge the work with the base: {result.stderr.strip()}")
    merged = Merged(tip, tree, work.tree, work.caches)
    if not result.returncode:
        return merged
    # Markers are known by these commits, which must therefore outlast git's tidying.
    both = git.commit_tree(tree, [ours, theirs], "The conflict")
    git("update-ref", space.run.ref("conflict"), both)
    files, _, messages = report.partition("\n\n")
    paths, branch = files.splitlines(), space.run.branch
    reason = f"`{branch}` has moved, and conflicts with the work in {listed(paths)}. "
    if first := arrivals(space, tip, *paths[:100]):
        reason += f"What landed first: {', '.join(first)}. "
    reason += (
        "The worktree now holds the merge. Between conflict markers, the work's side is first."
    )
    warning = ""
    if unmarked := [path for path in paths if not guards.is_unresolved(git, tree, path)]:
        warning = (
            f"{listed(unmarked)} conflicted with `{branch}` in a way that markers cannot show, as "
            "a binary or a deleted file does. One side's version was kept."
        )
        reason += f" {warning} Decide which is right."
    evidence = messages.replace(ours, "the work").replace(theirs, branch)
    raise Conflict(reason, evidence.strip(), merged, warning)


def _follow_agents_merge(space: Workspace, tip: str) -> None:
    """If the agent merged or rebased on the base, its files derive from that newer commit."""
    git = space.git_in(space.worktree)
    met = git.merge_base("HEAD", tip)
    if met and met != space.run.base and git.is_ancestor(space.run.base, met):
        space.log.record(replace(space.run.files, base=met))


def _unfit_for_git(space: Workspace, work: snapshot.Snapshot) -> list[str]:
    git, known, found = space.repository.git, submodules.of_base(space), list(work.excess.problems)
    if nested := [path for path in work.repositories if path not in known]:
        found.append(
            "These are git repositories of their own, so they must be removed or ignored: "
            f"{listed(nested)}."
        )
    if edited := [path for path in work.repositories if path in known]:
        found.append(
            f"No change inside a submodule can land: {listed(edited)}. The user has a copy of it. "
            "If the brief needs that change, describe it under `Status: blocked`. If not, undo it "
            "with `git -C PATH restore .`, or by deleting new files. Do not remove the submodule."
        )
    gone = [path for path in known if not git.entries(work.tree, path)]
    modules = git.text(work.tree, ".gitmodules") or ""
    declared = re.findall(r"^\s*path\s*=\s*(.+?)\s*$", modules, re.MULTILINE)
    if gone := [path for path in gone if path in declared or (space.outputs / path).exists()]:
        found.append(
            f"These submodules were removed, but are declared in `.gitmodules` or were edited: "
            f"{listed(gone)}. Put each back, as an empty folder."
        )
    worktree = space.git_in(space.worktree)
    unmerged = {entry.partition("\t")[2] for entry in worktree.paths("ls-files", "--unmerged")}
    if marked := sorted(unmerged & set(guards.with_new_markers(git, space.run.base, work.tree))):
        found.append(f"These files hold conflict markers: {listed(marked)}.")
    return found
