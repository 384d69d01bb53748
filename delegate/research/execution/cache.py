"""Steps in the store, each under a hash of its settings, seed, inputs, code and tools."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from delegate.research.evidence.curves import HISTORY_SUFFIX, MAX_HISTORY_BYTES, Curves, curves_in
from delegate.research.evidence.records import StepRecord
from delegate.research.execution.versions import Versions
from delegate.research.planning.graph import StepNode, look_up
from delegate.research.site import Site, StepError
from delegate.research.steps import Job
from delegate.research.wording import suggestion
from delegate.runtime import hashing
from delegate.runtime.errors import InputError
from delegate.runtime.files import cache_folder, remove_tree
from delegate.runtime.locks import Lock
from delegate.runtime.store import Store
from delegate.runtime.store.mirror import mirror_of
from delegate.runtime.stored import Format

FORMAT = Format(2)
DONE_FILE = "done.json"
STARTED = "started"
"""An empty object, beside the `out` of a step that has been begun."""


class MissingMetricError(StepError):
    """A step did not give what a test is about, and is unlikely to for any other seed."""


class CachedStep(BaseModel):
    format: int = FORMAT.version
    done: StepRecord
    games: str | None
    """The key of its games, under its `out`."""


@dataclass
class StepCache:
    site: Site
    store: Store
    study: str
    versions: Versions
    needed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By a node's identity, the metrics that it must give."""
    pilot: bool = False
    confirm: Callable[[], None] = lambda: None
    """Raises if the work that was just done may not be kept."""
    fresh_since: str | None = None
    """Part of every key, so that nothing from before `--fresh` is found."""
    _failed: dict[str, StepError] = field(default_factory=dict)

    def out(self, node: StepNode, key: str) -> Store:
        return self._place(node, key) / "out"

    def peek(self, node: StepNode, seed: int) -> CachedStep | None:
        """The step's result, if the store has it."""
        upstream = {text: self.peek(each, seed) for text, each in node.upstream.items()}
        ready = {text: entry for text, entry in upstream.items() if entry}
        return self._stored(node, self._keys(node, seed, ready)) if ready == upstream else None

    def obtain(self, node: StepNode, seed: int) -> CachedStep:
        """The step's result, after running whatever the store lacks of it and of its inputs."""
        upstream = {text: self.obtain(each, seed) for text, each in node.upstream.items()}
        keys = self._keys(node, seed, upstream)
        key = keys[-1]
        if key in self._failed:
            raise self._failed[key]
        if (entry := self._stored(node, keys)) is None:
            place = self._place(node, key)
            with self._locked(node, place):
                if (entry := self._read(node, key)) is None:
                    try:
                        entry = self._run(node, seed, key, upstream, place)
                    except StepError as error:
                        self._failed[key] = error
                        raise
                    place.write(DONE_FILE, entry.model_dump_json(indent=2))
        self._require_metrics(node, entry.done)
        return entry

    @contextmanager
    def _locked(self, node: StepNode, place: Store) -> Iterator[None]:
        """Lock the step on this machine, and in a bucket also against other machines."""
        lock = Lock(locks_of(self.store) / place.location.rpartition("/")[2] / "lock")
        waiting = f"Waiting for another study, which is running `{node.name}`."
        with lock.held(waiting=lambda: self.site.tell(waiting)), ExitStack() as stack:
            if place.is_remote:
                stack.enter_context(place.locked(wait=True))
            yield

    def _place(self, node: StepNode, key: str) -> Store:
        return place_of(self.store, node.kind.name, key)

    def _keys(self, node: StepNode, seed: int, upstream: Mapping[str, CachedStep]) -> list[str]:
        """The keys under which the step's result may be found. It is written under the last."""
        # Two studies that shared a measurement would pass for two pieces of evidence.
        is_timed = self._is_timed(node)
        owner = None if node.step.reusable and not is_timed else self.study
        made = {text: [each.done.key, each.done.artifacts] for text, each in upstream.items()}
        terms = [seed, _own_seed(node, seed), self.pilot, is_timed, owner]
        if self.fresh_since:
            terms.append(self.fresh_since)
        key = hashing.of_value([node.identity, terms, made, self.versions.of(node)])[:24]
        if tag := self.site.untrusted_tag:
            return [key, hashing.of_value([key, tag])[:24]]
        return [key]

    def _is_timed(self, node: StepNode) -> bool:
        return node.is_timed(self.needed.get(node.identity, ()))

    def _stored(self, node: StepNode, keys: Sequence[str]) -> CachedStep | None:
        # Try the key that this site writes first, so that a resumed study keeps its own results.
        return next(filter(None, (self._read(node, key) for key in reversed(keys))), None)

    def _read(self, node: StepNode, key: str) -> CachedStep | None:
        place = self._place(node, key)
        try:
            values = FORMAT.read(place.read(DONE_FILE) or b"", place.name_of(DONE_FILE))
            entry = CachedStep.model_validate(values)
        except ValueError:
            return None
        emptied = (entry.done.artifacts or entry.games) and not place.keys("out")
        return None if emptied else entry

    def _run(
        self, node: StepNode, seed: int, key: str, upstream: Mapping[str, CachedStep], place: Store
    ) -> CachedStep:
        inputs = {
            text: self.out(source, upstream[text].done.key).location
            if isinstance(source, StepNode)
            else str(source.path or source.name)
            for text, source in node.inputs.items()
        }
        own_seed = _own_seed(node, seed)
        site = node.commit or self.site
        job = Job(site.root, place / "out", inputs, node.arm, seed, own_seed, self.pilot)
        self._verify_inputs(node, upstream)
        if self._is_timed(node):
            _discard(place)  # The time of an earlier start is lost, so its work is done again.
        is_whole = place.create(STARTED, "")
        try:
            with self._verified(node, upstream, place):
                result, seconds, cpu_seconds = site.perform(node.step, job, place)
        except StepError as error:
            raise StepError(f"{node.name}: {self._portable(str(error), site)}") from error
        done = StepRecord(
            key=key,
            metrics={name: v for name, v in result.metrics.items() if _is_usable(v)},
            artifacts=dict(result.artifacts),
            warnings=[self._portable(warning, site) for warning in result.warnings],
            seconds=round(seconds, 3) if is_whole else None,
            cpu_seconds=round(cpu_seconds, 3) if is_whole else None,
            settings=dict(result.settings),
            curves=_curves(job.out, result.metrics),
        )
        for name in self.needed.get(node.identity, ()):
            if not _is_usable(value := result.metrics.get(name, 0)):
                raise StepError(f"{node.name}: `{name}` is {value}, which no test can use.")
        self._require_metrics(node, done)
        return CachedStep(done=done, games=result.games and result.games.name)

    @contextmanager
    def _verified(
        self, node: StepNode, upstream: Mapping[str, CachedStep], place: Store
    ) -> Iterator[None]:
        """Discards the block's work, finished or not, if the code or an input changed under it."""
        try:
            yield
        finally:
            try:
                self.confirm()
                self._verify_inputs(node, upstream)
            except InputError:
                _discard(place)
                raise

    def _verify_inputs(self, node: StepNode, upstream: Mapping[str, CachedStep]) -> None:
        for text, source in node.inputs.items():
            if not isinstance(source, StepNode):
                now = look_up(node.commit or self.site, text)
                if now is None or now.identity != source.identity:
                    raise InputError(
                        f"The input {text} changed while {self.study} ran, so its cells would not "
                        "compare. Restore it and run the study again to continue, or give the "
                        "study a copy that stays as it is, and use --amend."
                    )
            # From a bucket, a step gets a copy.
            elif not self.store.is_remote:
                done = upstream[text].done
                out = Path(self.out(source, done.key).location)
                if not source.step.is_intact(out, done.artifacts):
                    raise InputError(
                        f"What `{text}` made has changed since. A step may write only to its own "
                        f"folder. Delete {out.parent}, and run the study again to remake it."
                    )

    def _require_metrics(self, node: StepNode, done: StepRecord) -> None:
        for name in self.needed.get(node.identity, ()):
            if done.value(name) is None:
                cure = suggestion(name, done.metrics, "metrics")
                raise MissingMetricError(f"{node.name}: it gave no number for `{name}`; {cure}")

    def _portable(self, text: str, site: Site) -> str:
        """`text` without this machine's paths, since records are published."""
        return text.replace(self.store.location, "STORE").replace(f"{site.root}/", "")


def place_of(store: Store, kind: str, key: str) -> Store:
    return store / f"steps/{kind}-{key}"


def locks_of(store: Store) -> Path:
    """Holds `STEP/lock` for each step of `store` that was run on this machine."""
    if store.is_remote:
        return cache_folder() / "steps" / hashing.of_value(store.location)[:24]
    return store.local("steps")


def _own_seed(node: StepNode, seed: int) -> int:
    return hashing.seed_from(seed, node.name)


def _curves(out: Store, metrics: Mapping[str, float]) -> Curves | None:
    histories = [key for key in out.keys() if key.endswith(HISTORY_SUFFIX)]  # noqa: SIM118
    if not histories:
        return None
    topmost = min(histories, key=lambda key: (key.count("/"), key))
    return curves_in(out.read(topmost, range(MAX_HISTORY_BYTES)) or b"", metrics)


def _discard(place: Store) -> None:
    """Remove a step's unfinished work."""
    if place.is_remote:
        remove_tree(mirror_of(place))
        remove_tree(mirror_of(place / "out"))
        for key in place.keys("out"):
            place.delete(key)
    elif (out := place.local("out")).is_symlink():
        out.unlink()
    else:
        remove_tree(out)
    place.delete(STARTED)


def _is_usable(value: float) -> bool:
    """Whether its square is finite, which a standard deviation needs."""
    return math.isfinite(value) and abs(value) < 1e150
