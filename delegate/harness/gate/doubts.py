"""Changes that no check can vouch for: to what steers the checks, and to what runs unconfined."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from delegate.harness.gate.merge import Merged
from delegate.harness.isolation.toolchains import own_packages
from delegate.harness.terms import levers
from delegate.harness.terms.guards import covers
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace import snapshot
from delegate.harness.workspace.space import Workspace
from delegate.research.layout import BRIEFS, STUDIES, THEORIES
from delegate.runtime.git import Git
from delegate.runtime.templates import listed

_AGENTS_SETTINGS = (
    *("opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc", ".opencode", ".mcp.json"),
    *(".claude/settings*", ".claude/hooks", ".codex", ".gemini/settings.json"),
)
_LISTS_DEPENDENCIES = re.compile(r"(.*/)?(pyproject\.toml|.*requirements.*\.txt|setup\.(cfg|py))")
_REQUIREMENT = re.compile(
    r"""(?m)(?:^\s*|[\[,]\s*)["']?([A-Za-z][\w-]*)(?=\s*(?:[<>=!~]=|[<>\[;"']|$))"""
)
_PROGRAMS_OF_GIT = r"gpg\.(.+\.)?program|core\.(sshcommand|askpass)|credential\.(.+\.)?helper"
_LINK = "120000"


@dataclass(frozen=True)
class Unsteered:
    """The work, with all that steers its checks and its metric as the base has it."""

    tree: str
    paths: list[str]
    """Where that differs from the work."""


def unsteered(space: Workspace, terms: Terms, merged: Merged) -> Unsteered | None:
    """None if the work changes nothing of the kind."""
    git, claim = space.repository.git, terms.brief.settings.metric
    commands = [*terms.checks, *([claim.run] if claim else [])]
    if space.run.summary_only or not commands:
        return None
    base, work = _files(git, merged.tip), _files(git, merged.tree)
    changed = [path for path in base | work if base.get(path) != work.get(path)]
    changed = [path for path in changed if not levers.is_named_by(terms.bounds.scope or [], path)]
    scripts = _scripts(git, [*commands, *terms.config.setup], base)
    added = [path for path in changed if path not in base]
    modules = _dependencies(git, base) if added else set()
    undone = {*scripts, *levers.shadows(added, base, modules, scripts)}

    restored: dict[str, tuple[str, str] | None] = {}
    for path in changed:
        restore = levers.whole if path in undone else levers.restorer_of(path)
        is_odd = any(files.get(path, ("100",))[0][:3] != "100" for files in (base, work))
        if restore is levers.whole or (restore and is_odd):
            restored[path] = base.get(path)
        elif restore:
            old, new = (_text(git, files.get(path)) for files in (base, work))
            if (text := restore(old, new)) == old and old != new:
                restored[path] = base.get(path)
            elif text != new:
                restored[path] = "100644", git("hash-object", "-w", "--stdin", stdin=text or "")
    if not restored:
        return None
    return Unsteered(snapshot.with_entries(space, merged.tree, restored), sorted(restored))


def trusted_later(space: Workspace, terms: Terms, merged: Merged) -> Iterator[str]:
    """Why a person must read the work, as unconfined programs will obey it once it lands."""
    git, root = space.repository.git, space.repository.root
    scope = terms.bounds.scope or []
    changed = [p for p in git.changed(merged.tip, merged.tree) if not levers.is_named_by(scope, p)]

    if settings := [p for p in changed if any(covers(each, p) for each in _AGENTS_SETTINGS)]:
        yield f"It changes settings that your own agent obeys, unconfined: {listed(settings)}."

    programs = space.shell.git_settings.matching(_PROGRAMS_OF_GIT).values()
    if lines := [line.removeprefix("!") for line in [terms.config.notify, *programs] if line]:
        lines = [line.replace(f"{root}/", "") for line in lines]
        called = _scripts(git, lines, _files(git, merged.tip) | _files(git, merged.tree))
        if scripts := [path for path in changed if path in called]:
            yield f"It changes what `notify` or git runs, unconfined: {listed(scripts)}."

    packages = [str(each.relative_to(root)) for each in own_packages() if each.is_relative_to(root)]
    imported = [p for p in changed if p.endswith((".py", ".j2", ".pyc", ".so"))]
    if packages and root in {each.parent for each in own_packages()}:
        files = _files(git, merged.tip)
        shadows = levers.shadows(
            [p for p in imported if p not in files and p.count("/") < 2], files, (), ()
        )
    else:
        shadows = []
    if own := [p for p in imported if p in shadows or any(covers(each, p) for each in packages)]:
        yield (
            f"It changes the harness that judges later runs, as that is installed from this "
            f"checkout: {listed(own)}. One that `uv tool install .` puts apart would land this."
        )

    policy = space.shell.policy
    opened = [os.path.relpath(each, root) for each in [*policy.readable, *policy.writable]]
    suspects = [
        path
        for path in changed
        if any(covers(path, each) for each in [*opened, THEORIES])
        or any(covers(each, path) for each in (BRIEFS, STUDIES, THEORIES))
    ]
    files = _files(git, merged.tree) if suspects else {}
    if links := [path for path in suspects if files.get(path, ("",))[0] == _LINK]:
        yield f"It makes links that the harness would follow, to any file: {listed(links)}."


Files = dict[str, tuple[str, str]]
"""From a path to its mode and its object."""


def _files(git: Git, tree: str) -> Files:
    entries = (entry.split("\t", 1) for entry in git.paths("ls-tree", "-r", "--full-tree", tree))
    return {path: (about.split()[0], about.split()[2]) for about, path in entries}


def _text(git: Git, entry: tuple[str, str] | None) -> str | None:
    return git.attempt("cat-file", "blob", entry[1]).stdout if entry else None


def _scripts(git: Git, commands: list[str], base: Files) -> set[str]:
    """The base's files that the commands run, directly or through shell scripts."""
    found: set[str] = set()
    waiting = [("", command) for command in commands]
    while waiting:
        folder, text = waiting.pop()
        named = {*levers.scripts_run_by(text)}
        named |= {f"{module.replace('.', '/')}.py" for module in re.findall(r"-m\s+([\w.]+)", text)}
        for path in {posixpath.normpath(posixpath.join(f, p)) for p in named for f in ("", folder)}:
            if path in base and path not in found:
                found.add(path)
                script = _text(git, base[path]) or ""
                if path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", script):
                    waiting.append((posixpath.dirname(path), script))
    return found


def _dependencies(git: Git, base: Files) -> set[str]:
    """The modules that the base takes from elsewhere, as far as their names can be told."""
    lists = (
        _text(git, entry) or ""
        for path, entry in base.items()
        if _LISTS_DEPENDENCIES.fullmatch(path)
    )
    return {name.lower().replace("-", "_") for text in lists for name in _REQUIREMENT.findall(text)}
