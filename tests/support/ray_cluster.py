"""A real Ray cluster of one-CPU nodes, in a network namespace from which nothing gets out."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from network import loopback_only

from delegate.runtime.processes import Place, end_processes_of, kept

OFFLINE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray reports even that reports are off, and asks an outside host for its own address.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
}
QUICK = {
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_worker_niceness": "0",
    "RAY_worker_register_timeout_seconds": "300",
}
_COVERING = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'


class Cluster:
    """What the driver keeps in `private`, no node can see: there they see `instead`."""

    def __init__(self, folder, inside, stack):
        self.inside, self.nodes, self._folder = inside, {}, folder
        self.private, self.instead, home = (folder / n for n in ("private", "instead", "home"))
        for each in (self.private, self.instead, home):
            each.mkdir()
        # Without this file Ray asks the clouds' metadata addresses where it is.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        own = {"HOME": str(home), "RAY_TMPDIR": str(folder), "RAY_AUTH_TOKEN": secrets.token_hex()}
        self._variables = OFFLINE | QUICK | own
        self._launcher = stack.enter_context(self._launching())

    @property
    def environment(self):
        own = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        return own | self._variables

    def add(self, name, **variables):
        """Start a node, which has its name in `$NODE`. The first is the head."""
        print(json.dumps(variables | {"NODE": name}), file=self._launcher.stdin, flush=True)
        answers = (line.split() for line in self._launcher.stdout if line.startswith("started "))
        answer = next(answers, None)
        assert answer, (self._folder / "launcher.log").read_text()
        self.address, self.nodes[name] = answer[1], psutil.Process(int(answer[2]))

    def kill(self, name):
        """As a machine is lost: its raylet and its workers at once, with no goodbye."""
        raylet = self.nodes.pop(name)
        processes = [raylet, *raylet.children(recursive=True)]
        for end in (psutil.Process.suspend, psutil.Process.kill):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    end(process)

    def run(self, *arguments, cwd):
        """Python with these arguments, as a driver."""
        command = [*self.inside, sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, cwd=cwd, env=self.environment, capture_output=True, text=True
        )

    @contextmanager
    def started(self, *arguments, cwd, stdout):
        """As `run`, in the background. Yields the process and the file of its standard error."""
        place = Place(cwd, self.environment, secrets.token_hex(8), self.inside)
        log = self._folder / f"driver-{place.owner}.log"
        with kept([sys.executable, *map(str, arguments)], place, log, stdout) as process:
            yield process, log

    @contextmanager
    def _launching(self):
        covered = ["unshare", "--mount", "sh", "-c", _COVERING, "sh", self.instead, self.private]
        launcher = [sys.executable, Path(__file__).with_name("ray_nodes.py")]
        owner = secrets.token_hex(8)
        with (
            (self._folder / "launcher.log").open("w") as log,
            subprocess.Popen(
                [*self.inside, *covered, *launcher],
                cwd=self._folder,
                env=self.environment | {f"DELEGATE_OWNER_{owner}": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            ) as process,
        ):
            try:
                yield process
            finally:
                end_processes_of(owner)


def until(condition, process, log):
    """Wait for as long as it takes, unless the process that should bring it about has ended."""
    while not condition():
        assert process.poll() is None or condition(), log.read_text()
        time.sleep(0.5)


@contextmanager
def ray_cluster():
    """With no node yet. Raises `network.Unavailable` rather than run Ray in the open."""
    # Ray's sockets lie under this folder, and a socket's path holds only about 100 bytes.
    with (
        loopback_only() as inside,
        tempfile.TemporaryDirectory(prefix="ray", dir="/tmp") as folder,
        ExitStack() as stack,
    ):
        yield Cluster(Path(folder), inside, stack)
