"""The candidate's side: `python -m delegate.research.confined.worker REQUEST` prints an answer."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from delegate.research.confined.messages import FORMAT, MAX_TEXT, WorkerFault, WorkerRequest
from delegate.research.site import StepError, StepQuestion, opinion_of, resolve_step, timed
from delegate.research.sources.code import installed_code
from delegate.research.steps import Job
from delegate.runtime.errors import DelegateError, SetupError, StoreError
from delegate.runtime.processes.signals import save_on_sigterm
from delegate.runtime.store import Store

Item = dict[str, Any]


def describe(item: Item) -> Item:
    kind, step = resolve_step(item["table"], item["place"], item["is_registered"])
    tools, unready = {}, None
    try:
        step.require_ready()
        tools = dict(step.tools())
    except DelegateError as error:
        unready = _fault(error)
    return {
        "settings": step.filled_in(),
        "target": kind.target,
        "code": kind.code,
        "installed": installed_code(kind, Path.cwd()) or {},
        "metrics": step.metrics,
        "makes": step.makes,
        "reusable": step.reusable,
        "sees_arm": step.sees_arm(),
        "sources": step.sources(item["earlier"]),
        "extent": step.extent(),
        "tools": tools,
        "unready": unready,
    }


def examine(item: Item) -> Item:
    _, step = resolve_step(item["table"], item["place"])
    return asdict(opinion_of(StepQuestion(step, item["origins"], item["metrics"])))


def run(item: Item) -> Item:
    _, step = resolve_step(item["table"], item["place"])
    job = Job(root=Path.cwd(), out=Store(item["out"]), **item["job"])
    result, seconds, cpu_seconds = timed(step, job)
    return {
        "metrics": {name: float(value) for name, value in result.metrics.items()},
        "artifacts": dict(result.artifacts),
        "games": result.games and result.games.name,
        "warnings": list(result.warnings),
        "settings": dict(result.settings),
        "seconds": seconds,
        "cpu_seconds": cpu_seconds,
        "tools": dict(step.tools()),
    }


TASKS: dict[str, Callable[[Item], Item]] = {"resolve": describe, "examine": examine, "run": run}


def answer(source: Path) -> Item:
    try:
        values = FORMAT.read(source.read_bytes(), "The harness's request")
        request = WorkerRequest.model_validate(values)
        return {"items": [TASKS[request.task](item) for item in request.items]}
    except DelegateError as error:
        return {"fault": _fault(error)}


def _fault(error: DelegateError) -> Item:
    parties = {StepError: "step", SetupError: "machine", StoreError: "store"}
    blames = next((name for kind, name in parties.items() if isinstance(error, kind)), "study")
    return WorkerFault.model_validate(
        {"blames": blames, "message": str(error)[:MAX_TEXT]}
    ).model_dump()


def main() -> None:
    save_on_sigterm()
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # What a step prints goes to the log.
        print(f"\n{json.dumps(answer(Path(sys.argv[1])))}", file=answers)


if __name__ == "__main__":
    main()
