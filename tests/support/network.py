"""A network namespace that has loopback and nothing else, for programs that call outside hosts."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

# Raises the loopback interface, says so, and holds the namespace until its input closes.
_HOLDER = """
import fcntl, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x41))
print("up", flush=True)
sys.stdin.read()
"""


class Unavailable(Exception):
    """This machine gives no such namespace to an ordinary user."""


@contextmanager
def loopback_only():
    """Yields the words to put before a command. All such commands share one namespace."""
    if missing := [tool for tool in ("unshare", "nsenter") if not shutil.which(tool)]:
        raise Unavailable(f"no network namespace: {missing[0]} is not installed")
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-I", "-c", _HOLDER]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as holder:
        if not holder.stdout.readline():
            raise Unavailable(f"no network namespace: {holder.stderr.read().strip()}")
        yield ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]
