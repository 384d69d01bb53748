"""What a change may not do, whatever the checks say."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

from delegate.research.layout import DEFINITION, REGISTRATION, THEORIES, is_generated
from delegate.runtime.git import Git
from delegate.runtime.templates import listed

_MARKER = "(<{7}|>{7})( |$)"
# The harness merges commits that have no names, so git labels its markers with their ids.
_OUR_MARKER = re.compile(r"^(?:<{7,}|>{7,}) ([0-9a-f]{40,64})\b", re.MULTILINE)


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
    if (scope := bounds.scope) is not None:
        outside = [path for path in changed if not any(covers(each, path) for each in scope)]
        if outside:
            allowed = listed(scope) or "nothing"
            found.append(f"These changes are outside the scope ({allowed}): {listed(outside)}.")
    return found


def objections(
    git: Git,
    old: str,
    new: str,
    bounds: Bounds,
    secrets: Collection[str],
    but: Collection[str] = (),
) -> list[str]:
    """Why the change between two trees may not land. The paths `but` are the harness's own."""
    changed = [path for path in git.changed(old, new) if path not in but]
    found = trespasses(changed, bounds)
    if forged := [path for path in changed if _is_evidence(git, (old, new), path)]:
        found.append(
            f"Only the harness registers and runs studies, so undo the changes to {listed(forged)}."
        )
    suspects = sorted(set(with_new_markers(git, old, new)) - set(but))
    if marked := [path for path in suspects if is_unresolved(git, new, path)]:
        found.append(f"These files hold conflict markers: {listed(marked)}.")
    if leaking := leaks(git, old, new, secrets):
        found.append(f"These files hold a secret of the user's. Take it out: {listed(leaking)}.")
    return found


def leaks(git: Git, old: str, new: str, secrets: Collection[str]) -> list[str]:
    """The files of `new` that hold a secret. One that `old` holds already is none."""

    def search(tree: str, values: Collection[str], *options: str) -> list[str]:
        # By standard input, as any user of the machine can read a command's arguments.
        words = ["grep", "--no-color", "--text", "--fixed-strings", "-z", *options, "-f", "-", tree]
        return git.attempt(*words, stdin="\n".join(values)).stdout.split("\0")[:-1]

    changed = git.changed(old, new, "--diff-filter=d")
    lines = {line for value in secrets for line in value.splitlines() if len(line) >= 8}
    if not lines or not changed:
        return []
    patch = git.patch(old, new, "--text", "--unified=0", "--diff-filter=d")
    fresh = [line for line in lines if line in patch and not search(old, [line], "-l")]
    held = {entry.partition(":")[2] for entry in search(new, fresh, "-l")} if fresh else set()
    return [path for path in changed if path in held or any(each in path for each in fresh)]


def _is_evidence(git: Git, trees: Collection[str], path: str) -> bool:
    """Any repository may have a `studies/x/report.md`. It is ours only beside a definition."""
    if not is_generated(path):
        return False
    top, study, *_ = path.split("/")
    signs = [THEORIES, f"{top}/{study}/{DEFINITION}", f"{top}/{study}/{REGISTRATION}"]
    return any(git.resolve(f"{tree}:{sign}") for tree in trees for sign in signs)


def with_new_markers(git: Git, old: str, new: str) -> list[str]:
    """The files that gained lines like conflict markers, as a manual or a fixture may."""
    suspects = git.changed(old, new, "--text", f"-G^{_MARKER}")
    return [path for path in suspects if _markers(git, new, path) > _markers(git, old, path)]


def is_unresolved(git: Git, tree: str, path: str) -> bool:
    """Whether a file holds markers from a merge in this repository."""
    labels = set(_OUR_MARKER.findall(git.text(tree, path) or ""))
    return any(git.resolve(f"{label}^{{commit}}") for label in labels)


def _markers(git: Git, tree: str, path: str) -> int:
    content = git.text(tree, path) or ""
    return len(re.findall(f"^{_MARKER}", content, re.MULTILINE))
