"""The agent's work on the base as it now stands, if the guards allow it."""

from dataclasses import dataclass, replace

from delegate.harness.gate.rejection import Rejection
from delegate.harness.terms import guards
from delegate.harness.terms.guards import Bounds
from delegate.harness.workspace import snapshot
from delegate.harness.workspace.space import Workspace
from delegate.runtime.errors import GitError
from delegate.runtime.templates import listed


@dataclass(frozen=True)
class Merged:
    tip: str
    tree: str
    work: str
    """The worktree's own tree, before the merge."""


class Conflict(Rejection):
    def __init__(self, reason: str, evidence: str, merged: Merged) -> None:
        super().__init__(reason, evidence)
        self.merged = merged
        """With markers in the files that conflict."""


def merge(space: Workspace, bounds: Bounds) -> Merged:
    git, tip = space.repository.git, space.repository.tip(space.run.branch)
    _follow_agents_merge(space, tip)
    work = snapshot.back_up(space)
    if space.run.order.summary_only:
        return Merged(tip, git.tree_of(tip), work.tree)
    _require_fit_for_git(space, work)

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
    merged = Merged(tip, tree, work.tree)
    if result.returncode:
        files, _, messages = report.partition("\n\n")
        paths = files.splitlines()
        reason = (
            f"`{space.run.branch}` has moved, and conflicts with the work in {listed(paths)}. "
            "The worktree now holds the merge. Between conflict markers, the work's side is first."
        )
        if unmarked := [path for path in paths if not guards.markers(git, tree, path)]:
            warning = (
                f"{listed(unmarked)} conflicted with `{space.run.branch}` in a way that markers "
                "cannot show, as a binary or a deleted file does. One side's version was kept."
            )
            space.log.warn(warning)
            reason += f" {warning} Decide which is right."
        evidence = messages.replace(ours, "the work").replace(theirs, space.run.branch)
        raise Conflict(reason, evidence.strip(), merged)
    if found := guards.objections(git, tip, tree, bounds, space.log.secrets.values):
        raise Rejection(" ".join(found))
    return merged


def _follow_agents_merge(space: Workspace, tip: str) -> None:
    """If the agent merged or rebased on the base, its files derive from that newer commit."""
    git = space.git_in(space.worktree)
    met = git.merge_base("HEAD", tip)
    if met and met != space.run.base and git.is_ancestor(space.run.base, met):
        space.log.record(replace(space.run.files, base=met))


def _require_fit_for_git(space: Workspace, work: snapshot.Snapshot) -> None:
    git = space.repository.git
    submodules = [path for path in work.repositories if git.resolve(f"{space.run.base}:{path}")]
    nested = [path for path in work.repositories if path not in submodules]
    kinds = {
        f"are over the limit of {space.config.max_file_mb:g} MB a file": work.too_large,
        "are git repositories of their own": nested,
    }
    found = [
        f"These {kind}, so they must be removed or ignored: {listed(paths)}."
        for kind, paths in kinds.items()
        if paths
    ]
    if submodules:
        found.append(
            f"No change inside a submodule can land: {listed(submodules)}. Describe the change in "
            "the summary, and undo it with `git -C PATH restore .`. Do not remove the submodule."
        )
    if found:
        raise Rejection(" ".join(found))
