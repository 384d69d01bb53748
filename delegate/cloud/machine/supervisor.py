"""What each machine of a job runs: `python supervisor.zip STAGE`.

It starts on a few small libraries, and installs the rest itself. So the minutes that this takes
count against the budget, and a machine that is lost in them counts as a fruitless start.
"""

import json
import os
import platform
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from delegate.cloud import rules
from delegate.cloud.archive import JOB, WORK
from delegate.cloud.job import CloudJob, JobEnding, Start
from delegate.cloud.job_history import JobHistory, mark_of
from delegate.cloud.machine import output
from delegate.cloud.machine.runner import ChildRunner
from delegate.cloud.rules import Ruling
from delegate.runtime.errors import DelegateError, InputError
from delegate.runtime.output import note
from delegate.runtime.store import Store

LIBRARIES = ("botocore", "obstore", "psutil", "pydantic", "pyyaml", "typer")
"""The only libraries that this module may import, directly or not."""

EXIT_TO_RECOVER = 75
EXIT_CODES: dict[JobEnding, int] = {"finished": 0, "moved": 0, "interrupted": EXIT_TO_RECOVER}
KILLED = tuple(128 + number for number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM))


def work_on(job: CloudJob, stage: int, workdir: Path) -> Ruling:
    arrived = time.monotonic()
    if unset := [name for name in job.secrets if not os.environ.get(name)]:
        raise InputError(f"{', '.join(unset)} did not reach the machine. Pass it with --secrets.")
    history = JobHistory(job.store, job.name)
    history.store.prove()
    history.add_launch(job)
    earlier = history.starts()
    waited = round(rules.waited_seconds(job, earlier, time.time()), 3)
    deadline = arrived + rules.working_seconds(job, earlier) - waited
    runner = ChildRunner(
        deadline, rules.grace_seconds(job), [os.environ[name] for name in job.secrets]
    )
    start = Start(
        number=rules.next_number(earlier),
        launch=job.launch,
        stage=stage,
        place=_place(),
        began=time.time(),
        seconds=rules.heartbeat_seconds(job),
        waited=waited,
        mark=mark_of(job.progress),
    )
    history.add_start(start)
    runner.say(f"{job.name}, start {start.number}, in {start.place}, on code {job.code[:12]}")
    meter = _Meter(job, history, runner, start, arrived, workdir / WORK)
    ruling = rules.refusal(job, stage, earlier, start.mark, waited)
    if ruling is None:
        try:
            ruling = _carry_out(job, history, runner, meter, workdir)
        except DelegateError as error:
            ruling = Ruling("failed", str(error))
    runner.say(f"{ruling.ending}. {ruling.reason}")
    meter.close(ruling)
    return ruling


def _carry_out(
    job: CloudJob, history: JobHistory, runner: ChildRunner, meter: "_Meter", workdir: Path
) -> Ruling:
    python, work = [sys.executable, "-P"], workdir / WORK
    Store(job.progress.location).prove()
    Store(workdir).require_room(job.disk_bytes, "the job (see --disk-gb)")
    for phase, command, folder in [
        ("installing", ["bash", "-c", job.install], workdir),
        ("in the preflight", [*python, *job.preflight], work),
        ("working", [*python, *job.launcher, "-m", "delegate", *job.command], work),
    ]:
        if phase == "working":
            history.fetch_results(job, work)
        meter.enter(phase)
        code = runner.run(command, folder)
        if code and runner.is_late:
            return rules.out_of_budget(job)
        if code and (runner.stop_reason or output.exit_code(runner.output, code) in KILLED):
            cause = runner.stop_reason or "A signal ended the work: an eviction, or lack of memory."
            return Ruling("interrupted", cause)
        if code:
            return Ruling("failed", f"It failed while {phase}: {output.cause(runner.output)}")
    return Ruling("finished", "The work is done.")


class _Meter:
    """Stores the machine's time, a heartbeat ahead, with its log and its results."""

    def __init__(
        self,
        job: CloudJob,
        history: JobHistory,
        runner: ChildRunner,
        start: Start,
        arrived: float,
        work: Path,
    ) -> None:
        self._job, self._history, self._runner = job, history, runner
        self._start, self._arrived, self._work = start, arrived, work
        self._booking, self._closing = threading.Lock(), threading.Event()
        self._heartbeat = threading.Thread(target=self._keep_booking, daemon=True)
        self._heartbeat.start()

    def enter(self, phase: str) -> None:
        self._runner.say(phase)
        self._book(rules.heartbeat_seconds(self._job), phase=phase)

    def close(self, ruling: Ruling) -> None:
        self._closing.set()
        self._heartbeat.join()
        self._book(0, **ruling._asdict())

    def _keep_booking(self) -> None:
        interval = rules.heartbeat_seconds(self._job)
        try:
            while not self._closing.wait(interval):
                self._book(interval)
        except (DelegateError, OSError) as error:
            self._runner.stop_reason = f"Its time can no longer be counted: {error}"

    def _book(self, ahead: float, **changes: object) -> None:
        with self._booking:
            if self._start.phase == "working":
                self._history.save_results(self._job, self._work)
            seconds = round(time.monotonic() - self._arrived + ahead, 3)
            self._start = self._start.model_copy(update={"seconds": seconds, **changes})
            self._history.update(self._start, self._runner.log)
            # Another machine may be spending the budget too: a second launch, or one thought lost.
            others = [each for each in self._history.starts() if each.number != self._start.number]
            left = rules.working_seconds(self._job, others) - self._start.waited
            self._runner.deadline = self._arrived + left


def _place() -> str:
    with suppress(KeyError, ValueError):
        cluster = json.loads(os.environ["SKYPILOT_CLUSTER_INFO"])
        return f"{cluster['cloud'].lower()}/{cluster['region']}"
    return platform.node()


def main(stage: int) -> int:
    try:
        ruling = work_on(CloudJob.parse(Path(JOB).read_bytes(), JOB), stage, Path.cwd())
    except DelegateError as error:
        note(f"error: {error}")
        return error.exit_code
    return EXIT_CODES.get(ruling.ending, 1)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
