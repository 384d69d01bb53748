"""What a job keeps under `STORE/cloud/NAME/`: all that is known once its machines are gone."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self, TypeVar

from delegate.cloud.job import CloudDocument, CloudJob, Progress, Start
from delegate.runtime import hashing
from delegate.runtime.errors import BusyError, FormatError
from delegate.runtime.files import write_atomically
from delegate.runtime.store import Store

FOLDER = "cloud"

D = TypeVar("D", bound=CloudDocument)


class JobHistory:
    def __init__(self, store: str, name: str) -> None:
        self.name, self.store = name, Store(store) / f"{FOLDER}/{name}"
        self._saved: dict[str, str] = {}

    @classmethod
    def at(cls, location: str) -> Self:
        store, _, name = location.rpartition(f"/{FOLDER}/")
        return cls(store, name)

    def launches(self) -> list[CloudJob]:
        """Oldest first."""
        return self._documents(CloudJob, "launches")

    def add_launch(self, job: CloudJob) -> None:
        self.store.write(f"launches/{job.launch}.json", job.to_json())

    def starts(self) -> list[Start]:
        """Oldest first."""
        return self._documents(Start, "starts")

    def add_start(self, start: Start) -> None:
        if not self.store.create(f"starts/{start.number:06}.json", start.to_json()):
            raise BusyError(f"Another machine has just begun {self.name}. Give each its own name.")

    def update(self, start: Start, log: bytes) -> None:
        self.store.write(f"starts/{start.number:06}.json", start.to_json())
        self.store.write(f"logs/{start.number:06}.log", log)

    def log_of(self, start: Start) -> str:
        return (self.store.read(f"logs/{start.number:06}.log") or b"").decode(errors="replace")

    def save_results(self, job: CloudJob, root: Path) -> None:
        """Store the changed result files.

        A later file may cite an earlier one. So they are read last to first and stored first to
        last, and no stored file cites a missing one.
        """
        found = [
            (file.relative_to(root).as_posix(), file.read_bytes())
            for path in reversed(job.results)
            for file in _files(root / path)
        ]
        for name, content in reversed(found):
            if self._saved.get(name) != (digest := hashing.of_bytes(content)):
                self.store.write(f"results/{job.launch}/{name}", content)
                self._saved[name] = digest

    def fetch_results(self, job: CloudJob, root: Path) -> None:
        results = self.store / f"results/{job.launch}"
        for name in results.keys():  # noqa: SIM118
            inside = any(Path(name).is_relative_to(path) for path in job.results)
            if not inside or ".." in Path(name).parts:
                raise FormatError(f"{results.name_of(name)} is no result of the job. Remove it.")
            write_atomically(root / name, results.read(name) or b"")

    def _documents(self, kind: type[D], folder: str) -> list[D]:
        return [
            kind.parse(self.store.read(key) or b"", self.store.name_of(key))
            for key in self.store.keys(folder)
            if key.endswith(".json")
        ]


def job_names(store: str) -> list[str]:
    keys = (Store(store) / FOLDER).keys()
    return sorted({found[1] for key in keys if (found := re.match("([^/]+)/launches/", key))})


def mark_of(progress: Progress) -> str:
    """A hash that changes whenever the work has advanced."""
    keys = Store(progress.location).keys()
    signs = "\n".join(key for key in keys if re.search(progress.pattern, key))
    return hashing.of_text(signs)[:16]


def _files(place: Path) -> Iterator[Path]:
    """Hidden files are drafts, which may be gone by the time that they are read."""
    candidates: Sequence[Path] = sorted(place.rglob("*")) if place.is_dir() else [place]
    return (file for file in candidates if file.is_file() and not file.name.startswith("."))
