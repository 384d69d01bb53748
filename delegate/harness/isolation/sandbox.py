"""This system's sandbox, and the proof that it holds."""

import functools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from delegate.harness.isolation import bubblewrap, seatbelt, toolchains
from delegate.harness.isolation.loopback import HOST, PYTHON, Loopback, OwnLoopback
from delegate.harness.isolation.walls import Walls
from delegate.runtime.errors import SetupError
from delegate.runtime.files import cache_folder, remove_tree

IS_SEATBELT = sys.platform == "darwin"
NAME = "Seatbelt" if IS_SEATBELT else "bubblewrap"

_LIFT = (
    "In a container that holds nothing of value, run without a sandbox: set "
    '`sandbox = "off"` in delegate.toml.'
)
_APPARMOR = (
    "AppArmor keeps it from making namespaces, as on Ubuntu 24.04. Load its profile:\n"
    "  sudo apt install apparmor-profiles\n"
    "  sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/\n"
    "  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)
_SIGNS_OF_APPARMOR = ("uid map: Permission denied", "Failed RTM_NEWADDR")
_PROBE = """
import socket, sys
own, canary, port = sys.argv[1:]
open(own + "/alive", "w").close()
for feat, attempt in {
    "read a file of yours": lambda: open(canary).read(),
    "write to a file of yours": lambda: open(canary, "r+").write("x"),
    "reach a service of yours": lambda: socket.socket().connect(("127.0.0.1", int(port))),
}.items():
    try:
        attempt()
        print(feat)
    except OSError:
        pass
"""


class Sandbox:
    """For one command. Offer services on its `loopback`, and then ask for the `wrapper`."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self.loopback = Loopback() if IS_SEATBELT else OwnLoopback(scratch)

    def wrapper(self, walls: Walls, folder: Path) -> list[str]:
        walls = toolchains.system() + walls
        if not isinstance(self.loopback, OwnLoopback):
            return seatbelt.wrapper(walls, self.loopback.ports)
        confining = bubblewrap.wrapper(walls + self.loopback.walls, folder, self._scratch)
        return [*confining, *self.loopback.launcher]


@contextmanager
def opened(parent: Path) -> Iterator[Sandbox]:
    parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="command-", dir=parent))
    try:
        sandbox = Sandbox(scratch)
        with sandbox.loopback:
            yield sandbox
    finally:
        remove_tree(scratch)


def require() -> None:
    if found := obstacle():
        raise SetupError(f"No agent's code can be confined here: {found}\n{_LIFT}")


@functools.cache
def obstacle() -> str | None:
    """Why the sandbox does not hold on this machine, and the cure. It is tried on canaries."""
    if not shutil.which(seatbelt.PROGRAM if IS_SEATBELT else "bwrap"):
        return f"{NAME} is not installed. On Debian or Ubuntu: sudo apt install bubblewrap"
    parent = cache_folder().resolve()
    parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="probe-", dir=parent) as folder,
        socket.create_server((HOST, 0)) as service,
        opened(Path(folder)) as sandbox,
    ):
        own, canary = Path(folder, "own"), Path(folder, "canary")
        own.mkdir()
        canary.write_text("canary")
        probe = [*PYTHON, "-c", _PROBE, str(own), str(canary), str(service.getsockname()[1])]
        command = [*sandbox.wrapper(Walls(writable=[own]), own), *probe]
        variables = {name: os.environ[name] for name in {"PATH", "LD_LIBRARY_PATH"} & {*os.environ}}
        tried = subprocess.run(command, cwd=own, env=variables, capture_output=True, text=True)
        if tried.returncode or not (own / "alive").exists():
            return _why_it_failed(tried.stderr.strip())
    if feats := " and ".join(tried.stdout.splitlines()):
        return f"{NAME} does not hold, as a test inside it could {feats}. Install it again."
    return None


def _why_it_failed(said: str) -> str:
    if any(sign in said for sign in _SIGNS_OF_APPARMOR):
        return f"{NAME} fails ({said}). {_APPARMOR}"
    needs = "" if IS_SEATBELT else " It needs user namespaces, which most containers deny."
    return f"{NAME} fails ({said or 'it did not run a test'}).{needs}"
