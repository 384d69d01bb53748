"""What the launching machine keeps: each job's files, and the stores that jobs were sent to."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from delegate.cloud.grant import Grant
from delegate.cloud.job_history import JobHistory, job_names
from delegate.cloud.settings import CloudSettings, configured
from delegate.runtime import hashing
from delegate.runtime.errors import BusyError, DelegateError, InputError
from delegate.runtime.files import cache_folder, write_atomically
from delegate.runtime.git import Git
from delegate.runtime.locks import Lock
from delegate.runtime.output import note
from delegate.runtime.settings import nearest


@dataclass(frozen=True)
class LocalState:
    settings: CloudSettings
    grant: Grant | None = None
    """Only an agent has one. A person's only limit is the budget that they give each job."""

    @classmethod
    def here(cls, flags: CloudSettings) -> Self:
        root = Git(Path()).ask("rev-parse", "--show-toplevel")
        return cls(configured(Path(root or "."), flags))

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        """Keep other processes from writing this job's files, or submitting it."""
        with ExitStack() as stack:
            try:
                stack.enter_context(Lock(self.home_of(name) / "lock").held(patience=0))
            except BusyError:
                raise BusyError(f"{name} is being launched by another process. Wait.") from None
            yield

    def home_of(self, name: str) -> Path:
        """For what a person's commands and an agent's share."""
        return _home() / name

    def folder(self, name: str, is_launched: bool) -> Path:
        """Plans have their own folder, so they never change the files of a live job."""
        home = self.grant.folder if self.grant else _home()
        return home / name / ("launched" if is_launched else "planned")

    def remember(self, store: str) -> None:
        """Note a job's store, so that the job can be found again by its name alone."""
        write_atomically(self._stores / hashing.of_text(store)[:16], store)

    def histories(self) -> list[JobHistory]:
        """The jobs in the configured store, and then in the others that jobs were launched to.

        An agent has only those that its run launched.
        """
        if self.grant:
            paid_for = map(JobHistory.at, self.grant.job_locations())
            return [history for history in paid_for if history.launches()]
        own = self.settings.store
        found = [JobHistory(own, name) for name in job_names(own)] if own else []
        for file in sorted(self._stores.glob("[!.]*")):
            store = file.read_text(errors="replace")
            try:
                found += [JobHistory(store, name) for name in job_names(store)]
            except DelegateError as error:
                note(f"warning: {error} To forget that store, delete {file}.")
        return list({history.store.location: history for history in found}.values())

    def history(self, name: str, *aliases: str) -> JobHistory:
        histories = self.histories()
        if found := next((each for each in histories if each.name in (name, *aliases)), None):
            return found
        guess = nearest(name, [each.name for each in histories])
        cure = f"Did you mean {guess}?" if guess else "`delegate cloud status` lists the jobs."
        if self.grant:
            raise InputError(f"This run has launched no job named {name!r:.80}. {cure}")
        raise InputError(f"No job is named {name!r:.80}. {cure} For another store, give --store.")

    @property
    def _stores(self) -> Path:
        return _home() / ".stores"


def _home() -> Path:
    return cache_folder().absolute() / "cloud"
