"""The code and the tools that a run starts with, and must end with."""

import os
import posixpath
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from pydantic import BaseModel

from delegate.research.command import CommandStep
from delegate.research.evidence.study import StudyRun
from delegate.research.layout import DEFINITION, is_generated
from delegate.research.planning.graph import StepGraph, StepNode, look_up
from delegate.research.sources.environment import LOCK_FILES, environment_of
from delegate.research.sources.scope import CodeScope, is_under
from delegate.research.sources.tree import Files
from delegate.research.sources.undeclared import files_read
from delegate.research.steps import COMMAND
from delegate.runtime import hashing
from delegate.runtime.changes import changed_keys
from delegate.runtime.errors import InputError
from delegate.runtime.store import Store
from delegate.runtime.stored import Format
from delegate.runtime.templates import listed

FORMAT = Format(1)


class StartingVersions(BaseModel):
    """What the store notes when a run starts, since its first record may be hours away."""

    format: int = FORMAT.version
    files: Files
    tools: dict[str, str]


@dataclass(frozen=True)
class Versions:
    by_kind: Mapping[str, Files]
    tools: Mapping[str, str]
    environments: Mapping[str, Files] = field(default_factory=dict)
    """For each command's line, the hashes of the files beside the code that it rests on."""
    of_commits: Files = field(default_factory=dict)
    """The hashes of the study's own files, where they are laid over a commit."""

    @cached_property
    def environment(self) -> Files:
        return {path: tag for files in self.environments.values() for path, tag in files.items()}

    @property
    def recorded_tools(self) -> dict[str, str]:
        return {**self.tools, **self.environment, **self.of_commits}

    def of(self, node: StepNode) -> list[Mapping[str, str]]:
        """All of these that have a part in one step."""
        if node.commit:  # The commit's own code is part of the node's identity.
            return [node.step.tools(), {} if node.step.reusable else self.of_commits]
        line = node.step.run_line if isinstance(node.step, CommandStep) else ""
        return [self.by_kind[node.kind.name], node.step.tools(), self.environments.get(line, {})]

    def changed_tools(self, start: Mapping[str, str]) -> list[str]:
        """Ignores files that did not exist at the start: a first step may write a lock file."""
        now = self.recorded_tools
        watched = [name for name in now if name in start or name in self.tools]
        return [name for name in watched if start.get(name) != now[name]]

    @cached_property
    def files(self) -> Files:
        return {path: blob for files in self.by_kind.values() for path, blob in files.items()}

    @cached_property
    def code(self) -> str:
        return hashing.of_value(self.files)


def versions_now(scope: CodeScope, graph: StepGraph) -> Versions:
    own = [node for node in graph if node.commit is None]
    code = graph.site.code(scope, {node.kind for node in own}) if own else {}
    tools = {
        f"{name}@{node.commit.commit.id[:12]}" if node.commit else name: version
        for node in graph
        for name, version in node.step.tools().items()
    }
    laid_over = {
        path: _tag(digest)
        for site in dict.fromkeys(graph.commits.values())
        for path, digest in site.beside_the_commit().items()
    }
    commands = [node.step for node in own if isinstance(node.step, CommandStep)]
    named = files_read(commands, scope.folder, graph.site.reader())
    environments = {
        line: _undeclared(named.get(line, ()), scope, graph, code[COMMAND.name])
        | _environment(line, scope, graph, code[COMMAND.name])
        for line in {command.run_line for command in commands}
    }
    return Versions(code, tools, environments, laid_over)


def _environment(line: str, scope: CodeScope, graph: StepGraph, code: Files) -> Files:
    """The lock files, scripts and listed code that a command depends on, with their hashes.

    Lock files are included even if they count as code, so that the records name them.
    """
    read = graph.site.reader()
    found = {
        path: hashing.of_bytes(read(path) or b"")
        for path in environment_of(line, scope.folder, read)
        if path not in code or path.rpartition("/")[2] in LOCK_FILES
    }
    # What the study lists as its code counts, even if git knows nothing of it.
    for path in scope.listed or ():
        is_known = any(is_under(file, [path]) for file in [scope.folder, *code])
        if not (is_known or is_generated(path)) and (own := look_up(graph.site, path)):
            found[path] = own.identity
    return {path: _tag(digest) for path, digest in found.items()}


def _undeclared(paths: Iterable[str], scope: CodeScope, graph: StepGraph, code: Files) -> Files:
    """Those of the files that a command reads which are neither its code nor an input."""
    known = [f"{scope.folder}/{DEFINITION}", *map(posixpath.normpath, graph.existing)]
    found = {}
    for path in paths:
        is_known = path in code or is_generated(path) or is_under(path, known)
        if not is_known and os.path.isfile(graph.site.root / path):  # noqa: PTH113
            # A confined step cannot follow a link out of its tree, and so does not read it.
            with suppress(InputError):
                if own := look_up(graph.site, path):
                    found[path] = _tag(own.identity)
    return found


def _tag(digest: str) -> str:
    return f"sha256={digest[:16]}"


def pin(store: Store, run: StudyRun, versions: Versions) -> None:
    start = StartingVersions(files=versions.files, tools=versions.recorded_tools)
    store.write(_key(run), start.model_dump_json())


def drift(store: Store, run: StudyRun, now: Versions) -> str | None:
    """What is no longer as it was when `run` started."""
    start = None
    if content := store.read(_key(run)):
        source = store.name_of(_key(run))
        start = FORMAT.parse(StartingVersions.model_validate, content, source, "Delete it.")
    if run.records:
        code, tools = run.records[0].code, run.records[0].tools
    elif start:
        code, tools = hashing.of_value(start.files), start.tools
    else:
        return None
    changes = [
        f"{name} was {tools.get(name)} and is {now.recorded_tools[name]}"
        for name in now.changed_tools(tools)
    ]
    if code != now.code:
        where = ""
        if start and hashing.of_value(start.files) == code:
            where = f" in {listed(changed_keys(start.files, now.files))}"
        changes.insert(0, f"the code has changed{where}")
    return "; ".join(changes) or None


def _key(run: StudyRun) -> str:
    return f"studies/{run.registration.study}/{run.registration.hash[:16]}-{run.number}.json"
