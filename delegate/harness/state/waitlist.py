"""The briefs of a batch that have not started, so that others can see them and stop the batch."""

import json
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from delegate.harness.state.journal import Journal
from delegate.harness.state.repository import WAITING, Repository
from delegate.runtime.files import write_atomically
from delegate.runtime.locks import Lock


@contextmanager
def enlisted(repository: Repository, names: Iterable[str]) -> Iterator[None]:
    """For as long as the block runs, these count as queued, until each is struck off."""
    lock = Lock(_batches(repository) / f"{secrets.token_hex(4)}.lock")
    with lock.held():
        for name in names:
            write_atomically(_entry(repository, name), json.dumps({"batch": lock.path.name}))
        try:
            yield
        finally:
            lock.path.unlink()


def hold(repository: Repository, name: str, reason: str) -> None:
    if _entry(repository, name).exists():
        write_atomically(_entry(repository, name), json.dumps({"reason": reason}))


def strike_off(repository: Repository, name: str) -> None:
    _entry(repository, name).unlink(missing_ok=True)


def standing(repository: Repository, name: str) -> tuple[str, str] | None:
    """`queued` or `held`, and why."""
    try:
        entry = json.loads(_entry(repository, name).read_bytes())
    except FileNotFoundError:
        return None
    if "batch" in entry and Lock(_batches(repository) / entry["batch"]).holder():
        return "queued", ""
    return "held", entry.get("reason", "Its batch ended before it started.")


def in_place_of(
    repository: Repository, name: str, latest: Journal | None
) -> tuple[str, str] | None:
    """A brief's standing, unless it has a run under way, which says more."""
    return standing(repository, name) if latest is None or latest.run.is_over else None


def batch_locks(repository: Repository) -> list[Lock]:
    return [Lock(path) for path in _batches(repository).glob("*.lock")]


def _entry(repository: Repository, name: str) -> Path:
    return repository.folder_of(name) / WAITING


def _batches(repository: Repository) -> Path:
    return repository.git_folder / "delegate" / "batches"
