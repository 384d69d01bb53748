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

from delegate.cluster.cloud import rules
from delegate.cluster.cloud.job import Ending, Job, Start
from delegate.cluster.cloud.logbook import Logbook, mark_of
from delegate.cluster.cloud.parcel import JOB, WORK
from delegate.cluster.cloud.rules import Outcome
from delegate.cluster.cloud.shift import Shift
from delegate.runtime.errors import DelegateError, InputError
from delegate.runtime.output import note
from delegate.runtime.store import Store

LIBRARIES = ("botocore", "obstore", "psutil", "pydantic", "pyyaml", "typer")
"""All that this module may need."""

EXIT_TO_RECOVER = 75
EXIT_CODES: dict[Ending, int] = {"finished": 0, "moved": 0, "interrupted": EXIT_TO_RECOVER}
KILLED = tuple(128 + number for number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM))


def work_on(job: Job, stage: int, parcel: Path) -> Outcome:
    arrived = time.monotonic()
    if unset := [name for name in job.secrets if not os.environ.get(name)]:
        raise InputError(f"{', '.join(unset)} did not reach the machine. Pass it with --secrets.")
    logbook = Logbook(job.store, job.name)
    logbook.store.prove()
    logbook.add_launch(job)
    earlier = logbook.starts()
    deadline = arrived + rules.working_seconds(job, earlier)
    shift = Shift(deadline, rules.grace_seconds(job), [os.environ[name] for name in job.secrets])
    start = Start(
        number=max((each.number for each in earlier), default=0) + 1,
        launch=job.launch,
        stage=stage,
        place=_place(),
        began=time.time(),
        seconds=rules.beat_seconds(job),
        mark=mark_of(job.progress),
    )
    logbook.add_start(start)
    shift.say(f"{job.name}, start {start.number}, in {start.place}, on code {job.code[:12]}")
    meter = _Meter(job, logbook, shift, start, arrived, parcel / WORK)
    outcome = rules.refusal(job, stage, earlier, start.mark)
    if outcome is None:
        try:
            outcome = _carry_out(job, logbook, shift, meter, parcel)
        except DelegateError as error:
            outcome = Outcome("failed", str(error))
    shift.say(f"{outcome.ending}. {outcome.reason}")
    meter.close(outcome)
    return outcome


def _carry_out(job: Job, logbook: Logbook, shift: Shift, meter: "_Meter", parcel: Path) -> Outcome:
    python, work = [sys.executable, "-P"], parcel / WORK
    Store(job.progress.location).prove()
    Store(parcel).require_room(job.disk_bytes, "the job (see --disk-gb)")
    for phase, command, folder in [
        ("installing", ["bash", "-c", job.install], parcel),
        ("in the preflight", [*python, *job.preflight], work),
        ("working", [*python, *job.launcher, "-m", "delegate", *job.command], work),
    ]:
        if phase == "working":
            logbook.fetch_results(job, work)
        meter.enter(phase)
        code = shift.run(command, folder)
        if code and shift.is_late:
            return rules.out_of_budget(job)
        if code and (shift.called_off or code in KILLED):
            cause = shift.called_off or "A signal ended the work: an eviction, or lack of memory."
            return Outcome("interrupted", cause)
        if code:
            return Outcome("failed", f"It failed while {phase}: {shift.last_words()}")
    return Outcome("finished", "The work is done.")


class _Meter:
    """Books the machine's time in the store, a beat ahead, with its log and its results."""

    def __init__(
        self, job: Job, logbook: Logbook, shift: Shift, start: Start, arrived: float, work: Path
    ) -> None:
        self._job, self._logbook, self._shift = job, logbook, shift
        self._start, self._arrived, self._work = start, arrived, work
        self._turn, self._closing = threading.Lock(), threading.Event()
        self._beater = threading.Thread(target=self._keep_booking, daemon=True)
        self._beater.start()

    def enter(self, phase: str) -> None:
        self._shift.say(phase)
        self._book(rules.beat_seconds(self._job), phase=phase)

    def close(self, outcome: Outcome) -> None:
        self._closing.set()
        self._beater.join()
        self._book(0, **outcome._asdict())

    def _keep_booking(self) -> None:
        beat = rules.beat_seconds(self._job)
        try:
            while not self._closing.wait(beat):
                self._book(beat)
        except (DelegateError, OSError) as error:
            self._shift.called_off = f"Its time can no longer be counted: {error}"

    def _book(self, ahead: float, **changes: object) -> None:
        with self._turn:
            if self._start.phase == "working":
                self._logbook.save_results(self._job, self._work)
            seconds = round(time.monotonic() - self._arrived + ahead, 3)
            self._start = self._start.model_copy(update={"seconds": seconds, **changes})
            self._logbook.update(self._start, self._shift.log)
            # Another may be at work too: launched from elsewhere, or given up for lost.
            others = [each for each in self._logbook.starts() if each.number != self._start.number]
            self._shift.deadline = self._arrived + rules.working_seconds(self._job, others)


def _place() -> str:
    with suppress(KeyError, ValueError):
        cluster = json.loads(os.environ["SKYPILOT_CLUSTER_INFO"])
        return f"{cluster['cloud'].lower()}/{cluster['region']}"
    return platform.node()


def main(stage: int) -> int:
    try:
        outcome = work_on(Job.parse(Path(JOB).read_bytes(), JOB), stage, Path.cwd())
    except DelegateError as error:
        note(f"error: {error}")
        return error.exit_code
    return EXIT_CODES.get(outcome.ending, 1)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
