"""The worker for a commit of the first release, which has none of its own.

That commit's Python runs this file as a script, so every import below is that commit's.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from delegate.research.steps import Job, Kind, Step, kinds
from delegate.runtime.errors import DelegateError, InputError, SetupError
from delegate.runtime.settings import validated
from delegate.runtime.store import Store

WorkerItem = dict[str, Any]
MAX_TEXT = 10_000


def resolve(item: WorkerItem) -> tuple[Kind, Step]:
    settings = {key: value for key, value in item["table"].items() if key not in ("kind", "arms")}
    if (kind := kinds().get(str(item["table"].get("kind")))) is None:
        raise InputError(f"{item['place']}: kind: this commit has only {', '.join(kinds())}.")
    if "seed" in settings:
        raise InputError(f"{item['place']}: seed: the study's `seeds` give it. Remove the key.")
    return kind, validated(kind.load(), settings, item["place"])


def describe(item: WorkerItem) -> WorkerItem:
    kind, step = resolve(item)
    step.require_ready()
    return {
        "settings": step.model_dump(mode="json", by_alias=True, exclude={"seed"}),
        "target": kind.target,
        "code": kind.code,
        "installed": {},
        "metrics": step.metrics,
        "makes": step.makes,
        "reusable": step.reusable,
        "sees_arm": step.sees_arm(),
        "sources": step.sources(item["earlier"]),
        "extent": step.extent(),
        "tools": dict(step.tools()),
        "unready": None,
    }


def examine(item: WorkerItem) -> WorkerItem:
    _, step = resolve(item)
    yardsticks = {metric: step.yardstick(metric, item["origins"]) for metric in item["metrics"]}
    return {"objection": step.objection(item["origins"]), "yardsticks": yardsticks}


def run(item: WorkerItem) -> WorkerItem:
    _, step = resolve(item)
    started, used = time.monotonic(), sum(os.times()[:4])
    result = step.run(Job(root=Path.cwd(), out=Store(item["out"]), **item["job"]))
    return {
        "metrics": {name: float(value) for name, value in result.metrics.items()},
        "artifacts": dict(result.artifacts),
        "games": result.games and result.games.name,
        "warnings": list(result.warnings),
        "settings": {},
        "seconds": time.monotonic() - started,
        "cpu_seconds": sum(os.times()[:4]) - used,
        "tools": dict(step.tools()),
    }


def answer(request: WorkerItem) -> WorkerItem:
    task = {"resolve": describe, "examine": examine, "run": run}[request["task"]]
    try:
        return {"items": [task(item) for item in request["items"]]}
    except DelegateError as error:
        blames = "machine" if isinstance(error, SetupError) else "study"
        return {
            "fault": {"blames": "step" if task is run else blames, "message": str(error)[:MAX_TEXT]}
        }


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # What a step prints goes to the log.
        print(f"\n{json.dumps(answer(json.loads(Path(sys.argv[1]).read_bytes())))}", file=answers)
