"""A brief's study. The harness's own code registers and judges it, and the work only runs steps."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from delegate.harness.gate import checks, measure
from delegate.harness.gate.checks import Checker
from delegate.harness.gate.rejection import Overrun, Rejection
from delegate.harness.isolation.planting import plant_file, uproot
from delegate.harness.isolation.shell import Allowance
from delegate.harness.isolation.walls import Walls
from delegate.harness.state.log import Log
from delegate.harness.state.run import Run, StudyProgress
from delegate.harness.workspace import shared
from delegate.harness.workspace.space import Workspace
from delegate.research.checkout import Checkout
from delegate.research.evidence.stated import StatedFinding
from delegate.research.layout import (
    ATTEMPT_REFS,
    DEFINITION,
    GENERATED,
    REPORT,
    THEORIES,
    folder_of,
    is_generated,
)
from delegate.research.wording import inert
from delegate.runtime import hashing
from delegate.runtime.builds import BuildError
from delegate.runtime.clock import Stopwatch
from delegate.runtime.documents import parse_toml, split_front_matter
from delegate.runtime.errors import InputError
from delegate.runtime.git import Git
from delegate.runtime.output import duration
from delegate.runtime.processes import Place
from delegate.runtime.templates import code, render

MAX_REPORT_CHARACTERS = 60_000
LAST_SECONDS = 5
"""So near its limit, a study runs on, and ends there."""


@dataclass(frozen=True)
class _Confinement:
    """Where the judge runs the work's code."""

    checker: Checker
    folder: Path

    @property
    def space(self) -> Workspace:
        return self.checker.space

    @contextmanager
    def place(
        self, readable: Sequence[Path] = (), writable: Sequence[Path] = ()
    ) -> Iterator[Place]:
        access = Allowance(Walls(readable, writable))
        with self.space.shell.enter(self.space.workdir(self.folder), access) as entered:
            yield entered.place

    def may_read(self, location: str) -> bool:
        return self.space.opened.covers(location)

    def of_commit(self, commit: str, build: Sequence[str]) -> "_Confinement":
        """Its checkout goes when the run's process ends."""
        folder = checks.check_out(
            self.space, commit, f"commit-{commit[:12]}-{hashing.of_value(build)[:6]}"
        )
        try:
            for line in build:
                self.checker.attempt(
                    f"Building {commit[:12]}: {code(line)}", ["sh", "-ec", line], folder
                )
        except Rejection as failure:
            raise BuildError(f"{failure.reason}\n{failure.evidence}") from failure
        return replace(self, folder=folder)


def fingerprint(git: Git, study: str, tree: str) -> str:
    """Changes with the study's definition, the code that it depends on, and what is predicted."""
    from delegate.research.sources.code import code_hash

    def text_of(path: str) -> str:
        return (git.text(tree, path) or "").lstrip("\ufeff").replace("\r", "")

    predictions = None
    with suppress(KeyError, InputError):  # The study's own commands say what is wrong.
        theory = parse_toml(text_of(f"{folder_of(study)}/{DEFINITION}"), study)["theory"]
        front, _ = split_front_matter(text_of(f"{THEORIES}/{theory}.md"), theory)
        predictions = front["predictions"]
    return hashing.of_value([code_hash(git, tree, study), predictions])


def is_due(space: Workspace, study: str, work: str) -> bool:
    if space.run.order.summary_only:
        return False
    done = space.run.study
    return not done.verdicts or done.fingerprint != fingerprint(space.repository.git, study, work)


def carry_out(checker: Checker, study: str, minutes: float) -> tuple[StudyProgress, str | None]:
    """Run the study. Returns its verdicts and, if they are news, the prompt that reports them."""
    from delegate.research.actions import judge
    from delegate.research.pages.report import failures

    space, log, commit = checker.space, checker.space.log, checker.space.run.ref("studied")
    with (
        checks.clean_checkout(space, commit, "steps") as theirs,
        checks.clean_checkout(space, commit, "study") as ours,
    ):
        checker.set_up(theirs)
        checkout = replace(Checkout.around(ours), git_variables=space.git_in(ours).variables)
        terms = checkout, study, _Confinement(checker, theirs), space.store()
        log.say(f"Registering the study {study}")
        left = 60 * minutes - log.run.study.seconds
        with _keeping_commits(space, ours, study):
            if left <= 0:
                raise Overrun(f"The study {study} has used all of `study_minutes`.")
            if (needed := judge.seconds_needed(*terms)) > left:
                raise Rejection(
                    f"The study {study} is forecast to take {duration(needed)}, and "
                    f"{duration(left)} is left of `study_minutes`. Make it smaller."
                )
            if judge.register(*terms, f"Revised by the run {log.run.name}"):
                log.record(replace(log.run.study, registrations=log.run.study.registrations + 1))
        with measure.turn_on_gpu(log), _keeping_commits(space, ours, study):
            log.say(f"Running the study {study}")
            try:
                with _within(log, left) as foresee:
                    ran = judge.run(*terms, log.say, foresee)
            except (Overrun, KeyboardInterrupt):
                judge.keep_results(checkout, study)  # What it has measured counts as an attempt.
                raise
        report = (ours / folder_of(study) / REPORT).read_text()[:MAX_REPORT_CHARACTERS]
        _hand_over(space, ours / folder_of(study))
    if ran.state != "finished":
        last_tries = {(record.arm, record.seed): record for record in ran.records}
        failed = failures(list(last_tries.values()))
        raise Rejection(f"Cells of the study {study} failed.", "\n".join(failed))
    verdicts = [finding.stated() for finding in ran.findings]
    done = log.run.study
    if done.reported and done.reported == done.commits[-1]:
        log.say("The study does not depend on the edits since it ran, so its result stands")
        return replace(done, verdicts=verdicts), None
    changed = space.repository.git.changed(done.reported, commit) if done.reported else []
    prompt = render(
        "studied.md",
        study=study,
        report=report,
        results=shared.RESULTS,
        changed=[path for path in changed if not is_generated(path)],
    )
    return replace(done, verdicts=verdicts, reported=next(reversed(done.commits), None)), prompt


@contextmanager
def _within(log: Log, seconds: float) -> Iterator[Callable[[float], None]]:
    """Stops the block after that much waking time, and journals how long it took.

    It yields a function to call with the seconds still needed, which stops a hopeless one sooner.
    """
    clock, before = Stopwatch(), log.run.study.seconds

    def look(*_: object) -> None:
        if clock.read() > seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise Overrun(f"The study was stopped after {duration(seconds)}, at `study_minutes`.")

    def foresee(needed: float) -> None:
        if needed > 2 * (left := seconds - clock.read()) and left > LAST_SECONDS:
            raise Overrun(
                f"The study was stopped, as it needs about {duration(needed)} more, and "
                f"{duration(left)} is left of `study_minutes`. Make it smaller."
            )

    handler = signal.signal(signal.SIGALRM, look)
    earlier = signal.setitimer(signal.ITIMER_REAL, 1, 1)
    try:
        yield foresee
    finally:
        signal.setitimer(signal.ITIMER_REAL, *earlier)
        signal.signal(signal.SIGALRM, handler)
        log.record(replace(log.run.study, seconds=before + clock.read()))


def _hand_over(space: Workspace, folder: Path) -> None:
    """Copy the records, games and figures to where the agent can read them."""
    uproot(space.worktree, shared.RESULTS)
    for file in folder.rglob("*"):
        inner = file.relative_to(folder)
        if inner.parts[0] in GENERATED and file.is_file() and not file.is_symlink():
            plant_file(space.worktree, shared.RESULTS / inner, file.read_bytes())


def _outcome(test: StatedFinding) -> str:
    """What it counts as, given all attempts."""
    rest = test.outcome.removeprefix(str(test.counts_as))
    return f"**{test.counts_as}**{rest}. {inert(test.reason or '')}".strip()


def findings(git: Git, run: Run, study: str, landing: str | None) -> list[str]:
    """The computed verdicts, for a summary that lands with the tree `landing`, or does not."""
    if not run.study.verdicts:
        return []
    lines = [
        f"Study `{study}`, {inert(test.prediction)}: {_outcome(test)} "
        f"Tested: {inert(test.claim)} ({inert(test.scale)})."
        for test in run.study.verdicts
    ]
    refs = git.refs(f"{ATTEMPT_REFS}/{study}/")
    if others := len(set(refs) - {_attempt_ref(run, study)}):
        lines.append(f"Other runs that attempted it: {others}. `delegate status` weighs them all.")
    if run.study.registrations > 1:
        lines.append(f"It was registered {run.study.registrations} times. Every attempt counts.")
    if landing is None:
        return [
            *lines,
            f"Its registration and records are kept under `{_attempt_ref(run, study)}`.",
        ]
    if fingerprint(git, study, landing) != fingerprint(git, study, run.ref("studied")):
        lines.append("Other landings have changed code that the study depends on since it ran.")
    return [*lines, f"The harness registered and ran it. Report: `{folder_of(study)}/report.md`."]


def _attempt_ref(run: Run, study: str) -> str:
    return f"{ATTEMPT_REFS}/{study}/{run.name}-{run.number}"


@contextmanager
def _keeping_commits(space: Workspace, folder: Path, study: str) -> Iterator[None]:
    """The judge's commits count as an attempt, whatever becomes of the run."""
    git = space.git_in(folder)
    before = git.id_of("HEAD")
    try:
        yield
    except InputError as error:
        raise Rejection(f"The study {study} cannot be run.", str(error)) from error
    finally:
        if made := git.commits(f"{before}..HEAD"):
            git("update-ref", _attempt_ref(space.run, study), made[-1])
            space.log.record(replace(space.run.study, commits=[*space.run.study.commits, *made]))
            git("update-ref", space.run.ref("studied"), made[-1])
