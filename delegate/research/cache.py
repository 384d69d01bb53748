"""Steps in the store, each under a hash of its settings, seed, inputs, code and tools."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from delegate.research import hashing
from delegate.research.plan import Node
from delegate.research.records import Done
from delegate.research.registration import require_known_format
from delegate.research.site import Site, StepError
from delegate.research.steps import Job
from delegate.research.versions import Versions
from delegate.research.wording import suggestion
from delegate.runtime.files import cache_folder
from delegate.runtime.locks import Lock
from delegate.runtime.store import Store

FORMAT = 1
ENTRY = "done.json"


class MissingMetricError(StepError):
    """A step did not give what a test is about, and is unlikely to for any other seed."""


class Entry(BaseModel):
    format: int = FORMAT
    done: Done
    games: str | None
    """The key of its games, under its `out`."""


@dataclass
class Cache:
    site: Site
    store: Store
    study: str
    versions: Versions
    needed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By a node's identity, the metrics that it must give."""
    pilot: bool = False
    confirm: Callable[[], None] = lambda: None
    """Raises if the work that was just done may not be kept."""
    _failed: dict[str, StepError] = field(default_factory=dict)

    def out(self, node: Node, key: str) -> Store:
        return self._place(node, key) / "out"

    def peek(self, node: Node, seed: int) -> Entry | None:
        """The step's result, if the store has it."""
        upstream = {text: self.peek(each, seed) for text, each in node.upstream.items()}
        ready = {text: entry for text, entry in upstream.items() if entry}
        return self._stored(node, self._keys(node, seed, ready)) if ready == upstream else None

    def obtain(self, node: Node, seed: int) -> Entry:
        """The step's result, after running whatever the store lacks of it and of its inputs."""
        upstream = {text: self.obtain(each, seed) for text, each in node.upstream.items()}
        keys = self._keys(node, seed, upstream)
        key = keys[-1]
        if key in self._failed:
            raise self._failed[key]
        if (entry := self._stored(node, keys)) is None:
            place = self._place(node, key)
            with self._turn(node, place):
                if (entry := self._read(node, key)) is None:
                    try:
                        entry = self._run(node, seed, key, upstream, place)
                    except StepError as error:
                        self._failed[key] = error
                        raise
                    place.write(ENTRY, entry.model_dump_json(indent=2))
        self._require_metrics(node, entry.done)
        return entry

    @contextmanager
    def _turn(self, node: Node, place: Store) -> Iterator[None]:
        """Be the one process at this step: first on this machine, and then, in a bucket, on all."""
        lock = Lock(locks_of(self.store) / place.location.rpartition("/")[2] / "lock")
        waiting = f"Waiting for another study, which is running `{node.name}`."
        with lock.held(waiting=lambda: self.site.tell(waiting)), ExitStack() as stack:
            if place.is_remote:
                stack.enter_context(place.locked(wait=True))
            yield

    def _place(self, node: Node, key: str) -> Store:
        return self.store / f"steps/{node.kind.name}-{key}"

    def _keys(self, node: Node, seed: int, upstream: Mapping[str, Entry]) -> list[str]:
        """Those under which its result may be found. It is written under the last."""
        # Two studies that shared a measurement would pass for two pieces of evidence.
        owner = None if node.step.reusable else self.study
        made = {text: [each.done.key, each.done.artifacts] for text, each in upstream.items()}
        code, tools = self.versions.by_kind[node.kind.name], dict(node.step.tools())
        key = hashing.of_value([node.identity, seed, self.pilot, owner, made, code, tools])[:24]
        return [key, hashing.of_value([key, self.site.seal])[:24]] if self.site.seal else [key]

    def _stored(self, node: Node, keys: Sequence[str]) -> Entry | None:
        # The sealed one first, so that a study goes on with what it began with.
        return next(filter(None, (self._read(node, key) for key in reversed(keys))), None)

    def _read(self, node: Node, key: str) -> Entry | None:
        place = self._place(node, key)
        try:
            values = json.loads(place.read(ENTRY) or b"")
            require_known_format(values, FORMAT, place.name_of(ENTRY))
            entry = Entry.model_validate(values)
        except ValueError:
            return None
        emptied = (entry.done.artifacts or entry.games) and not place.keys("out")
        return None if emptied else entry

    def _run(
        self, node: Node, seed: int, key: str, upstream: Mapping[str, Entry], place: Store
    ) -> Entry:
        inputs = {
            text: self.out(source, upstream[text].done.key).location
            if isinstance(source, Node)
            else str(source.path or source.name)
            for text, source in node.inputs.items()
        }
        own_seed = hashing.seed_from(seed, node.name)
        job = Job(self.site.root, place / "out", inputs, node.arm, seed, own_seed, self.pilot)
        try:
            result, seconds, cpu_seconds = self.site.perform(node.step, job, place)
        except StepError as error:
            self.confirm()
            raise StepError(f"{node.name}: {self._portable(str(error))}") from error
        done = Done(
            key=key,
            metrics={name: v for name, v in result.metrics.items() if _is_usable(v)},
            artifacts=dict(result.artifacts),
            warnings=[self._portable(warning) for warning in result.warnings],
            seconds=round(seconds, 3),
            cpu_seconds=round(cpu_seconds, 3),
        )
        self.confirm()
        for name in self.needed.get(node.identity, ()):
            if not _is_usable(value := result.metrics.get(name, 0)):
                raise StepError(f"{node.name}: `{name}` is {value}, which no test can use.")
        self._require_metrics(node, done)
        return Entry(done=done, games=result.games and result.games.name)

    def _require_metrics(self, node: Node, done: Done) -> None:
        for name in self.needed.get(node.identity, ()):
            if done.value(name) is None:
                cure = suggestion(name, done.metrics, "metrics")
                raise MissingMetricError(f"{node.name}: it gave no number for `{name}`; {cure}")

    def _portable(self, text: str) -> str:
        """Records are published, and this machine's paths mean nothing to their readers."""
        return text.replace(self.store.location, "STORE").replace(f"{self.site.root}/", "")


def locks_of(store: Store) -> Path:
    """Holds `STEP/lock` for each step of `store` that was run on this machine."""
    if store.is_remote:
        return cache_folder() / "steps" / hashing.of_value(store.location)[:24]
    return store.local("steps")


def _is_usable(value: float) -> bool:
    """Its square is finite, as a standard deviation needs."""
    return math.isfinite(value) and abs(value) < 1e150
