"""The studies and steps that some process is running now, known by the locks that it holds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from delegate.harness.state.repository import Repository
from delegate.research.cache import ENTRY
from delegate.research.checkout import Checkout
from delegate.research.evidence import Run, Study
from delegate.research.layout import RECORDS, REGISTRATION, STUDIES, folder_of
from delegate.research.records import parse_records
from delegate.research.registration import parse_registration
from delegate.runtime.errors import FormatError
from delegate.runtime.locks import Lock


@dataclass(frozen=True)
class RunningStudy:
    root: Path
    run: Run
    pid: int


@dataclass(frozen=True)
class RunningStep:
    folder: Path
    pid: int

    @property
    def kind(self) -> str:
        return self.folder.name.rpartition("-")[0]

    def histories(self) -> list[Path]:
        out = self.folder / "out"
        return sorted([*out.glob("*history.json"), *out.glob("*/*history.json")])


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
    for lock in sorted(checkout.store().local("steps").glob("*/lock")):
        if not lock.with_name(ENTRY).exists() and (pid := Lock(lock).holder()):
            yield RunningStep(lock.parent, pid)


def _checkout_of(repository: Repository, git_folder: Path) -> Path:
    if git_folder != repository.git_folder:
        return (git_folder / (git_folder / "gitdir").read_text().removesuffix("\n")).parent
    return git_folder.parent if git_folder.name == ".git" else repository.root


def _latest_run(root: Path, study: str) -> Run:
    source = folder_of(study)
    folder = root / source
    registration = parse_registration((folder / REGISTRATION).read_bytes(), source)
    content = (folder / RECORDS).read_bytes() if (folder / RECORDS).exists() else b""
    return Study(study, [registration], list(parse_records(content, source))).runs[-1]
