"""The autoeval stage: any number of workers rate every checkpoint of a run, each exactly once."""

import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from delegate.runtime import hashing
from delegate.runtime.errors import DelegateError, EngineError, InputError, SetupError
from delegate.runtime.files import cache_folder
from delegate.runtime.output import counted, note
from delegate.runtime.store import Store
from delegate.runtime.store.leases import claim
from training import code
from training.arena.autoeval.ledger import (
    CheckpointRating,
    Failure,
    RatingLedger,
    Stage,
    Task,
    leaders,
)
from training.arena.autoeval.plan import AutoevalSettings, agree
from training.arena.play.entrants import enter, identity, stockfish_at
from training.arena.play.side import SideSettings
from training.arena.rate import RateSettings, rate
from training.arena.results.text import figure
from training.networks.runs import RUN, Listed, is_finished, list_checkpoints, open_checkpoint

_SEED_OFFSETS: dict[Stage, int] = {"first": 0, "deep": 1, "fresh": 2}


@dataclass(frozen=True)
class Evaluation:
    scale: str
    checkpoints: list[CheckpointRating]
    deep: list[CheckpointRating]
    best: CheckpointRating | None
    """The highest-rated checkpoint, measured on fresh games: the figure to quote."""
    unrated: list[str]
    """Tasks that were given up, as `stage/checkpoint`. Running again tries them anew."""
    failures: list[Failure]
    plot: str | None


def autoeval(
    run: str, side: SideSettings, rating: RateSettings, settings: AutoevalSettings
) -> Evaluation:
    """Work until every task has a result, whichever worker made it, or has failed too often."""
    store = Store(run)
    if not (settings.watch or list_checkpoints(run)):
        raise InputError(f"{run} has no checkpoint. Name a run's folder, or add --watch to wait.")
    if not (store.exists(RUN) or list_checkpoints(run)):
        note(f"Waiting for training to start in {run}.")
    worker = _RatingWorker(RatingLedger(store), side, rating, settings)
    while True:
        # Read before the listing, or a last checkpoint could slip in between the two.
        last_look = not settings.watch or is_finished(run)
        listed = {checkpoint.name: checkpoint for checkpoint in list_checkpoints(run)}
        results = worker.current_results(listed)
        tasks = due(list(listed), results, worker.given_up(), worker.plan.promising, last_look)
        if last_look and not tasks:
            return worker.evaluation(listed)
        if not any(worker.attempt(task, listed[task.checkpoint]) for task in tasks):
            time.sleep(settings.poll_seconds)


def due(
    checkpoints: Sequence[str],
    results: Mapping[Task, CheckpointRating],
    given_up: Collection[Task],
    promising: int,
    last_look: bool,
) -> list[Task]:
    """The tasks to do now. Deep and fresh ones wait until every checkpoint has a first rating."""

    def missing(stage: Stage, names: Sequence[str]) -> list[Task]:
        tasks = (Task(stage, name) for name in names if name in checkpoints)
        return [task for task in tasks if task not in results and task not in given_up]

    return missing("first", checkpoints) or [
        *missing("fresh", leaders(results, 1 if last_look else 0)),
        *missing("deep", leaders(results, promising)),
    ]


class _RatingWorker:
    def __init__(
        self,
        ledger: RatingLedger,
        side: SideSettings,
        rating: RateSettings,
        settings: AutoevalSettings,
    ) -> None:
        self.ledger, self._settings = ledger, settings
        self.plan, self._side, self._rating = agree(ledger, side, rating, settings)
        self._failed: Counter[Task] = Counter()
        self._weights: dict[str, str] = {}
        self._has_looked = False

    def current_results(self, listed: Mapping[str, Listed]) -> dict[Task, CheckpointRating]:
        """The results of the current code, Stockfish and weights. Others move to `earlier/`."""
        results = self.ledger.results()
        if self._has_looked:
            if not all(map(self._is_made_alike, results.values())):
                raise InputError(
                    f"A worker with other code or another Stockfish is rating {self.ledger.store}, "
                    "and the ratings would not compare. Start all workers alike."
                )
            return results
        self._has_looked = True
        stale = [
            result
            for result in results.values()
            if not self._is_made_alike(result) or self._is_replaced(result, listed)
        ]
        for result in stale:
            self.ledger.retire(result)
        if stale:
            note(
                f"{counted(len(stale), 'rating')} came from other code, weights or Stockfish. "
                f"Rating again, and keeping those in {self.ledger.store / 'earlier'}."
            )
        return self.ledger.results()

    def _is_made_alike(self, result: CheckpointRating) -> bool:
        stockfish, rating = stockfish_at(self._rating.stockfish), result.rating
        opponent = identity(stockfish.name, stockfish.sha256)
        same_code = f"code={code.of_playing()}" in rating.player.setup.split()
        return same_code and all(anchor.setup.startswith(opponent) for anchor in rating.anchors)

    def _is_replaced(self, result: CheckpointRating, listed: Mapping[str, Listed]) -> bool:
        name = result.checkpoint
        if name in listed and name not in self._weights:
            # One that cannot be read, or that retention has just removed, keeps its rating.
            with suppress(DelegateError):
                checkpoint = open_checkpoint(listed[name].location)
                self._weights[name] = identity(checkpoint.architecture.name, checkpoint.digest)
        return not result.rating.player.setup.startswith(self._weights.get(name, ""))

    def given_up(self) -> set[Task]:
        return {task for task, count in self._failed.items() if count >= self._settings.attempts}

    def attempt(self, task: Task, checkpoint: Listed) -> bool:
        """Whether `task` got its result. It does not if it fails, or if another worker has it."""
        lease = claim(self.ledger.store, f"leases/{task}", self._settings.lease_seconds)
        if lease is None:
            return False
        with lease:
            if task in self.ledger.results():
                return True
            try:
                self._evaluate(task, checkpoint)
            except SetupError:
                # This machine's fault, not the checkpoint's: every other task would fail too.
                raise
            except DelegateError as error:
                self._failed[task] += 1
                self.ledger.record_failure(task, str(error))
                note(f"warning: {task} failed (attempt {self._failed[task]}): {error}")
                return False
        self._plot()
        return True

    def evaluation(self, listed: Collection[str]) -> Evaluation:
        results = self.ledger.results()
        best = next(iter(leaders(results, 1)), "")
        unrated = (t for t in self.given_up() if t not in results and t.checkpoint in listed)
        return Evaluation(
            scale=self.plan.scale,
            checkpoints=self.ledger.in_order("first"),
            deep=self.ledger.in_order("deep"),
            best=results.get(Task("fresh", best)),
            unrated=sorted(map(str, unrated)),
            failures=self.ledger.failures(),
            plot=self._plot(),
        )

    def _evaluate(self, task: Task, checkpoint: Listed) -> None:
        side = self._side.deeper(self.plan.deeper) if task.stage == "deep" else self._side
        seed = self._rating.seed + _SEED_OFFSETS[task.stage]
        player = enter(checkpoint.location, side)

        # The games are kept on this machine as they finish, so a killed worker's are continued.
        key = repr((self.ledger.store.location, task, player.setup, self.plan))
        draft = cache_folder() / "autoeval" / f"{hashing.of_text(key)[:24]}.pgn"
        try:
            rating, _ = rate(player, self._rating.model_copy(update={"seed": seed}), draft)
        except EngineError as error:
            if not draft.exists():
                raise
            # Its forfeits would count against the next attempt, which must start afresh.
            kept = self.ledger.store.name_of(self.ledger.keep_games(task, draft.read_bytes()))
            draft.unlink()
            raise EngineError(str(error).replace(str(draft), kept)) from error
        result = CheckpointRating(
            stage=task.stage,
            checkpoint=task.checkpoint,
            step=checkpoint.step,
            positions=open_checkpoint(checkpoint.location).positions,
            games=self.ledger.keep_games(task, draft.read_bytes()),
            rating=rating,
        )
        if self.ledger.publish(result):
            note(f"{task}: {figure(rating)}")
        draft.unlink(missing_ok=True)

    def _plot(self) -> str | None:
        from training.arena.autoeval.plot import draw

        if not self.ledger.results():
            return None
        series = {stage: self.ledger.in_order(stage) for stage in _SEED_OFFSETS}
        self.ledger.store.write("ratings.png", draw(series, self.plan))
        return self.ledger.store.name_of("ratings.png")
