"""`delegate doctor`: what would stop a run or a study, found before one is started.

A check returns a few words on what it found, or raises a `DelegateError`. A package adds its own
as a table from names to functions, under the `delegate.checks` entry point.
"""

import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from delegate.cloud.sky import find_sky
from delegate.cluster.connection import ray_version
from delegate.harness.backends.drivers import driver_of
from delegate.harness.backends.opencode import binary
from delegate.harness.backends.opencode.install import install
from delegate.harness.config import AGENTS, FILE, OPENCODE, Config, Staffed, load_config
from delegate.harness.isolation import bubblewrap, sandbox
from delegate.harness.orders import preflight
from delegate.harness.state.repository import Repository, require_git
from delegate.harness.terms.terms import Staff, staff_of
from delegate.harness.workspace import boundary, shared
from delegate.research.checkout import Checkout
from delegate.research.design.definition import load_definition, study_ids
from delegate.research.execution.readiness import cache_for, ready_versions
from delegate.research.forecasting.forecast import room_needed
from delegate.research.layout import RECORDS, STUDIES
from delegate.research.planning.draft import load_draft
from delegate.runtime.commands import offered_commands
from delegate.runtime.diagnosis import Caveat
from delegate.runtime.errors import DelegateError, InputError, NoRepositoryError, SetupError
from delegate.runtime.files import cache_folder
from delegate.runtime.output import note, size

LEAST_FREE_BYTES = 200_000_000
"""Less than this holds hardly a worktree, its clean checkout and opencode's database."""

Checks = dict[str, Callable[[], str | Caveat]]


class Diagnosis(NamedTuple):
    name: str
    ok: bool
    """False if it would stop a run."""
    detail: str
    status: str
    """`ok`, `none`, `warn` or `FAIL`."""


def install_missing() -> None:
    try:
        binary.find()
    except SetupError:
        note(f"Installing opencode {binary.TESTED} as {binary.own_copy()}")
        install()


def examine(folder: Path) -> list[Diagnosis]:
    checks: Checks = {
        "git": require_git,
        **{agent: partial(_agent, folder, agent) for agent in AGENTS},
        "ripgrep": _ripgrep,
        "sandbox": partial(_sandbox, folder),
        "disk": partial(_disk, folder),
        "Ray": _ray,
    }
    for entry in metadata.entry_points(group="delegate.checks"):
        checks |= entry.load()
    checks["repository"] = partial(_repository, folder)
    diagnoses = [_try(*check) for check in checks.items()]
    if diagnoses[-1].status == "ok":
        diagnoses += [_try(*check) for check in _checks_of(Repository.around(folder)).items()]
    return diagnoses


def _checks_of(repository: Repository) -> Checks:
    checkout = Checkout.around(repository.root)
    checks: Checks = {
        "identity": partial(_identity, repository),
        FILE: partial(_config, repository.root),
    }
    if not _try(FILE, checks[FILE]).ok:  # The rest read it too, and would only say the same.
        return checks
    if "cloud" in offered_commands():
        checks["SkyPilot"] = partial(_skypilot, repository.root)
    if load_config(repository.root).pr:
        checks["pull requests"] = partial(_pull_requests, repository)
    checks["store"] = partial(_store, checkout)
    for study in study_ids(checkout.root):
        if not (checkout.root / STUDIES / study / RECORDS).exists():
            checks[f"study {study}"] = partial(_study, checkout, study)
    return checks


def _agent(folder: Path, agent: str) -> str | Caveat:
    """Only those that the repository uses must be there."""
    config = _config_around(folder)
    try:
        found = driver_of(agent).require_program(agent)
    except SetupError as error:
        if agent in (config.agent or OPENCODE, config.review_agent):
            raise
        return Caveat("none", str(error))
    try:
        driver_of(agent).require_model(Staff(agent, None), folder, config)
    except SetupError as error:
        # opencode's model is checked with delegate.toml.
        return found if agent == OPENCODE else Caveat("warn", f"{found}. {error}")
    return found


def _config_around(folder: Path) -> Config:
    with suppress(SetupError, InputError):
        return load_config(Repository.around(folder).root)
    return Config()


def _ripgrep() -> str | Caveat:
    return shutil.which("rg") or Caveat(
        "warn", "not on PATH. Install it: in the sandbox, opencode cannot download it"
    )


def _sandbox(folder: Path) -> str | Caveat:
    config = _config_around(folder)
    if boundary.is_switched_off(config):
        return Caveat("warn", "off, so an agent's code can read and write all that you can")
    sandbox.require()
    held = f"{sandbox.NAME}, tested: your files and services are out of its reach"
    if sandbox.IS_SEATBELT or bubblewrap.can_layer(cache_folder()):
        return held
    return f"{held}. It has no overlays (0.10 has), so runs use few of your package caches"


def _disk(folder: Path) -> str:
    free = shutil.disk_usage(folder).free
    if free < LEAST_FREE_BYTES:
        raise SetupError(f"Only {size(free)} is free at {folder}. Free some space.")
    return f"{size(free)} free"


def _ray() -> str | Caveat:
    try:
        return ray_version()
    except SetupError as error:
        return Caveat("none", str(error))


def _skypilot(root: Path) -> str | Caveat:
    try:
        return find_sky().program
    except SetupError:
        if "cloud" in load_config(root).model_fields_set:
            raise
        return Caveat("none", "only `delegate cloud` needs it")


def _repository(folder: Path) -> str | Caveat:
    try:
        found = Repository.around(folder)
    except NoRepositoryError:
        return Caveat(
            "none", "only this machine was checked. Runs and studies need a git repository"
        )
    return f"{found.root}, on {found.current_branch()}"


def _identity(repository: Repository) -> str:
    repository.require_identity()
    return repository.git("var", "GIT_AUTHOR_IDENT").rpartition(">")[0] + ">"


def _config(root: Path) -> str | Caveat:
    settings = load_config(root)
    shared.sources(root, settings, required=True)
    author, reviewer = staff_of(settings, Staffed(), (None, None))
    model = author.model or f"{author.agent}'s default"
    try:
        for staff in (author, reviewer):
            preflight.require_staff(Repository.around(root), settings, staff)
    except SetupError as error:
        if any(settings.model_dump(include=set(Staffed.model_fields)).values()):
            raise
        model = f"none. {error}"  # A brief or a flag may name one.
    found = f"checks: {len(settings.checks) or 'none, so nothing is verified'}; model: {model}"
    return found if settings.checks and not model.startswith("none.") else Caveat("warn", found)


def _pull_requests(repository: Repository) -> str:
    config, branch = load_config(repository.root), repository.current_branch()
    return f"to `{branch}` on {preflight.remote_for(repository, config, branch, True)}"


def _store(checkout: Checkout) -> str:
    store = checkout.store()
    store.prove()
    return f"{store}, written and read back"


def _study(checkout: Checkout, study: str) -> str:
    """One that is yet to run has its tools, its devices, its ranges and its room."""
    if reason := load_definition(checkout.root, study).not_run:
        return f"not to be run: {reason}"
    draft = load_draft(checkout, study)
    cache = cache_for(draft, draft.graph, ready_versions(draft, draft.graph))
    cache.store.require_room(room_needed(draft.graph, cache, draft.design.seeds), "it")
    return "can run here"


def _try(name: str, look: Callable[[], str | Caveat]) -> Diagnosis:
    try:
        found = look()
    except DelegateError as error:
        return Diagnosis(name, False, str(error), "FAIL")
    if isinstance(found, Caveat):
        return Diagnosis(name, True, found.detail, found.status)
    return Diagnosis(name, True, found, "ok")
