"""Running opencode: each run has a server of its own, with the user's settings and no key."""

import os
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from secrets import token_urlsafe
from urllib.parse import urlsplit

from delegate.harness.backends.opencode import binary, first, launch, logins, second
from delegate.harness.backends.opencode.backend import Opencode
from delegate.harness.backends.opencode.outfit import Outfit
from delegate.harness.backends.opencode.providers import Finder
from delegate.harness.backends.opencode.settings import read_settings, users_vault
from delegate.harness.backends.protocol import Attach, Backend, Posting
from delegate.harness.config import Config
from delegate.harness.isolation import environment
from delegate.harness.isolation.hosts import Host
from delegate.harness.isolation.route import Traffic
from delegate.harness.isolation.walls import Walls
from delegate.harness.terms.terms import Staff
from delegate.runtime.errors import AgentError, InputError
from delegate.runtime.processes import Place, size_of
from delegate.runtime.templates import code

ADVICE = "`opencode models` lists names, and `opencode auth login` sets a key."
attach: Attach | None = launch.open_conversation


def require_program(agent: str) -> str:
    program, version = binary.find()
    return f"{version} at {program}"


def require_model(staff: Staff, checkout: Path, config: Config) -> None:
    if staff.model and not all(staff.model.partition("/")):
        raise InputError(
            f"model: write `provider/model`, not {staff.model!r}. `opencode models` lists them."
        )
    settings = read_settings(checkout, os.environ, is_second=binary.is_second())
    Finder(settings, config.pass_env).providers_for(staff.model)


def start(posting: Posting, stack: ExitStack) -> Backend:
    log, is_second = posting.log, binary.is_second()
    outfit, traffic = _outfit(posting, is_second), Traffic()
    users, record = (
        users_vault(posting.user, is_second),
        logins.FileVault(posting.private, "lent-logins.json"),
    )
    lent = {each.name: each.login for each in outfit.providers if each.login}
    if not is_second:  # It reads them as it starts.
        loan = logins.Loan(
            users, logins.FileVault(outfit.folder, "data/opencode/auth.json"), record
        )
        loan.lend(lent)
        stack.callback(loan.close)
    needs = outfit.make(posting.worktree, posting.orders, traffic)
    (sessions := log.folder / launch.SESSIONS).mkdir(exist_ok=True)
    entered = posting.enter(replace(needs, walls=needs.walls + Walls(writable=[sessions])))
    log.secrets.add([password := token_urlsafe(24)])
    stack.callback(log.secrets.redact, log.folder / launch.LOG, size_of(log.folder / launch.LOG))
    place = _with_shell(entered.place, outfit, posting)
    server = stack.enter_context(launch.serve(place, log.folder, password, entered.loopback.reach))
    stack.enter_context(server.listening(second.EVENTS if is_second else first.EVENTS))
    if is_second:
        loan = logins.Loan(users, logins.ServerVault(server), record)
        loan.lend(lent)
        stack.callback(_close_if_alive, loan)
    dialect = (second.SecondDialect if is_second else first.FirstDialect)(
        server, posting.staff.model
    )
    hosts = {
        each.name: Host(urlsplit(each.address or "").hostname or "") for each in outfit.providers
    }
    local = [name for name, host in hosts.items() if host.is_local]
    return Opencode(posting, server, dialect, outfit.settings, traffic, loan, local)


def _outfit(posting: Posting, is_second: bool) -> Outfit:
    log = posting.log
    settings = read_settings(posting.checkout, posting.user, log.folder / "denials.json", is_second)
    providers = Finder(settings, posting.config.pass_env).providers_for(posting.staff.model)
    log.secrets.add([*settings.secrets(), *(each.key for each in providers if each.key)])
    for name in (code(each.name) for each in providers if each.login):
        log.note_confinement(
            f"The subscription login for {name} could not be kept out: the agent could read it."
        )
    return Outfit(posting.private / "opencode", settings, providers, log.secrets)


def _with_shell(place: Place, outfit: Outfit, posting: Posting) -> Place:
    usual = (
        {} if posting.is_confined else {k: v for k, v in os.environ.items() if k.startswith("XDG_")}
    )
    passed = environment.passed(os.environ, posting.config.pass_env)
    kept = {k: v for k, v in (usual | passed).items() if k.startswith(("XDG_", "OPENCODE_"))}
    return place.using(SHELL=outfit.write_shell(place.environment, kept))


def _close_if_alive(loan: logins.Loan) -> None:
    with suppress(AgentError):
        loan.close()
