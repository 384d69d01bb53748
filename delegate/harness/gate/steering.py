"""Undoing a change's edits to what steers its checks, so that it can be judged without them."""

import posixpath
import re
from dataclasses import dataclass
from functools import partial

from delegate.harness.gate.committing import has_hooks
from delegate.harness.gate.merge import Merged
from delegate.harness.gate.trees import TreeFiles
from delegate.harness.terms.guards import covers
from delegate.harness.terms.steering import python, settings
from delegate.harness.terms.steering.scripts import scripts_of
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace import snapshot
from delegate.harness.workspace.space import Workspace
from delegate.runtime.git import Git
from delegate.runtime.gitreader import FILE_MODE, TreeEntry

_LISTS_DEPENDENCIES = re.compile(r"(.*/)?(pyproject\.toml|.*requirements.*\.txt)")
_NAMES_PLUGINS = re.compile(r"(.*/)?(conftest\.py|pytest\.ini|pyproject\.toml|tox\.ini|setup\.cfg)")
_BENCHMARK = re.compile(r"(.*[/_])?bench(es|marks?)?([/_].*)?\.(?!md$)\w+")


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
    if space.run.order.summary_only or not (commands or has_hooks(space)):
        return None
    base, work = TreeFiles(git, merged.tip), TreeFiles(git, merged.tree)
    changed = unasked_changes(git, terms, merged)
    restorers = _restorers(terms, [*commands, *terms.config.setup], changed, base, work)
    restored: dict[str, TreeEntry | None] = {}
    for path, restore in restorers.items():
        if restore is settings.whole or not (base.is_plain(path) and work.is_plain(path)):
            restored[path] = base.entries.get(path)
        elif (text := restore(base.text(path), work.text(path))) != work.text(path):
            blob = git.store_text(text or "")
            restored[path] = (
                base.entries.get(path) if text == base.text(path) else TreeEntry(FILE_MODE, blob)
            )
    if not restored:
        return None
    return Unsteered(snapshot.with_entries(space, merged.tree, restored), sorted(restored))


def unasked_changes(git: Git, terms: Terms, merged: Merged) -> list[str]:
    changed = git.changed(merged.tip, merged.tree)
    return [path for path in changed if not settings.is_named_by(terms.bounds.scope or [], path)]


def _restorers(
    terms: Terms, commands: list[str], changed: list[str], base: TreeFiles, work: TreeFiles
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
