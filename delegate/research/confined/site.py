"""The site of a candidate's steps. The harness decides, and the candidate's code only reports."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from delegate.research.checkout import Checkout
from delegate.research.confined import links
from delegate.research.confined.client import Worker
from delegate.research.confined.confinement import CandidateConfinement
from delegate.research.confined.watch import CheckoutWatch
from delegate.research.confined.worker_site import WorkerSite
from delegate.research.layout import DEFINITION, STUDIES, is_generated
from delegate.research.sources.code import code_in, installed_code
from delegate.research.sources.scope import CodeScope
from delegate.research.sources.tree import Files, working_files
from delegate.research.steps import Kind
from delegate.runtime import hashing
from delegate.runtime.errors import InputError
from delegate.runtime.store import Store, absolute
from delegate.runtime.templates import listed


class ConfinedSite(WorkerSite):
    def __init__(
        self,
        checkout: Checkout,
        confinement: CandidateConfinement,
        store: Store,
        tell: Callable[[str], None],
    ) -> None:
        super().__init__(checkout)
        self._confinement, self._store, self._tell = confinement, store, tell
        self._watch = CheckoutWatch(self.root, checkout.git)
        self._worker = Worker.of(confinement)  # Before any step can change what is installed.
        self._files = working_files(checkout.git)
        self._read_committed = links.reader_within(checkout.root.resolve())

    @property
    def confinement(self) -> CandidateConfinement:
        return self._confinement

    @cached_property
    def untrusted_tag(self) -> str:
        """A hash of all the candidate's code, since an untrusted step may run any of it."""
        return hashing.of_value({p: blob for p, blob in self._files.items() if _may_run(p)})

    def store(self) -> Store:
        return self._store

    def tell(self, text: str) -> None:
        self._tell(text)

    def find(self, text: str) -> Path | None:
        if "\0" in text:
            return None
        main = self.checkout.main.resolve()
        for path in (self.root / text, main / text):
            if os.path.exists(path):  # noqa: PTH110
                self._reach[text] = links.reach_of(path, lambda real: self._admit(text, real))
                return self._reach[text][0]
        # Refuse a missing path too, or the error would tell the candidate which files exist.
        if not (wanted := Path(os.path.realpath(main / text))).is_relative_to(main):
            self._admit(text, wanted)
        return None

    def bucket(self, url: str) -> Store:
        self._admit(url, absolute(url))
        return Store(url)

    def code(self, scope: CodeScope, used: Iterable[Kind]) -> dict[str, Files]:
        kinds = list(used)
        code = self._code(scope, kinds)

        def is_code(path: str) -> bool:
            return any(scope.holds(path, kind) or path in code[kind.name] for kind in kinds)

        def matters(path: str) -> bool:
            inputs = (each for reach in self._reach.values() for each in reach)
            return is_code(path) or any((self.root / path).is_relative_to(each) for each in inputs)

        if unlike := self._watch.unlike_the_commit(matters):
            raise InputError(
                f"`setup` changed {listed(unlike)}, so the study would not run on the commit. "
                "Commit what it makes of them, or have it leave them alone."
            )
        if changed := self._watch.changes(is_code):
            raise InputError(
                f"The study changed {listed(changed)} in the repository, so its last step is not "
                "kept. Have steps write to their own folder, DELEGATE_OUT."
            )
        return code

    def _code(self, scope: CodeScope, kinds: list[Kind]) -> dict[str, Files]:
        if not self._worker.is_the_candidates:
            return {
                k.name: installed_code(k, self.checkout.root) or self._committed(scope, k)
                for k in kinds
            }
        return {k.name: self._installed.get(k.name, {}) | self._committed(scope, k) for k in kinds}

    def _committed(self, scope: CodeScope, kind: Kind) -> Files:
        return code_in(self._files, self._read_committed, scope, kind)


def _may_run(path: str) -> bool:
    """Prose and definitions are left out, so that an amendment repeats only what it touches."""
    is_definition = path.startswith(f"{STUDIES}/") and path.endswith(f"/{DEFINITION}")
    return not (is_generated(path) or is_definition or path.endswith(".md"))
