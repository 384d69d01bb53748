"""The code and the tools that a run starts with, and must end with."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from delegate.research import hashing
from delegate.research.code import Files, Scope, changed_paths
from delegate.research.evidence import Run
from delegate.research.plan import Plan
from delegate.research.registration import require_known_format
from delegate.runtime.store import Store
from delegate.runtime.templates import listed

FORMAT = 1


@dataclass(frozen=True)
class Versions:
    by_kind: Mapping[str, Files]
    tools: Mapping[str, str]

    @cached_property
    def files(self) -> Files:
        return {path: blob for files in self.by_kind.values() for path, blob in files.items()}

    @cached_property
    def code(self) -> str:
        return hashing.of_value(self.files)


def versions_now(scope: Scope, plan: Plan) -> Versions:
    code = plan.site.code(scope, {node.kind for node in plan})
    return Versions(code, {name: v for node in plan for name, v in node.step.tools().items()})


def pin(store: Store, run: Run, versions: Versions) -> None:
    """Hours of work may be in the store before the first record says what code did it."""
    start = {"format": FORMAT, "files": versions.files, "tools": dict(versions.tools)}
    store.write(_key(run), json.dumps(start))


def drift(store: Store, run: Run, now: Versions) -> str | None:
    """What is no longer as it was when `run` started."""
    pinned = json.loads(store.read(_key(run)) or "{}")
    require_known_format(pinned, FORMAT, store.name_of(_key(run)))
    if run.records:
        code, tools = run.records[0].code, run.records[0].tools
    elif pinned:
        code, tools = hashing.of_value(pinned["files"]), pinned["tools"]
    else:
        return None
    changes = [
        f"{name} was {tools.get(name)} and is {version}"
        for name, version in now.tools.items()
        if tools.get(name) != version
    ]
    if code != now.code:
        named = pinned and hashing.of_value(pinned["files"]) == code
        where = f" in {listed(changed_paths(pinned['files'], now.files))}" if named else ""
        changes.insert(0, f"the code has changed{where}")
    return "; ".join(changes) or None


def _key(run: Run) -> str:
    return f"studies/{run.registration.study}/{run.registration.hash[:16]}-{run.number}.json"
