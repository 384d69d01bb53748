"""Measuring a brief's metric on the base and on the branch, in clean checkouts of each."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from delegate.harness.gate import checks
from delegate.harness.gate.checks import Checker
from delegate.harness.gate.rejection import Rejection
from delegate.harness.gate.steering import Unsteered
from delegate.harness.isolation.shell import Allowance
from delegate.harness.isolation.walls import Walls, has_gpu
from delegate.harness.state.log import Log
from delegate.harness.state.run import Measurement
from delegate.harness.terms.metric import LOOKS, Claim, describe, figures, gain_of
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace.space import BASE_VARIABLE
from delegate.runtime.errors import SetupError
from delegate.runtime.files import cache_folder
from delegate.runtime.locks import Lock
from delegate.runtime.output import duration
from delegate.runtime.processes import load_of_others
from delegate.runtime.processes.printed import end_of, last_object
from delegate.runtime.templates import code, listed

# In cores. An idle opencode server stays well under this.
QUIET_LOAD = 0.15
REHEARSED_REPEATS = 2
PROGRESS_SECONDS = 30

Pairs = list[list[float]]


class FallsShort(Rejection):
    template = "falls-short.md"


class Undecided(Rejection):
    template = "undecided.md"


@dataclass(frozen=True)
class Meter:
    """Measures trees against the base."""

    checker: Checker
    terms: Terms
    claim: Claim
    tip: str

    def require_gain(
        self, tree: str, unsteered: Unsteered | None, first: Callable[[], None]
    ) -> None:
        """The same code is never measured twice: a second try would only be a second chance.

        `first` is called before any measuring, to turn away what is cheap to turn away.
        """
        space, log = self.checker.space, self.checker.space.log
        base = space.repository.git.tree_of(self.tip)
        subject = [
            base,
            tree,
            self.claim.model_dump_json(exclude=None if self.claim.versus else {"versus"}),
            *([unsteered.tree] if unsteered else []),
        ]
        if log.run.measurement.measured != subject:
            first()
            self.measure(tree, unsteered)
            log.record(replace(log.run.measurement, measured=subject))
        verdict = gain_of(self.claim, log.run.measurement.pairs).verdict
        if verdict != "clears" and not self.terms.is_rehearsal:
            rows = [f"{base:<14.6g}{branch:.6g}" for base, branch in log.run.measurement.pairs]
            kind = Undecided if verdict == "too noisy to tell" else FallsShort
            raise kind(log.run.measurement.finding, "\n".join([f"{'base':<14}branch", *rows]))

    def measure(self, tree: str, unsteered: Unsteered | None) -> None:
        log, claim = self.checker.space.log, self.claim
        pairs, was_quiet = self._until_decided(tree)
        finding, plain_pairs = f"Measured {code(claim.key)}: {describe(claim, pairs)}", Pairs()
        if unsteered and (clears(claim, pairs) or self.terms.is_rehearsal):
            files = listed(unsteered.paths)
            log.say(
                f"The work changes {files}, so it is also measured with what the base has there"
            )
            try:
                plain_pairs, _ = self._until_decided(unsteered.tree)
                plain = describe(claim, plain_pairs)
            except Rejection as failure:
                plain = failure.reason
            finding = f"Measured {code(claim.key)} without the work's changes to {files}: {plain}"
        if not was_quiet:
            finding += " Other runs were still busy, which may widen or skew it."
        shown = plain_pairs if unsteered and clears(claim, pairs) else pairs
        in_numbers = figures(claim, shown) if shown else None
        log.record(
            Measurement(
                pairs,
                plain_pairs,
                finding=finding,
                figures=in_numbers,
                rivals=log.run.measurement.rivals,
            )
        )
        log.say(finding)

    def base(self) -> Path:
        """Set up once, and kept while the agent tries again on the same base."""
        space, folder = self.checker.space, self.checker.space.checkouts / "old"
        ready = space.workdir(folder).private / f"ready-{self.tip}"
        if not ready.exists():
            checks.check_out(space, self.tip, folder.name)
            with _blaming_the_base():
                self.checker.set_up(folder)
                if self.claim.versus:
                    self.checker.open_to_others(folder)
            ready.parent.mkdir(parents=True, exist_ok=True)
            ready.touch()
        return folder

    @contextmanager
    def branch(self, tree: str) -> Iterator[Path]:
        space = self.checker.space
        commit = space.repository.git.commit_tree(tree, [self.tip], f"Measure {space.run.name}")
        # A name as long as the base's, since even that can move a timing.
        with checks.clean_checkout(space, commit, "new") as folder:
            self.checker.set_up(folder)
            yield folder

    def pairs(self, done: int, count: int, base: Path, branch: Path) -> Iterator[list[float]]:
        """Those that are missing from `count`, with a word on progress now and then."""
        began = told = time.monotonic()
        for number in range(done + 1, count + 1):
            yield (pair := self._pair(number, base, branch))
            if (now := time.monotonic()) - told > PROGRESS_SECONDS and number < count:
                told, left = now, (now - began) / (number - done) * (count - number)
                found = "{1:+.6g}" if self.claim.versus else "base {0:.6g}, branch {1:.6g}"
                self.checker.space.log.say(
                    f"Pair {number} of {count}: {found.format(*pair)}. About {duration(left)} left"
                )

    def _pair(self, number: int, base: Path, branch: Path) -> list[float]:
        """On a seed that nobody could foresee. The sides take turns at going first."""
        seed = 1 + secrets.randbelow(2**31 - 1)
        if self.claim.versus:
            return [0, self._sample(branch, seed, base)]
        values = {}
        for side in (base, branch) if number % 2 else (branch, base):
            with _blaming_the_base() if side == base else nullcontext():
                values[side] = self._sample(side, seed)
        return [values[base], values[branch]]

    def _until_decided(self, tree: str) -> tuple[Pairs, bool]:
        """More are taken while the answer is open. Also says whether other runs were quiet."""
        space, claim = self.checker.space, self.claim
        counts = (
            [REHEARSED_REPEATS] if self.terms.is_rehearsal else [n * claim.repeats for n in LOOKS]
        )
        base, pairs = self.base(), Pairs()
        with self.branch(tree) as branch:
            was_quiet = await_quiet(space.log, self.terms.limits.quiet_minutes)
            space.log.say(f"Measuring {code(claim.key)} on the base and the branch, in turn")
            began = time.monotonic()
            for count in counts:
                if pairs:
                    space.log.say(
                        f"It is still open after {len(pairs)} pairs, so {count} are taken"
                    )
                pairs += self.pairs(len(pairs), count, base, branch)
                try:
                    is_open = gain_of(claim, pairs).verdict == "too noisy to tell"
                except ValueError as error:
                    raise SetupError(f"{error} Give `by` as an amount, without %.") from error
                if not is_open or 2 * (time.monotonic() - began) > 60 * self.terms.limits.minutes:
                    break
        return pairs, was_quiet and load_of_others(space.run.owner) < QUIET_LOAD

    def _sample(self, folder: Path, seed: int, rival: Path | None = None) -> float:
        claim, printed = self.claim, self.checker.space.log.folder / "metric.out"
        what, variables = (
            f"The metric {code(claim.run)}",
            {BASE_VARIABLE: self.tip, "DELEGATE_SEED": str(seed)},
        )
        variables |= {"DELEGATE_BASE_DIR": str(rival)} if rival else {}
        access = Allowance(Walls([rival] if rival else []), variables=variables)
        try:
            self.checker.attempt(what, ["sh", "-c", claim.run], folder, printed, access)
            output = end_of(printed)
        finally:
            printed.unlink(missing_ok=True)
        if (value := value_in(output, claim.key)) is None:
            problem = f"{what} must print last a JSON object with a number under {code(claim.key)}."
            raise Rejection(problem, output[-2000:].strip())
        return value


def clears(claim: Claim, pairs: Sequence[Sequence[float]]) -> bool:
    return bool(pairs) and gain_of(claim, pairs).verdict == "clears"


@contextmanager
def turn_on_gpu(log: Log) -> Iterator[None]:
    """Studies and measurements share a GPU by taking turns, across repositories."""
    lock = Lock(cache_folder() / "gpu.lock")
    with log.holding(lock, "the GPU") if has_gpu() else nullcontext():
        yield


def value_in(output: str, key: str) -> float | None:
    """The number under `key` in the JSON object with which `output` ends."""
    value: Any = last_object(output) or {}
    for part in [key] if key in value else key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    is_usable = type(value) in (int, float) and abs(value) < 1e300  # Which NaN is not.
    return float(value) if is_usable else None


@contextmanager
def _blaming_the_base() -> Iterator[None]:
    try:
        yield
    except Rejection as failure:
        raise failure.as_error("That is on the base, without the agent's work.") from failure


def await_quiet(log: Log, minutes: float) -> bool:
    deadline, told = time.monotonic() + 60 * minutes, False
    while load_of_others(log.run.owner) >= QUIET_LOAD:
        if time.monotonic() > deadline:
            return False
        if not told:
            log.say(f"Waiting up to {minutes:g} minutes for other runs to go idle")
            told = True
    return True
