"""Cancels a job whose wait for a machine has used up its budget.

SkyPilot would wait for ever, with its controller billed, and runs nothing of ours until a machine
is up. So a small process stays behind on the machine that launched the job.
"""

import subprocess
import sys
import time
from pathlib import Path

from delegate.cloud import control, rules
from delegate.cloud.job import Start
from delegate.cloud.job_history import JobHistory
from delegate.cloud.sky import Sky
from delegate.runtime.errors import BusyError, DelegateError
from delegate.runtime.locks import Lock

SECONDS_BETWEEN_LOOKS = 60
SECONDS_AFTER_A_FAILURE = 540
FAILED_LOOKS = 7 * 24 * 6
"""It outlasts a week without a network. `delegate cloud status` starts another."""


def keep_watch(history: JobHistory, sky: Sky, folder: Path) -> None:
    """Start the job's watcher, unless it has one."""
    if _lock(folder).holder() is None:
        folder.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-P", "-m", __spec__.name, history.store.location, sky.program]
        with (folder / "watcher.log").open("ab") as log:
            subprocess.Popen(
                [*command, folder],
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )


def look(history: JobHistory, sky: Sky) -> bool:
    """Cancel the job if it may wait no longer. Returns whether it still needs watching."""
    if not (sky.submissions() or any(e.name == history.name and e.is_live for e in sky.queue())):
        return False
    job, starts, now = history.launches()[-1], history.starts(), time.time()
    waited = rules.waited_seconds(job, starts, now)
    # A machine that is at work keeps to the budget by itself, and saves before it leaves.
    if waited <= SECONDS_BETWEEN_LOOKS or rules.patience_seconds(job, starts, now) > 0:
        return True
    control.cancel(sky, job.name)
    starts = history.starts()
    if not rules.is_finished(job, starts):
        waited = rules.waited_seconds(job, starts, now)
        history.add_start(
            Start(
                number=rules.next_number(starts),
                launch=job.launch,
                stage=1,
                place="no machine",
                began=now,
                seconds=0,
                waited=round(waited, 3),
                mark="",
                phase="waiting",
                **rules.waited_in_vain(job, waited)._asdict(),
            )
        )
    return False


def _watch(history: JobHistory, sky: Sky, folder: Path) -> None:
    for _ in range(FAILED_LOOKS):
        try:
            with _lock(folder).held(patience=1):
                time.sleep(SECONDS_BETWEEN_LOOKS)
                while look(history, sky):
                    time.sleep(SECONDS_BETWEEN_LOOKS)
                return
        except BusyError:
            return
        except DelegateError as error:
            # Its keys may have expired. Without its lock, one with newer keys can take over.
            print(f"{time.ctime()}: {error}", flush=True)
            time.sleep(SECONDS_AFTER_A_FAILURE)


def _lock(folder: Path) -> Lock:
    return Lock(folder / "watcher.lock")


if __name__ == "__main__":
    _watch(JobHistory.at(sys.argv[1]), Sky(sys.argv[2]), Path(sys.argv[3]))
