"""Taking hold of a run: its lock, and then its parts."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from delegate.harness import runner
from delegate.harness.backends.opencode.settings import read_settings
from delegate.harness.config import Config
from delegate.harness.isolation.home import settings_files
from delegate.harness.isolation.secrecy import find_secrets
from delegate.harness.isolation.shell import Shell
from delegate.harness.orders import reading
from delegate.harness.runner import HeldRun
from delegate.harness.state import merges
from delegate.harness.state.journal import Journal
from delegate.harness.state.log import Log, Viewer
from delegate.harness.state.repository import Repository
from delegate.harness.terms.brief import Brief
from delegate.harness.terms.terms import terms_of
from delegate.harness.workspace import boundary, shared
from delegate.harness.workspace.space import SANDBOXES, Workspace
from delegate.runtime.errors import BusyError, SetupError
from delegate.runtime.output import note


@dataclass(frozen=True)
class Rehearsal:
    variables: Mapping[str, str]
    """They put the scripted model behind the agent."""
    original: Path
    """The checkout that was cloned."""


def locked(repository: Repository, name: str) -> AbstractContextManager[None]:
    return repository.run_lock(name).held_or_refused(
        lambda pid: (
            f"{name} is already running, in process {pid}. Follow it with "
            f"`delegate logs -f {name}`, or stop it with `delegate stop {name}`."
        )
    )


@contextmanager
def taking(repository: Repository, name: str, viewer: Viewer) -> Iterator[HeldRun]:
    """An existing run, on the brief as it last read it."""
    name = repository.find(name).run.name
    with locked(repository, name):
        yield as_it_was(repository, repository.find(name), viewer)


def catch_up(repository: Repository, name: str, viewer: Viewer) -> None:
    """Close a run whose work has been merged elsewhere, after asking its remote."""
    journal = repository.latest(name)
    if not journal or journal.run.is_over or not journal.run.landing.commit:
        return
    if remote := journal.run.order.remote:
        try:
            repository.fetch(journal.run.branch, remote)
        except SetupError as error:
            note(str(error))
    if merges.as_merged(repository, journal.run):
        with suppress(BusyError), taking(repository, name, viewer) as held:
            runner.close_if_merged(held)


def as_it_was(repository: Repository, journal: Journal, viewer: Viewer) -> HeldRun:
    config = reading.config_of(repository, journal)
    return assemble(repository, journal, reading.last_brief(journal), config, viewer)


def assemble(
    repository: Repository,
    journal: Journal,
    brief: Brief,
    config: Config,
    viewer: Viewer,
    rehearsal: Rehearsal | None = None,
) -> HeldRun:
    repository, run = repository.of(journal.run), journal.run
    root = rehearsal.original if rehearsal else repository.root
    links = shared.sources(root, config)
    if run.order.follow_up:  # Its gain was shown, and its study run, when it landed.
        brief = replace(
            brief, settings=brief.settings.model_copy(update={"metric": None, "study": None})
        )
    terms = terms_of(
        brief,
        run.order.brief,
        config,
        links,
        (run.order.agent, run.order.model),
        run.order.limits,
        bool(rehearsal),
    )

    secrets = find_secrets(root, os.environ, settings_files(os.environ).values())
    with suppress(SetupError):  # Which only a run that needs its agent must hear of.
        secrets.add(read_settings(root, os.environ, is_second=True).secrets())
    log = Log(journal, secrets, viewer)

    opened = boundary.opened_by(terms, root)
    policy = boundary.policy_of(terms, opened, repository, root)
    shell = Shell(policy, repository.root, run.base_ref, run.owner, log.note_refusal)
    guarded = partial(shell.git_in, scratch=journal.folder / SANDBOXES / "filters")
    space = Workspace(replace(repository, git_in=guarded), config, opened, shell, log)
    return HeldRun(terms, space, {**os.environ, **(rehearsal.variables if rehearsal else {})})
