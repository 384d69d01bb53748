"""Runs a command, and ends all that it started once it exits or standard input closes.

`processes.kept` runs this file as a script and holds the other end of that input, so the
command cannot outlive its owner, even one that dies by `kill -9`.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

GRACE_SECONDS = 2.0
READS_ITS_OUTPUT = "DELEGATE_KEEPER_DUPLEX"
"""Set if standard output is a socket, which is then the command's input too."""
_PR_SET_CHILD_SUBREAPER = 36
_COMMAND_NOT_FOUND = 127


def end_all(find: Callable[[], list[psutil.Process]]) -> None:
    """Terminate what `find` lists, and then kill it, until it lists nothing that still runs."""
    started = time.monotonic()
    asked: set[psutil.Process] = set()
    while running := [process for process in find() if _is_running(process)]:
        waited = time.monotonic() - started
        if waited > 10 * GRACE_SECONDS:
            return  # Another user's, or stuck in the kernel: no signal will help.
        for process in running:
            with suppress(psutil.Error):
                if waited > GRACE_SECONDS:
                    process.kill()
                elif process not in asked:
                    process.terminate()
        asked.update(running)
        time.sleep(0.01)


def _is_running(process: psutil.Process) -> bool:
    try:
        # A dying process looks like a zombie while its other threads still hold its files.
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.Error:
        return False


def main(command: list[str]) -> int:
    if sys.platform == "linux":
        # Orphans become our children, so not even `env -i setsid` gets out of sight.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    source = sys.stdout if os.environ.pop(READS_ITS_OUTPUT, None) else subprocess.DEVNULL
    try:
        child = subprocess.Popen(command, stdin=source, start_new_session=True)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return _COMMAND_NOT_FOUND
    over = threading.Event()
    code = -int(signal.SIGTERM)

    def watch_owner() -> None:
        os.read(0, 1)
        over.set()

    def watch_child() -> None:
        nonlocal code
        pid = 0
        while pid != child.pid:  # Reaps adopted orphans on the way.
            pid, status = os.wait()
        code = os.waitstatus_to_exitcode(status)
        over.set()

    signal.signal(signal.SIGTERM, lambda *_: over.set())
    for watch in (watch_owner, watch_child):
        threading.Thread(target=watch, daemon=True).start()
    over.wait()
    end_all(lambda: psutil.Process().children(recursive=True))
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))
