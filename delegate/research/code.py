"""The code that a study rests on, named by its content so that a rebase does not change it."""

import importlib.util
import posixpath
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from delegate.research import hashing
from delegate.research.definition import parse_definition, source_of
from delegate.research.layout import STUDIES, folder_of, is_generated
from delegate.research.steps import Kind, kinds
from delegate.runtime.errors import InputError, SetupError
from delegate.runtime.git import Git

Files = dict[str, str]
"""From a path to a hash of its content."""

SOURCE_SUFFIXES = (
    *(".py", ".sh", ".bash", ".rs", ".c", ".cc", ".cpp", ".h", ".cu", ".go"),
    *(".js", ".ts", ".java", ".jl", ".r", ".R", ".rb", ".pl", ".lua", ".sql"),
)
"""Untracked files count as code only by these, or a step's own logs and outputs would."""
NOT_CODE = (
    "program",
    "briefs",
    "summaries",
    "docs",
    "tests",
    STUDIES,
    "delegate.toml",
    ".gitignore",
)
"""Left out when a study does not list its `code`."""

_PATHS_PER_CALL = 500


class Scope:
    """Which of a repository's files a kind of step depends on, in one study."""

    def __init__(self, study: str, listed: Sequence[str] | None) -> None:
        self._folder, self._definition = folder_of(study), source_of(study)
        self._listed = None if listed is None else [posixpath.normpath(path) for path in listed]

    def select(self, files: Files, kind: Kind) -> Files:
        return {path: blob for path, blob in files.items() if self.holds(path, kind)}

    def holds(self, path: str, kind: Kind) -> bool:
        if kind.code is not None:
            return _is_under(path, kind.code)
        if is_generated(path) or path == self._definition:
            return False
        if _is_under(path, [self._folder]):
            return not path.endswith(".md")
        if self._listed is not None:
            return _is_under(path, self._listed)
        return not (path.endswith(".md") or _is_under(path, NOT_CODE))


def code_hash(git: Git, revision: str, study: str) -> str:
    """Equal for two trees if the study has the same definition in both, and the same code."""
    listing = (
        entry.split("\t", 1) for entry in git.paths("ls-tree", "-r", "--full-tree", revision)
    )
    files = {path: about.split()[2] for about, path in listing}
    source = source_of(study)
    try:
        text = git("cat-file", "blob", files[source]).removeprefix("\ufeff")
        definition = parse_definition(tomllib.loads(text), source)
    except (KeyError, ValueError, InputError):
        # With no definition to narrow it down, any file may matter.
        return hashing.of_value({path: b for path, b in files.items() if not is_generated(path)})
    named = {str(t.get("kind")) for arm in definition.expanded().values() for t in arm.values()}
    scope = Scope(study, definition.code)
    code = {name: scope.select(files, kinds()[name]) for name in named & kinds().keys()}
    return hashing.of_value([files[source], code])


def working_files(git: Git) -> Files:
    """The blob ids of what is on disk now, whether or not it is committed."""
    listing = (entry.split("\t", 1) for entry in git.paths("ls-files", "--stage"))
    files = {path: about.split()[1] for about, path in listing}
    untracked = git.paths("ls-files", "--others", "--exclude-standard")
    changed = {*git.paths("ls-files", "--modified")}
    changed |= {path for path in untracked if path.endswith(SOURCE_SUFFIXES)}
    present = [path for path in changed if (git.folder / path).is_file()]
    batches = (present[n : n + _PATHS_PER_CALL] for n in range(0, len(present), _PATHS_PER_CALL))
    blobs = [blob for batch in batches for blob in git("hash-object", "--", *batch).split()]
    unchanged = {path: blob for path, blob in files.items() if path not in changed}
    return unchanged | dict(zip(present, blobs, strict=True))


def code_by_kind(git: Git, scope: Scope, used: Iterable[Kind]) -> dict[str, Files]:
    """What each kind would run now. Refuses one that is imported from another checkout."""
    files = working_files(git)
    return {k.name: installed_code(k, git.folder) or scope.select(files, k) for k in used}


def changed_paths(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    return sorted(key for key in {*before, *after} if before.get(key) != after.get(key))


def installed_code(kind: Kind, root: Path) -> Files | None:
    """A kind's code, unless that is the repository's own."""
    if kind.code is None:
        return None
    module = kind.target.partition(":")[0]
    spec = importlib.util.find_spec(module.partition(".")[0])
    assert spec and spec.origin
    home = Path(spec.origin).resolve().parents[1 if spec.submodule_search_locations else 0]
    if home == root.resolve():
        return None
    if (root / f"{module.replace('.', '/')}.py").exists():
        raise SetupError(
            f"`{kind.name}` steps are imported from another checkout, {home}, so the records would "
            f"not describe the code in {root}. Run this one's own: `uv run delegate study ...`."
        )
    places = [home / path for path in kind.code]
    return {
        file.relative_to(home).as_posix(): hashing.of_path(file)
        for place in places
        for file in [place, *place.glob("*.so"), *place.rglob("*.py")]
        if file.is_file()
    }


def _is_under(path: str, places: Iterable[str]) -> bool:
    return any(place in (path, ".") or path.startswith(f"{place}/") for place in places)
