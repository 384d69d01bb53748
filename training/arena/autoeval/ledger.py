"""What autoeval keeps under `RUN/autoeval/`, and what follows from it.

There is no queue to keep in step: the work left is every checkpoint that has no result.
"""

import secrets
import time
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from delegate.runtime import hashing
from delegate.runtime.store import Store
from training.arena.documents import Document, parse
from training.arena.results.rating import Rating, require_one_scale
from training.networks.runs import numbers_in

Stage = Literal["first", "deep", "fresh"]
"""Every checkpoint, the promising ones with more search, and the best on new games."""


class Task(NamedTuple):
    stage: Stage
    checkpoint: str

    def __str__(self) -> str:
        return f"{self.stage}/{self.checkpoint}"


class RatingTerms(Document):
    """Fixed by the first worker, so that all of a run's ratings can be compared."""

    scale: str
    openings: str
    promising: int
    deeper: int
    settings: dict[str, Any]


class CheckpointRating(Document):
    stage: Stage
    checkpoint: str
    step: int | None
    positions: int | None
    games: str
    """The key of the PGN file, under `RUN/autoeval/`."""
    rating: Rating


class Failure(Document):
    stage: Stage
    checkpoint: str
    error: str


class RatingLedger:
    def __init__(self, run: Store) -> None:
        self.store = run / "autoeval"
        self._results: dict[str, CheckpointRating] = {}

    def plan(self) -> RatingTerms | None:
        content = self.store.read("plan.json")
        return (
            None
            if content is None
            else parse(RatingTerms, content, self.store.name_of("plan.json"))
        )

    def propose(self, plan: RatingTerms) -> RatingTerms:
        """The run's plan: this one, unless another came first."""
        self.store.create("plan.json", plan.to_json())
        return self.plan() or plan

    def results(self) -> dict[Task, CheckpointRating]:
        for key in self._documents("results"):
            if key not in self._results and (content := self.store.read(key)) is not None:
                self._results[key] = parse(CheckpointRating, content, self.store.name_of(key))
        return {Task(found.stage, found.checkpoint): found for found in self._results.values()}

    def in_order(self, stage: Stage) -> list[CheckpointRating]:
        """One stage's results, as training made the checkpoints."""
        found = (result for result in self.results().values() if result.stage == stage)
        return sorted(found, key=lambda result: numbers_in(result.checkpoint))

    def keep_games(self, task: Task, pgn: bytes) -> str:
        """Named by content, so that another worker's games never replace those of a result."""
        key = f"games/{task}-{hashing.of_bytes(pgn)[:12]}.pgn"
        self.store.write(key, pgn)
        return key

    def publish(self, result: CheckpointRating) -> bool:
        """False if the task already has its result."""
        task = Task(result.stage, result.checkpoint)
        return self.store.create(f"results/{task}.json", result.to_json())

    def retire(self, result: CheckpointRating) -> None:
        """Move a result to `earlier/`, so that its task is due again. Its games stay."""
        task = Task(result.stage, result.checkpoint)
        key = f"results/{task}.json"
        content = self.store.read(key)
        # Another worker may have done this already, and published anew.
        if content and parse(CheckpointRating, content, self.store.name_of(key)) == result:
            name = hashing.of_bytes(content)[:12]
            self.store.write(f"earlier/{task}-{name}.json", content)
            self.store.delete(key)
        self._results.pop(key, None)

    def record_failure(self, task: Task, error: str) -> None:
        failure = Failure(stage=task.stage, checkpoint=task.checkpoint, error=error)
        key = f"failures/{task}/{time.time_ns()}-{secrets.token_hex(2)}.json"
        self.store.write(key, failure.to_json())

    def failures(self) -> list[Failure]:
        """Every failed attempt, each task's oldest first."""
        return [
            parse(Failure, self.store.read(key) or b"", self.store.name_of(key))
            for key in self._documents("failures")
        ]

    def _documents(self, folder: str) -> list[str]:
        return [key for key in self.store.keys(folder) if key.endswith(".json")]


def leaders(results: Mapping[Task, CheckpointRating], count: int) -> list[str]:
    """The checkpoints with the highest first ratings, best first."""
    first = [result for result in results.values() if result.stage == "first"]
    require_one_scale(result.rating for result in first)
    first.sort(key=_merit, reverse=True)
    return [result.checkpoint for result in first[:count]]


def _merit(result: CheckpointRating) -> tuple[bool, float, str]:
    # A checkpoint that lost every game ranks last: its estimate is only an upper bound.
    rating = result.rating
    return bool(rating.counted_pairs) and rating.bound != "upper", rating.elo, result.checkpoint


def held(run: Store, names: Iterable[str]) -> set[str]:
    """The checkpoints that retention must spare: those still unrated, and the leaders."""
    ledger = RatingLedger(run)
    plan = ledger.plan()
    if plan is None:
        return set()
    results = ledger.results()
    leading = leaders(results, max(plan.promising, 1))
    return {name for name in names if name in leading or Task("first", name) not in results}
