"""Starting `opencode serve` for a run, and opening its conversation for a person."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from secrets import token_urlsafe
from typing import TYPE_CHECKING

from delegate.harness.isolation.secrecy import Secrets, opencode_folder
from delegate.harness.opencode import binary
from delegate.runtime.commands import DELEGATE
from delegate.runtime.errors import OpencodeError, SetupError
from delegate.runtime.files import atomic
from delegate.runtime.processes import Place, kept, size_of, tail

if TYPE_CHECKING:
    from delegate.harness.opencode.server import Server

USER = "opencode"
ADDRESS = "server.json"
"""In the run's folder for as long as its server is up."""
START_SECONDS = 120
_A_WEEK_IN_MS = 7 * 24 * 3600 * 1000
_TIMEOUT_VARIABLE = "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS"
# Snapshots would copy every large file, and sharing would publish the conversation.
_CONFIG = {"autoupdate": False, "share": "disabled", "snapshot": False}


@contextmanager
def serve(
    place: Place, folder: Path, secrets: Secrets, passed: Sequence[str]
) -> Iterator["Server"]:
    """A server for `place`, with its files in the run's `folder`."""
    program, version = binary.find()
    password, log = token_urlsafe(24), folder / "opencode.log"
    secrets.values.add(password)
    ours = _own_variables(folder, password)
    shell = _write_shell(folder, place.environment, (secrets.variables - set(passed)) | set(ours))
    # The key outranks the variable, but older versions refuse it.
    has_shell_key = [*map(int, version.split("."))] >= [*map(int, binary.TESTED.split("."))]
    config = _config_content(
        place.environment, _CONFIG | ({"shell": shell} if has_shell_key else {})
    )
    timeout = {_TIMEOUT_VARIABLE: place.environment.get(_TIMEOUT_VARIABLE, str(_A_WEEK_IN_MS))}
    place = place.using(**ours, **timeout, OPENCODE_CONFIG_CONTENT=config, SHELL=shell)

    start = size_of(log)
    command = [str(program), "serve", "--hostname", "127.0.0.1", "--port", "0"]
    with kept(command, place, log) as process:
        from delegate.harness.opencode.server import connect  # httpx loads while opencode does.

        address = _await_address(process, log, start)
        with atomic(folder / ADDRESS) as file:
            os.fchmod(file.fileno(), 0o600)
            file.write(json.dumps([address, password]).encode())
        try:
            with connect(address, (USER, password), place.folder) as server:
                yield server
        finally:
            (folder / ADDRESS).unlink()
            secrets.blot(log, start)


def own_folders(folder: Path, environment: Mapping[str, str]) -> list[Path]:
    """Where the server must be able to write. They are made here, as a sandbox cannot."""
    folders = [opencode_folder(kind, environment) for kind in ("DATA", "STATE", "CACHE", "CONFIG")]
    for each in [folder / "opencode", *folders]:
        each.mkdir(parents=True, exist_ok=True)
    return [folder / "opencode", *folders]


def open_conversation(folder: Path, worktree: Path, session: str, is_live: bool) -> int:
    """Hand the terminal to opencode, on the run's own server if that is up."""
    program, _ = binary.find()
    arguments, password = [str(worktree)], token_urlsafe(24)
    if is_live:
        address, password = json.loads((folder / ADDRESS).read_text())
        arguments = ["attach", address, "--dir", str(worktree)]
    environment = os.environ | _own_variables(folder, password) | {"PWD": str(worktree)}
    command = [str(program), *arguments, "--session", session]
    with subprocess.Popen(command, cwd=worktree, env=environment) as process:
        try:
            return process.wait()
        finally:
            process.terminate()
            process.wait()


def _own_variables(folder: Path, password: str) -> dict[str, str]:
    return {
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_SERVER_USERNAME": USER,
        "OPENCODE_SERVER_PASSWORD": password,
        # Servers that create one database together crash.
        "OPENCODE_DB": str(folder / "opencode" / "sessions.db"),
    }


def _write_shell(folder: Path, environment: Mapping[str, str], hidden: Iterable[str]) -> str:
    """The agent's shell. It would otherwise inherit the server's keys and password."""
    real = shlex.quote(shutil.which("bash", path=environment["PATH"]) or "/bin/sh")
    names = " ".join(sorted(name for name in hidden if name.isidentifier() and name.isascii()))
    # Last on PATH, so that a worktree's own comes first. The user's may be in a hidden virtualenv.
    own = _write_script(folder / "opencode/bin/delegate", f'exec {shlex.join(DELEGATE)} "$@"')
    path = f'"$PATH":{shlex.quote(str(own.parent))}'
    script = f'unset {names}\nexport PATH={path} SHELL={real}\nexec {real} "$@"'
    return str(_write_script(folder / "opencode/bash", script))


def _write_script(path: Path, lines: str) -> Path:
    with atomic(path) as file:
        os.fchmod(file.fileno(), 0o700)
        file.write(os.fsencode(f"#!/bin/sh\n{lines}\n"))
    return path


def _await_address(process: subprocess.Popen[bytes], log: Path, start: int) -> str:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if match := re.search(r"listening on (http://127\.0\.0\.1:\d+)", tail(log, start)):
            return match[1]
        time.sleep(0.02)
    if process.returncode == 1:  # Its own refusal, which another try would only repeat.
        raise SetupError(f"opencode would not start: {tail(log, start)}")
    raise OpencodeError(f"The opencode server did not start. {tail(log, start)}".strip())


def _config_content(environment: Mapping[str, str], ours: Mapping[str, object]) -> str:
    """Our few settings over the user's own. Theirs stand alone if they are not plain JSON."""
    theirs = environment.get("OPENCODE_CONFIG_CONTENT") or "{}"
    try:
        return json.dumps(json.loads(theirs) | ours)
    except (ValueError, TypeError):
        return theirs
