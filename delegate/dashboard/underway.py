"""The studies and steps that some process is running now, known by the locks that it holds."""

import functools
import math
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from delegate.harness.state.repository import Repository
from delegate.research.checkout import Checkout
from delegate.research.design.registration import parse_registration
from delegate.research.evidence.curves import MAX_HISTORY_BYTES
from delegate.research.evidence.records import parse_records
from delegate.research.evidence.study import Study, StudyRun
from delegate.research.execution.cache import DONE_FILE, locks_of
from delegate.research.layout import RECORDS, REGISTRATION, STUDIES, folder_of
from delegate.runtime.errors import DelegateError, FormatError
from delegate.runtime.locks import Lock
from delegate.runtime.store import Store
from delegate.runtime.store.mirror import mirror_of

BUCKET_SECONDS = 10
"""Between readings of a step's histories from a bucket."""

_Histories = list[tuple[str, bytes]]


@dataclass(frozen=True)
class RunningStudy:
    root: Path
    run: StudyRun
    pid: int


@dataclass(frozen=True)
class RunningStep:
    folder: Path
    pid: int
    out: Store

    @property
    def kind(self) -> str:
        return self.folder.name.rpartition("-")[0]

    def histories(self) -> _Histories:
        """Each file's name and content."""
        # A command's files reach a bucket only once it has ended.
        out = mirror_of(self.out / "..") / "out" if self.out.is_remote else self.out.local("")
        if self.out.is_remote and not out.exists():
            return _watched(self.out.location).latest()
        found = sorted([*out.glob("*history.json"), *out.glob("*/*history.json")])
        with suppress(DelegateError):
            return _read(Store(out), [str(path.relative_to(out)) for path in found])
        return []


class _Watch:
    """Reads a bucket in the background, so that the screen never waits for the network."""

    def __init__(self, location: str) -> None:
        self._out, self._due = Store(location), 0.0
        self._found: _Histories = []

    def latest(self) -> _Histories:
        if time.monotonic() > self._due:
            self._due = math.inf
            threading.Thread(target=self._refresh, daemon=True).start()
        return self._found

    def _refresh(self) -> None:
        with suppress(DelegateError):
            keys = [key for key in self._out.keys() if key.endswith("history.json")]  # noqa: SIM118
            self._found = _read(self._out, [key for key in keys if key.count("/") < 2])
        self._due = time.monotonic() + BUCKET_SECONDS


_watched = functools.lru_cache(16)(_Watch)


def _read(out: Store, keys: list[str]) -> _Histories:
    part = range(MAX_HISTORY_BYTES)
    return [(PurePosixPath(key).name, out.read(key, part) or b"") for key in keys]


def running_studies(repository: Repository) -> Iterator[RunningStudy]:
    """In any checkout of the repository: the user's, an agent's or the harness's own."""
    common = repository.git_folder
    for git_folder in (common, *sorted(common.glob("worktrees/*"))):
        for lock in sorted(git_folder.glob(f"delegate/{STUDIES}/*.lock")):
            # It may be halfway through its registration, or through having its checkout removed.
            with suppress(FileNotFoundError, FormatError):
                if pid := Lock(lock).holder():
                    root = _checkout_of(repository, git_folder)
                    yield RunningStudy(root, _latest_run(root, lock.stem), pid)


def running_steps(checkout: Checkout) -> Iterator[RunningStep]:
    store = checkout.store()
    for lock in sorted(locks_of(store).glob("*/lock")):
        if not lock.with_name(DONE_FILE).exists() and (pid := Lock(lock).holder()):
            yield RunningStep(lock.parent, pid, store / f"steps/{lock.parent.name}/out")


def _checkout_of(repository: Repository, git_folder: Path) -> Path:
    if git_folder != repository.git_folder:
        return (git_folder / (git_folder / "gitdir").read_text().removesuffix("\n")).parent
    return git_folder.parent if git_folder.name == ".git" else repository.root


def _latest_run(root: Path, study: str) -> StudyRun:
    source = folder_of(study)
    folder = root / source
    registration = parse_registration((folder / REGISTRATION).read_bytes(), source)
    content = (folder / RECORDS).read_bytes() if (folder / RECORDS).exists() else b""
    return Study(study, [registration], list(parse_records(content, source))).runs[-1]
