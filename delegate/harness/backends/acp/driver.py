"""Starting an agent that speaks the protocol, with stand-ins for its keys."""

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from delegate.harness.backends.acp.accounts import AgentAccount
from delegate.harness.backends.acp.presets import Furnishing, Preset, Seat, preset_of
from delegate.harness.backends.protocol import Attach, Backend, Posting, with_delegate
from delegate.harness.config import Config
from delegate.harness.isolation import route, toolchains
from delegate.harness.isolation.planting import plant_file
from delegate.harness.isolation.shell import Allowance
from delegate.harness.isolation.walls import Walls
from delegate.harness.terms.terms import Staff
from delegate.runtime.errors import SetupError
from delegate.runtime.processes import conversing, size_of, tail

ADVICE = "`delegate doctor` says which key each agent takes."
LOG = "agent.log"
_SCRIPTS = (".sh", ".py", ".js", ".mjs", ".cjs", ".ts")
attach: Attach | None = None


def require_program(agent: str) -> str:
    preset = preset_of(agent)
    program = preset.command[0]
    if _is_in_repository(program):
        return program
    if not (found := shutil.which(program)):
        cure = f": npm install --global {preset.package}" if preset.package else "."
        raise SetupError(f"`{program}` is not on PATH. Install it{cure}")
    with Path(found).open("rb") as file:
        asked = re.match(rb"#! ?/usr/bin/env (\w+)", file.read(100))
    if asked and not shutil.which(needed := asked[1].decode()):
        raise SetupError(f"{found} needs `{needed}`, which is not on PATH. Install it.")
    return found


def require_model(staff: Staff, checkout: Path, config: Config) -> None:
    program = preset_of(staff.agent).command[0]
    if _is_in_repository(program) and not (checkout / program).exists():
        raise SetupError(f"{program} is not in the repository. Correct `agent`.")
    _accounts(staff.agent, os.environ)


def _is_in_repository(program: str) -> bool:
    return "/" in program and not program.startswith("/")


def start(posting: Posting, stack: ExitStack) -> Backend:
    preset, log = preset_of(posting.staff.agent), posting.log
    accounts, traffic = _accounts(posting.staff.agent, posting.user), route.Traffic()
    log.secrets.add(str(each.key) for each in accounts)
    upstreams = {each.provider: route.Upstream(each.address) for each in accounts}
    # The author's outlasts its worktree, so that the conversation does.
    parent = posting.private if posting.is_reviewer else log.folder / "sessions"
    (home := parent / Path(preset.command[0]).name).mkdir(parents=True, exist_ok=True)
    program = require_program(posting.staff.agent)
    scripts = [Path(word) for word in preset.command[1:] if word.endswith(_SCRIPTS)]
    walls = Walls(
        [path for each in (Path(program), *scripts) for path in _installed_with(each)], [home]
    )
    place = posting.enter(Allowance(walls, [route.model_route(upstreams, traffic)])).place
    variables = {"PATH": f"{place.environment['PATH']}{os.pathsep}{with_delegate(home)}"}
    for each in accounts:
        variables[each.address_variable] = f"{place.environment[route.VARIABLE]}/{each.provider}"
        variables[each.key_variable] = upstreams[each.provider].stand_in_for(str(each.key))
    furnishing = _furnished(preset, posting, home, accounts, variables)
    start = size_of(log.folder / LOG)
    stack.callback(log.secrets.redact, log.folder / LOG, start)
    place = place.using(**variables, **furnishing.variables)
    stream = stack.enter_context(
        conversing([program, *preset.command[1:]], place, log.folder / LOG)
    )

    # The protocol's library loads while the agent does.
    from delegate.harness.backends.acp.backend import AcpAgent
    from delegate.harness.backends.acp.client import connected

    client = stack.enter_context(connected(stream, posting.is_reviewer))
    extras = furnishing.session if preset.furnish else None
    return AcpAgent(posting, client, traffic, extras, lambda: tail(log.folder / LOG, start)[-1000:])


def _accounts(agent: str, user: Mapping[str, str]) -> list[AgentAccount]:
    """Those that have a key. A command of the user's may need none."""
    preset = preset_of(agent)
    found = [find(user) for find in preset.finders]
    if preset.package and not found[0].key:
        raise SetupError(
            f"{agent} has no API key. Set {found[0].key_variable}. A subscription's login cannot "
            "be kept out of the sandbox, and is not used."
        )
    return [each for each in found if each.key]


def _furnished(
    preset: Preset,
    posting: Posting,
    home: Path,
    accounts: list[AgentAccount],
    variables: Mapping[str, str],
) -> Furnishing:
    if not preset.furnish:
        return Furnishing()
    account = accounts[0]
    model = (posting.staff.model or account.model or "").removeprefix(f"{account.provider}/")
    address, orders = variables[account.address_variable], posting.log.secrets.hide(posting.orders)
    seat = Seat(
        home, account, address, model or None, orders, posting.is_reviewer, posting.is_confined
    )
    furnishing = preset.furnish(seat)
    for path, text in furnishing.files.items():
        plant_file(home, path, text)
    return furnishing


def _installed_with(program: Path) -> list[Path]:
    """A program that is named by its whole path may lie off PATH."""
    if not program.is_absolute():
        return []
    real = program.resolve()
    packages = [each for each in real.parents if each.name == "node_modules"]
    return [program, real, *packages, *toolchains.named_in([str(program)])]
