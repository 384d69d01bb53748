"""The code that a study rests on, named by its content so that a rebase does not change it."""

import importlib.util
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path

from delegate.research.design.definition import parse_definition, source_of
from delegate.research.layout import is_generated
from delegate.research.sources import imports
from delegate.research.sources.environment import environment_of
from delegate.research.sources.imports import Read
from delegate.research.sources.scope import CodeScope, is_bookkeeping, is_under
from delegate.research.sources.tree import (
    Files,
    committed_files,
    committed_reader,
    reader,
    working_files,
)
from delegate.research.steps import COMMAND, Kind, kinds
from delegate.runtime import hashing
from delegate.runtime.documents import parse_toml
from delegate.runtime.errors import InputError, SetupError
from delegate.runtime.git import Git


def code_hash(git: Git, revision: str, study: str) -> str:
    """Equal for two trees if the study has the same definition in both, and the same code."""
    files, source = committed_files(git, revision), source_of(study)
    try:
        values = parse_toml(git.content(revision, source) or b"", source)
        definition = parse_definition(values, source)
    except InputError:
        # With no definition to narrow it down, any file may matter.
        return hashing.of_value({path: b for path, b in files.items() if not is_generated(path)})

    if definition.commits:  # An arm may run this very tree, built from any of its files.
        whole = {path: blob for path, blob in files.items() if not is_bookkeeping(path)}
        return hashing.of_value([files[source], whole])

    read = committed_reader(git, files)
    scope, code = CodeScope(study, definition.code), Files()
    tables = [table for arm in definition.expanded().values() for table in arm.values()]
    for name in {str(table.get("kind")) for table in tables}:
        if kind := kinds().get(name):
            code |= code_in(files, read, scope, kind)
        else:  # A kind that only this tree defines, so any of its code may matter.
            code |= CodeScope(study, None).select(files, COMMAND)
    for line in {str(table["run"]) for table in tables if "run" in table}:
        code |= {path: files[path] for path in environment_of(line, scope.folder, read)}
    return hashing.of_value([files[source], code])


def code_by_kind(git: Git, scope: CodeScope, used: Iterable[Kind]) -> dict[str, Files]:
    """What each kind would run now. Refuses one that is imported from another checkout."""
    files, read = working_files(git), reader(git.folder)
    return {k.name: installed_code(k, git.folder) or code_in(files, read, scope, k) for k in used}


def code_in(files: Files, read: Read, scope: CodeScope, kind: Kind) -> Files:
    """A kind's code in a repository: what it lists, what it imports, and the data beside that."""
    if kind.code is None:
        return scope.select(files, kind)
    modules = _imported_by(kind, read)
    packages = {posixpath.dirname(path) for path in modules} - {""}
    beside = {
        p: blob for p, blob in files.items() if _is_data(p) and p.rpartition("/")[0] in packages
    }
    # An ignored file is imported all the same.
    imported = {path: files.get(path) or hashing.of_bytes(read(path) or b"") for path in modules}
    return scope.select(files, kind) | beside | imported


def installed_code(kind: Kind, root: Path) -> Files | None:
    """A kind's code, unless that is the repository's own."""
    if kind.code is None:
        return None
    module = _module_of(kind)
    spec = importlib.util.find_spec(package := module.partition(".")[0])
    assert spec and spec.origin
    home = Path(spec.origin).resolve().parents[1 if spec.submodule_search_locations else 0]
    if home == root.resolve():
        return None
    if (root / f"{module.replace('.', '/')}.py").exists():
        raise SetupError(
            f"`{kind.name}` steps are imported from another checkout, {home}, so the records would "
            f"not describe the code in {root}. Run this one's own: `uv run delegate study ...`."
        )
    # Among installed packages, its neighbours are other people's libraries.
    own, read = {package, *(path.partition("/")[0] for path in kind.code)}, reader(home)
    is_shared = home.name in ("site-packages", "dist-packages")
    modules = _imported_by(kind, lambda p: None if is_shared and _top_of(p) not in own else read(p))
    packages = {(home / path).parent for path in modules} - {home}
    found = {home / path for path in modules}
    found |= {file for folder in packages for file in folder.iterdir() if _is_data(file.name)}
    found |= {file for path in kind.code for file in _files_under(home / path)}
    return {f.relative_to(home).as_posix(): hashing.of_path(f) for f in found if f.is_file()}


def _imported_by(kind: Kind, read: Read) -> list[str]:
    starts = imports.files_of(_module_of(kind))
    return imports.closure(starts, lambda path: None if is_under(path, kind.apart) else read(path))


def _module_of(kind: Kind) -> str:
    return kind.target.partition(":")[0]


def _top_of(path: str) -> str:
    return path.partition("/")[0].removesuffix(".py")


def _is_data(path: str) -> bool:
    return not (path.endswith((".py", ".md", ".log")) or posixpath.basename(path).startswith("."))


def _files_under(place: Path) -> Iterator[Path]:
    """Without caches and build folders, hidden files and Markdown."""
    if not place.is_dir():
        yield place
    elif not _is_built(place):
        for path in place.iterdir():
            if not path.name.startswith(".") and path.suffix != ".md":
                yield from _files_under(path)


def _is_built(folder: Path) -> bool:
    # Cargo tags its folder only if it makes it, and maturin makes it first.
    is_cargos = folder.name == "target" and folder.with_name("Cargo.toml").exists()
    return is_cargos or folder.name == "__pycache__" or (folder / "CACHEDIR.TAG").exists()
