"""Running cells: one arm's steps for one seed, each ending in a record."""

import gzip
import platform
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import psutil

from delegate.research import hashing
from delegate.research.cache import Cache, MissingMetricError, StepError
from delegate.research.layout import GAMES
from delegate.research.plan import Node, Plan
from delegate.research.records import Done, Games, Record
from delegate.research.registration import Design
from delegate.research.verdicts import needed_metrics
from delegate.runtime.files import write_atomically
from delegate.runtime.output import duration, note


def metrics_by_node(design: Design, plan: Plan) -> dict[str, list[str]]:
    needed: defaultdict[str, list[str]] = defaultdict(list)
    for test in design.tests:
        for arm in test.arms:
            needed[plan.arms[arm][test.step].identity] += needed_metrics(design, test)
    return needed


def run_cells(
    plan: Plan,
    cache: Cache,
    cells: Sequence[tuple[str, int]],
    registration: str,
    run: int,
    folder: Path | None,
) -> Iterator[Record]:
    """A record for each cell, failed or not. Games are saved under `folder`, if there is one."""
    tools = {"delegate": version("delegate"), "python": platform.python_version()}
    started = time.monotonic()
    for count, (arm, seed) in enumerate(cells):
        left = (time.monotonic() - started) / max(count, 1) * (len(cells) - count)
        ahead = f", about {duration(left)} left" if count >= len(plan.arms) else ""
        note(f"[{count + 1}/{len(cells)}] {cache.study}: arm {arm}, seed {seed}{ahead}")
        steps, failure = {}, None
        try:
            for name, node in plan.arms[arm].items():
                steps[name] = _finish(cache, node, seed, folder)
        except StepError as error:
            failure = error
            note(f"Failed: {error}")
        yield Record(
            registration=registration,
            run=run,
            arm=arm,
            seed=seed,
            steps=steps,
            error=failure and str(failure),
            code=cache.versions.code,
            tools=tools | dict(cache.versions.tools),
            hardware=_hardware(),
            finished=now(),
        )
        if isinstance(failure, MissingMetricError):
            return


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def _finish(cache: Cache, node: Node, seed: int, folder: Path | None) -> Done:
    entry = cache.obtain(node, seed)
    if folder is None or entry.games is None:
        return entry.done
    played = cache.out(node, entry.done.key).local(entry.games)
    packed = gzip.compress(played.read_bytes(), mtime=0)
    digest = hashing.of_bytes(packed)
    # Named by content, so that no later run can write over the games of a record.
    path = f"{GAMES}/{node.name}-{seed}-{digest[:8]}{played.suffix}.gz"
    write_atomically(folder / path, packed)
    return entry.done.model_copy(update={"games": Games(path=path, sha256=digest)})


def _hardware() -> dict[str, str | int]:
    cpu = platform.machine()
    with suppress(OSError, StopIteration), Path("/proc/cpuinfo").open() as lines:
        cpu = next(line for line in lines if line.startswith("model name")).partition(":")[2]
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    return {
        "system": platform.system(),
        "cpu": cpu.strip(),
        "cores": cores or 1,
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
    }
