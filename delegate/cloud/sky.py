"""The one place that runs SkyPilot's command, and reads what it prints."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from delegate.runtime.errors import CloudError, QuotaError, SetupError
from delegate.runtime.output import note, plain

TESTED = "0.14.1"
OWN_FOLDER = f".local/share/delegate/skypilot-{TESTED}/bin"
"""From the home folder: where `scripts/setup.sh` puts it."""

ENDED = (
    *("SUCCEEDED", "CANCELLED", "FAILED", "FAILED_SETUP"),
    *("FAILED_PRECHECKS", "FAILED_NO_RESOURCE", "FAILED_CONTROLLER"),
)

NO_CONTROLLER = "No in-progress managed jobs"
SUBMISSION = "sky.jobs.launch"
_QUOTA = re.compile(r"quota|LimitExceeded|CountExceeded|Insufficient\w*Capacity", re.IGNORECASE)


class QueuedJob(NamedTuple):
    """A managed job in SkyPilot's queue."""

    id: int
    name: str
    status: str
    details: str

    @property
    def is_live(self) -> bool:
        return self.status not in ENDED

    @property
    def leak(self) -> str:
        """A warning if the job's machine may not have been torn down, and otherwise empty."""
        if self.status != "FAILED_CONTROLLER":
            return ""
        return (
            f"SkyPilot's controller failed, so a machine of {self.name} may still be costing "
            f"money. Look in the cloud's console. SkyPilot: {self.details}"
        )


@dataclass(frozen=True)
class Sky:
    program: str

    def version(self) -> str:
        return self._call("--version").strip().rpartition(" ")[2]

    def launch(self, file: Path, name: str, secrets: Sequence[str]) -> None:
        """A secret is only named. SkyPilot reads its value from the environment."""
        named = [word for secret in secrets for word in ("--secret", secret)]
        flags = ["--name", name, "--yes", "--detach-run", *named]
        self._call("jobs", "launch", str(file), *flags, aloud=True)

    def queue(self) -> list[QueuedJob]:
        """Oldest first. An idle controller stops itself, and is not woken: that costs money."""
        try:
            printed = self._call("jobs", "queue", "--all", "--verbose", "--output", "json")
        except CloudError as error:
            if NO_CONTROLLER in str(error):
                return []
            raise
        return parse_queue(printed)

    def submissions(self) -> list[str]:
        """The ids of launches that have yet to reach the queue. Which job each is for is unknown.

        SkyPilot's server continues a launch even if the command that asked for it is interrupted.
        """
        try:
            requests = _list_in(self._call("api", "status", "--limit", "all", "--output", "json"))
            return [each["request_id"] for each in requests if each["name"] == SUBMISSION]
        except (CloudError, ValueError, KeyError, TypeError) as error:
            note(f"warning: SkyPilot may still be submitting a job, and did not say: {error}")
            return []

    def cancel(self, ids: Sequence[int]) -> None:
        self._call("jobs", "cancel", "--yes", *map(str, ids))

    def show_logs(self, job_id: int, follow: bool, controller: bool) -> None:
        flags = ["--follow" if follow else "--no-follow"]
        if controller:
            flags.append("--controller")
        # Its exit code is the job's, so it says nothing of whether the logs were shown.
        with subprocess.Popen(
            [self.program, "jobs", "logs", str(job_id), *flags],
            env=self._environment,
            stdout=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as process:
            for line in process.stdout or ():
                print(plain(line), end="", flush=True)

    @property
    def _environment(self) -> dict[str, str]:
        """SkyPilot runs `aws`, which is installed beside it and may not be on PATH."""
        folders = [*os.get_exec_path(), str(Path(self.program).resolve().parent)]
        return os.environ | {"PATH": os.pathsep.join(folders)}

    def _call(self, *arguments: str, aloud: bool = False) -> str:
        with subprocess.Popen(
            [self.program, *arguments],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process:
            lines = []
            for line in map(plain, process.stdout or ()):
                lines.append(line)
                if aloud:
                    print(line, end="", file=sys.stderr, flush=True)
        if process.returncode:
            said = "".join(lines[-12:]).strip()
            kind = QuotaError if _QUOTA.search(said) else CloudError
            raise kind(f"`sky {' '.join(arguments[:2])}` failed: {said}")
        return "".join(lines)


def find_sky() -> Sky:
    folders = os.pathsep.join([*os.get_exec_path(), str(Path.home() / OWN_FOLDER)])
    if found := shutil.which("sky", path=folders):
        return Sky(found)
    raise SetupError(
        f"SkyPilot's `sky` is not on PATH. Install it as a tool of its own, with `uv tool install "
        f"--python 3.11 --with-executables-from awscli 'skypilot[aws]=={TESTED}'`, and give it a "
        "cloud with `sky check`."
    )


def parse_queue(printed: str) -> list[QueuedJob]:
    """A pipeline has a row for each task. The first that has not succeeded stands for it."""
    try:
        jobs: dict[int, QueuedJob] = {}
        for row in sorted(_list_in(printed), key=lambda row: (row["job_id"], row["task_id"] or 0)):
            details = row.get("details") or row.get("failure_reason") or ""
            entry = QueuedJob(
                row["job_id"], row["job_name"], row["status"], " ".join(details.split())
            )
            if entry.id not in jobs or jobs[entry.id].status == "SUCCEEDED":
                jobs[entry.id] = entry
    except (ValueError, KeyError, TypeError) as error:
        raise CloudError(
            f"`sky jobs queue` printed no list of jobs. delegate reads that of SkyPilot {TESTED}. "
            f"It printed: {printed[-300:]}"
        ) from error
    return list(jobs.values())


def _list_in(printed: str) -> Any:
    """The server's own log may come before the list, or after it."""
    opening = re.search(r"^\[\]?$", printed, re.MULTILINE)
    return json.JSONDecoder().raw_decode(printed, opening.start() if opening else 0)[0]
