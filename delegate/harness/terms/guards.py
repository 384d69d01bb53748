"""What a change may not do, whatever the checks say."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

from delegate.research.layout import is_generated
from delegate.runtime.git import Git
from delegate.runtime.templates import listed

_MARKER = "(<{7}|>{7})( |$)"


@dataclass(frozen=True)
class Bounds:
    protected: list[str]
    scope: list[str] | None


def covers(pattern: str, path: str) -> bool:
    """Whether `pattern` names `path` or a folder above it. In a pattern, `*` crosses folders."""
    if pattern == "." or f"{path}/".startswith(f"{pattern}/"):
        return True
    globs = {pattern, pattern.replace("**/", "")}
    return any(fnmatchcase(path, glob) or fnmatchcase(path, f"{glob}/*") for glob in globs)


def trespasses(changed: list[str], bounds: Bounds) -> list[str]:
    """The ways in which these changed paths are out of bounds."""

    def is_protected(path: str) -> bool:
        # Some file systems ignore case, and a link in place of a folder redirects all below it.
        return any(
            covers(pattern, path.casefold()) or pattern.startswith(f"{path.casefold()}/")
            for pattern in map(str.casefold, bounds.protected)
        )

    found = []
    if protected := list(filter(is_protected, changed)):
        found.append(f"These paths are protected, and were changed: {listed(protected)}.")
    if forged := list(filter(is_generated, changed)):
        found.append(
            f"Only the harness registers and runs studies, so undo the changes to {listed(forged)}."
        )
    if (scope := bounds.scope) is not None:
        outside = [path for path in changed if not any(covers(each, path) for each in scope)]
        if outside:
            allowed = listed(scope) or "nothing"
            found.append(f"These changes are outside the scope ({allowed}): {listed(outside)}.")
    return found


def objections(
    git: Git, old: str, new: str, bounds: Bounds, but: Collection[str] = ()
) -> list[str]:
    """Why the change between two trees may not land. The paths `but` are the harness's own."""
    changed = [path for path in git.changed(old, new) if path not in but]
    found = trespasses(changed, bounds)
    suspects = sorted(set(git.changed(old, new, "--text", f"-G^{_MARKER}")) - set(but))
    if marked := [path for path in suspects if markers(git, new, path) > markers(git, old, path)]:
        found.append(f"These files hold conflict markers: {listed(marked)}.")
    return found


def markers(git: Git, tree: str, path: str) -> int:
    content = git.ask("cat-file", "blob", f"{tree}:{path}") or ""
    return len(re.findall(f"^{_MARKER}", content, re.MULTILINE))
