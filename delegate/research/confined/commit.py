"""The site of an arm that runs a commit's code. That code only reports, as a candidate's does."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from delegate.research.confined import links
from delegate.research.confined.confinement import Confinement
from delegate.research.confined.overlay import Overlay, lay_over, overlay_of
from delegate.research.confined.site import ConfinedSite
from delegate.research.confined.watch import marks_of
from delegate.research.confined.worker_site import WorkerSite
from delegate.research.design.registration import FrozenCommit
from delegate.research.layout import STUDIES, folder_of, is_generated
from delegate.research.site import Performed, Site
from delegate.research.sources.code import code_in
from delegate.research.sources.environment import LOCK_FILES
from delegate.research.sources.scope import CodeScope, is_under
from delegate.research.sources.tree import Files, committed_files, working_files
from delegate.research.steps import Job, Kind, Step
from delegate.runtime import hashing
from delegate.runtime.builds import Build, built
from delegate.runtime.changes import changed_keys
from delegate.runtime.errors import InputError
from delegate.runtime.processes import Place
from delegate.runtime.store import Store
from delegate.runtime.templates import listed


class CommitSite(WorkerSite):
    """The commit is built when a step first needs it."""

    def __init__(
        self, parent: Site, study: str, commit: FrozenCommit, files: Files, overlay: Overlay
    ) -> None:
        super().__init__(parent.checkout)
        self.commit = commit
        self._parent, self._study, self._files, self._overlay = parent, study, files, overlay
        self._marks = Files()
        self._code: dict[Kind, Files] = {}

    @cached_property
    def confinement(self) -> Confinement:
        confinement: Confinement
        if isinstance(self._parent, ConfinedSite):
            confinement = self._parent.confinement.of_commit(self.commit.id, self.commit.build)
        else:
            build = built(self.checkout.git, self.commit.id, self.commit.build, self.tell)
            confinement = _KeptBuild(build)
        lay_over(confinement.folder.resolve(), folder_of(self._study), self._overlay, self._files)
        self._marks = marks_of(confinement.folder, self._watched)
        return confinement

    def store(self) -> Store:
        return self._parent.store()

    def tell(self, text: str) -> None:
        self._parent.tell(text)

    def bucket(self, url: str) -> Store:
        return self._parent.bucket(url)

    def input_name(self, text: str) -> str:
        return f"{text}@{self.commit.id[:12]}" if self._has_own(text) else text

    def find(self, text: str) -> Path | None:
        if self._has_own(text):
            path = self.root / text
            self._reach[text] = links.reach_of(path, lambda real: self._admit(text, real))
        elif found := self._parent.find(text):
            self._reach[text] = links.reach_of(found, lambda _: None)  # The parent has allowed it.
        else:
            return None
        return self._reach[text][0]

    def perform(self, step: Step, job: Job, place: Store) -> Performed:
        """An input that the commit lacks is linked in, so that a command finds it by its name."""
        for text in job.inputs.keys() & self._reach.keys():
            link = Path(os.path.normpath(self.root / text))
            if link.is_relative_to(self.root) and link.parent.resolve() == link.parent:
                link.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    link.symlink_to(self._reach[text][0])
        return super().perform(step, job, place)

    def code_of(self, kind: Kind, step: Step) -> str:
        """Equal for commits that would make the same dataset or network, which is then shared."""
        if not step.reusable:
            return hashing.of_value([self.commit.id, self.commit.build])
        if kind not in self._code:
            own = code_in(self._files, self.reader(), CodeScope(self._study, None), kind)
            locks = {path: self._files[path] for path in LOCK_FILES if path in self._files}
            self._code[kind] = self._installed.get(kind.name, {}) | own | locks
        return hashing.of_value([self._code[kind], dict(step.tools()), self.commit.build])

    def beside_the_commit(self) -> Files:
        """The hashes of the study's files that are laid over it. Raises if a step changed code."""
        now = marks_of(self.root, self._watched)
        if changed := changed_keys(self._marks, now):
            raise InputError(
                f"{listed(changed)} changed in the checkout of commit {self.commit.id[:12]}, so "
                "the last step is not kept. Have steps write to their own folder, DELEGATE_OUT."
            )
        return {path: hashing.of_bytes(file.content) for path, file in self._overlay.items()}

    @cached_property
    def _watched(self) -> list[str]:
        """Other studies lay their own folders over a kept build, so those are left out."""
        return [*(p for p in self._files if not is_under(p, [STUDIES])), *self._overlay]

    @cached_property
    def _todays_files(self) -> Files:
        return working_files(self.checkout.git)

    def _has_own(self, text: str) -> bool:
        """Whether the commit tracks this input, in another version than the working tree's."""
        path = posixpath.normpath(text)
        if is_generated(path) or is_under(path, [folder_of(self._study)]):
            return False
        own = {name: blob for name, blob in self._files.items() if is_under(name, [path])}
        return bool(own) and own != {
            name: blob for name, blob in self._todays_files.items() if is_under(name, [path])
        }


def commit_sites(
    parent: Site, study: str, commits: Mapping[str, FrozenCommit]
) -> dict[str, CommitSite]:
    """By arm. The arms of one revision share a site."""
    if not commits:
        return {}
    git = parent.checkout.git
    files = {id: committed_files(git, id) for id in {commit.id for commit in commits.values()}}
    by_revision = {commit.revision: commit for commit in commits.values()}
    sites = {
        revision: CommitSite(
            parent, study, commit, files[commit.id], overlay_of(git, study, commit.id, files)
        )
        for revision, commit in by_revision.items()
    }
    return {arm: sites[commit.revision] for arm, commit in commits.items()}


@dataclass(frozen=True)
class _KeptBuild:
    """For a study that the user runs: it confines nothing, as for the working tree's steps."""

    build: Build

    @property
    def folder(self) -> Path:
        return self.build.folder

    @contextmanager
    def place(
        self, readable: Sequence[Path] = (), writable: Sequence[Path] = ()
    ) -> Iterator[Place]:
        yield self.build.place()

    def may_read(self, location: str) -> bool:
        return True
