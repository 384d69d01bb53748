"""`[commits]`: from the revisions that a definition names to the commits that its arms run."""

from contextlib import suppress

from delegate.research.design.definition import Definition, source_of
from delegate.research.design.registration import DamageError, FrozenCommit, parse_registration
from delegate.research.layout import REGISTRATION
from delegate.research.site import Site
from delegate.research.sources.scope import is_bookkeeping
from delegate.runtime.builds import commit_of, setup_of
from delegate.runtime.errors import InputError


def frozen_commits(
    site: Site, study: str, definition: Definition, amending: bool
) -> dict[str, FrozenCommit]:
    """By arm. A revision keeps its registered commit, until an amendment looks it up again."""
    registered = _registered(site, study) if definition.commits else {}
    frozen = {}
    for name, revision in definition.commits.items():
        try:
            commit = _freeze(site, revision, registered.get(revision), amending)
        except InputError as error:
            raise InputError(f"{source_of(study)}: commits.{name}: {error}") from error
        if definition.build is not None:
            commit = commit.model_copy(update={"build": definition.build})
        frozen[revision] = commit
    revisions = {arm: definition.revision_of(arm) for arm in definition.arm_names}
    return {arm: frozen[revision] for arm, revision in revisions.items() if revision is not None}


def _registered(site: Site, study: str) -> dict[str, FrozenCommit]:
    path = site.checkout.folder(study) / REGISTRATION
    with suppress(OSError, DamageError):  # Damage is reported when the study is read.
        commits = parse_registration(path.read_bytes(), str(path)).design.commits
        return {commit.revision: commit for commit in commits.values()}
    return {}


def _freeze(site: Site, revision: str, before: FrozenCommit | None, amending: bool) -> FrozenCommit:
    git = site.checkout.git
    is_here = before is not None and git.resolve(f"{before.id}^{{commit}}") is not None
    if before and not amending:
        if not is_here:
            raise InputError(
                f"{revision!r:.100} was registered as commit {before.id}, which this repository "
                "lacks. Fetch it, or pass --amend REASON to use what the name means now."
            )
        return before
    if before and is_here and git.resolve(revision) is None:  # The branch has been deleted.
        commit = before.id
    else:
        commit = commit_of(git, revision)
    if before and commit != before.id:
        # Registering moves the branch too, and that is no reason to build and measure again.
        if is_here and all(map(is_bookkeeping, git.changed(before.id, commit))):
            commit = before.id
        else:
            site.tell(f"{revision} has moved from {before.id[:12]} to {commit[:12]}.")
    return FrozenCommit(revision=revision, id=commit, build=setup_of(git, commit))
