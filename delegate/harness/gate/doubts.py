"""Changes that no check can vouch for: to what steers the checks, and to what runs unconfined."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from delegate.harness.gate.committing import has_hooks
from delegate.harness.gate.merge import Merged
from delegate.harness.isolation.toolchains import own_packages
from delegate.harness.terms.guards import covers
from delegate.harness.terms.levers import python, settings
from delegate.harness.terms.levers.scripts import scripts_of
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace import snapshot
from delegate.harness.workspace.space import Workspace
from delegate.research.layout import BRIEFS
from delegate.runtime.documents import split_front_matter
from delegate.runtime.errors import InputError
from delegate.runtime.git import Git
from delegate.runtime.templates import listed

_AGENTS_SETTINGS = (
    *("opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc", ".opencode", ".mcp.json"),
    *(".claude/settings*", ".claude/hooks", ".codex", ".gemini/settings.json"),
)
_LISTS_DEPENDENCIES = re.compile(r"(.*/)?(pyproject\.toml|.*requirements.*\.txt)")
_NAMES_PLUGINS = re.compile(r"(.*/)?(conftest\.py|pytest\.ini|pyproject\.toml|tox\.ini|setup\.cfg)")
_BENCHMARK = re.compile(r"(.*[/_])?bench(es|marks?)?([/_].*)?\.(?!md$)\w+")
_PROGRAMS_OF_GIT = r"gpg\.(.+\.)?program|core\.(sshcommand|askpass)|credential\.(.+\.)?helper"
_FILE, _EXECUTABLE, _LINK = "100644", "100755", "120000"

Entry = tuple[str, str]
"""A mode and an object."""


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
    if space.run.summary_only or not (commands or has_hooks(space)):
        return None
    base, work = _Tree(git, merged.tip), _Tree(git, merged.tree)
    changed = _unasked_changes(git, terms, merged)
    restorers = _restorers(terms, [*commands, *terms.config.setup], changed, base, work)
    restored: dict[str, Entry | None] = {}
    for path, restore in restorers.items():
        if restore is settings.whole or not (base.is_plain(path) and work.is_plain(path)):
            restored[path] = base.entries.get(path)
        elif (text := restore(base.text(path), work.text(path))) != work.text(path):
            blob = git("hash-object", "-w", "--stdin", stdin=text or "")
            restored[path] = base.entries.get(path) if text == base.text(path) else (_FILE, blob)
    if not restored:
        return None
    return Unsteered(snapshot.with_entries(space, merged.tree, restored), sorted(restored))


def trusted_later(space: Workspace, terms: Terms, merged: Merged) -> Iterator[str]:
    """Why a person must read the work, as unconfined programs will obey it once it lands."""
    git, root = space.repository.git, space.repository.root
    changed, work = _unasked_changes(git, terms, merged), _Tree(git, merged.tree)

    if found := [p for p in changed if any(covers(each, p) for each in _AGENTS_SETTINGS)]:
        yield f"It changes settings that your own agent obeys, unconfined: {listed(found)}."

    programs = [terms.config.notify, *space.shell.git_settings.matching(_PROGRAMS_OF_GIT).values()]
    lines = " ".join(filter(None, programs)).replace(f"{root}/", "")
    called = scripts_of([lines], work.entries, work.read) if lines else set()
    words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", lines)}
    if found := [p for p in changed if p in called or (p in words and work.is_program(p))]:
        yield f"It changes what `notify` or git runs, unconfined: {listed(found)}."

    if packages := [each.name for each in own_packages() if each.parent == root]:
        code = [path for path in changed if path.endswith((".py", ".j2", ".pyc", ".so"))]
        if found := [p for p in code if any(covers(each, p) for each in packages)]:
            yield (
                "It changes the harness that judges later runs, as that is installed from this "
                f"checkout: {listed(found)}. One that `uv tool install .` puts apart would land it."
            )

    base, hooks = _Tree(git, merged.tip), os.path.relpath(space.repository.hooks(), root)
    hooks = hooks.removesuffix("/_")  # husky's own folder, beside the user's hooks.
    if found := [p for p in changed if posixpath.dirname(p) == hooks and p not in base.entries]:
        yield f"It adds hooks that your own git would run, unconfined: {listed(found)}."

    briefs = [p for p in changed if covers(BRIEFS, p) and p in base.entries and p in work.entries]
    if found := [p for p in briefs if _front_matter(base.read(p)) != _front_matter(work.read(p))]:
        yield f"It changes the terms of other briefs: {listed(found)}."

    policy = space.shell.policy
    opened = [os.path.relpath(each, root) for each in [*policy.readable, *policy.writable]]

    def may_lead_anywhere(link: str) -> bool:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(link), work.read(link)))
        is_committed = any(f"{each}/".startswith(f"{target}/") for each in work.entries)
        return not is_committed or any(covers(link, each) for each in opened)

    if found := [path for path in changed if work.mode(path) == _LINK and may_lead_anywhere(path)]:
        yield f"It makes links that may lead to files of yours: {listed(found)}."


def _front_matter(text: str) -> object:
    try:
        return split_front_matter(text.removeprefix("\ufeff").replace("\r\n", "\n"), "a brief")[0]
    except InputError:
        return text


@dataclass(frozen=True)
class _Tree:
    git: Git
    revision: str

    @cached_property
    def entries(self) -> dict[str, Entry]:
        listing = self.git.paths("ls-tree", "-r", "--full-tree", self.revision)
        rows = (row.split("\t", 1) for row in listing)
        return {path: (about.split()[0], about.split()[2]) for about, path in rows}

    def mode(self, path: str) -> str:
        return self.entries.get(path, (_FILE,))[0]

    def is_plain(self, path: str) -> bool:
        return self.mode(path) in (_FILE, _EXECUTABLE)

    def is_program(self, path: str) -> bool:
        return self.mode(path) != _FILE or path.endswith((".sh", ".py", ".js"))

    def text(self, path: str) -> str | None:
        return self.read(path) if path in self.entries else None

    def read(self, path: str) -> str:
        return self.git.attempt("cat-file", "blob", self.entries[path][1]).stdout

    def texts(self, paths: re.Pattern[str]) -> dict[str, str]:
        return {path: self.read(path) for path in filter(paths.fullmatch, self.entries)}


def _unasked_changes(git: Git, terms: Terms, merged: Merged) -> list[str]:
    changed = git.changed(merged.tip, merged.tree)
    return [path for path in changed if not settings.is_named_by(terms.bounds.scope or [], path)]


def _restorers(
    terms: Terms, commands: list[str], changed: list[str], base: _Tree, work: _Tree
) -> dict[str, settings.Restore]:
    """For each changed file that may steer, how to undo that."""
    found = {path: restore for path in changed if (restore := settings.restorer_of(path))}
    scripts = scripts_of(commands, base.entries, base.read)
    whole = [path for path in changed if path in scripts]
    if terms.brief.settings.metric:
        whole += (path for path in changed if path in base.entries and _BENCHMARK.fullmatch(path))
    if modules := [path for path in changed if path.endswith((".py", ".pyc", ".so"))]:
        of_pytest = "\n".join([*commands, *base.texts(_NAMES_PLUGINS).values()])
        plugins = ("/conftest.py", *python.plugins_named_in(of_pytest))
        tests = filter(python.TEST_FILE.fullmatch, base.entries)
        has_fixed_tests = any(
            covers(each, test) for test in tests for each in terms.bounds.protected
        )
        restore_plugin = partial(python.restore_plugin, has_fixed_tests=has_fixed_tests)
        found |= {path: restore_plugin for path in modules if f"/{path}".endswith(plugins)}

        lists = base.texts(_LISTS_DEPENDENCIES).items()
        needed = {name for each in lists for name in python.dependencies(*each)}
        added = [path for path in modules if path not in base.entries]
        folders = [*map(posixpath.dirname, scripts), *re.findall(r"\bsrc\b", of_pytest)]
        whole += python.shadows(added, work.entries, needed, folders)
        # Without its `__init__.py`, unittest does not look into a folder.
        gone = (p for p in modules if p.endswith("/__init__.py") and p not in work.entries)
        whole += (p for p in gone if any(covers(posixpath.dirname(p), e) for e in work.entries))
    return found | dict.fromkeys(whole, settings.whole)
