"""Telling a campaign's work from what others landed meanwhile, for which it gets no credit."""

from delegate.harness.workspace import snapshot
from delegate.harness.workspace.space import Workspace
from delegate.research.sources.scope import is_bookkeeping
from delegate.runtime.git import Git


def other_commits(git: Git, first: str, tip: str, own: list[str]) -> list[str]:
    return [
        commit
        for commit in git("rev-list", "--first-parent", "--reverse", f"{first}..{tip}").split()
        if commit not in own and not all(map(is_bookkeeping, git.changed(f"{commit}^", commit)))
    ]


def replayed(space: Workspace, first: str, own: list[str]) -> str | None:
    """The tree of `first` with only the commits `own`. None if others changed the same lines."""
    git = space.repository.git
    with snapshot.scratch_index(space, git, first) as private:
        for commit in sorted(own, key=lambda each: len(git.commits(f"{first}..{each}"))):
            paths = [p for p in git.changed(f"{commit}^", commit) if not is_bookkeeping(p)]
            diff = ("diff-tree", "-p", "--binary", f"{commit}^", commit, "--", *paths)
            patch = git.attempt("--literal-pathspecs", *diff).stdout
            if private.attempt("apply", "--cached", "--whitespace=nowarn", stdin=patch).returncode:
                return None
        return private("write-tree")
