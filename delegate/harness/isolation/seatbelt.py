"""Walls as a Seatbelt profile, for macOS.

Seatbelt allows and denies, but cannot put one folder in another's place or make a loopback. So the
sandbox's own folders are used where they lie, and the user's services are denied port by port.
"""

import json
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from delegate.harness.isolation.walls import Walls

PROGRAM = "/usr/bin/sandbox-exec"

_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata pseudo-tty)
(allow ipc-posix-sem ipc-posix-shm iokit-open iokit-get-properties)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/"))
(allow file-read* file-write* file-ioctl (subpath "/dev"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.MTLCompilerService"))
(allow system-socket)
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""


def wrapper(walls: Walls, open_ports: Iterable[int]) -> list[str]:
    return [PROGRAM, "-p", profile(walls, _listening_ports() - set(open_ports))]


def profile(walls: Walls, closed_ports: Iterable[int]) -> str:
    """The last rule that matches decides, so inner folders come after outer ones."""
    read = "(allow file-read* {0})\n(deny file-write* {0})"
    write = "(allow file-read* file-write* network-bind network-outbound {0})"
    rules = {path.resolve(): "(deny file-read-data file-write* {0})" for path in walls.hidden}
    rules |= {swap.source.resolve(): write if swap.writable else read for swap in walls.swapped}
    rules |= {path.resolve(): read for path in walls.readable}
    rules |= {path.resolve(): write for path in walls.writable}
    lines = [rules[path].format(_under(path)) for path in sorted(rules, key=lambda p: len(p.parts))]
    lines += [f'(deny network-outbound (remote ip "*:{port}"))' for port in sorted(closed_ports)]
    return "\n".join([_BASE, *lines])


def _under(path: Path) -> str:
    return f"(subpath {json.dumps(str(path), ensure_ascii=False)})"


def _listening_ports() -> set[int]:
    listing = subprocess.run(["netstat", "-anp", "tcp"], capture_output=True, text=True).stdout
    return {int(port) for port in re.findall(r"\.(\d+)\s+\*\.\*\s+LISTEN", listing)}
