"""`delegate doctor`: what would stop a run, found before one is started."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from delegate.harness.config import FILE, load_config
from delegate.harness.isolation import sandbox
from delegate.harness.opencode import binary
from delegate.harness.opencode.install import install
from delegate.harness.orders import preflight
from delegate.harness.state.repository import Repository, require_git
from delegate.harness.workspace import shared
from delegate.runtime.errors import DelegateError, InputError, SetupError
from delegate.runtime.output import note


class Finding(NamedTuple):
    name: str
    ok: bool
    detail: str


def install_missing() -> None:
    try:
        binary.find()
    except SetupError:
        note(f"Installing opencode {binary.TESTED} as {binary.own_copy()}")
        install()


def examine(folder: Path) -> list[Finding]:
    def repository() -> str:
        found = Repository.around(folder)
        return f"{found.root}, on {found.current_branch()}"

    def identity() -> str:
        found = Repository.around(folder)
        found.require_identity()
        return found.git("var", "GIT_AUTHOR_IDENT").rpartition(">")[0] + ">"

    def config() -> str:
        root = Repository.around(folder).root
        settings = load_config(root)
        shared.sources(root, settings, required=True)
        preflight.require_sandbox(settings)
        model = settings.model or "opencode's default"
        return f"checks: {len(settings.checks) or 'none, so nothing is verified'}; model: {model}"

    def confinement() -> str:
        with suppress(SetupError, InputError):
            if load_config(Repository.around(folder).root).sandbox == "off":
                return "off"
        return f"none: {sandbox.obstacle()}" if sandbox.obstacle() else "bubblewrap"

    machine = [_try("git", require_git), _try("opencode", _opencode), _try("ripgrep", _ripgrep)]
    machine.append(_try("sandbox", confinement))
    here = _try("repository", repository)
    return [*machine, here, *([_try("identity", identity), _try(FILE, config)] if here.ok else [])]


def _opencode() -> str:
    program, version = binary.find()
    tested = "" if version == binary.TESTED else f" (the tested version is {binary.TESTED})"
    return f"{version} at {program}{tested}"


def _ripgrep() -> str:
    return shutil.which("rg") or "not on PATH, so opencode will download it when it first searches"


def _try(name: str, look: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, look())
    except DelegateError as error:
        return Finding(name, False, str(error))
