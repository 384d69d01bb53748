"""The files of a working tree or a commit, and their hashes."""

import functools
import os
from pathlib import Path

from delegate.research.sources.environment import SOURCE_SUFFIXES
from delegate.research.sources.imports import Read
from delegate.runtime import hashing
from delegate.runtime.git import Git
from delegate.runtime.gitreader import SUBMODULE_MODE

Files = dict[str, str]
"""From a path to a hash of its content."""

_PATHS_PER_CALL = 500


def working_files(git: Git) -> Files:
    """The blob ids of what is on disk now, whether or not it is committed."""
    listing = [entry.split("\t", 1) for entry in git.paths("ls-files", "--stage")]
    files = {path: about.split()[1] for about, path in listing}
    untracked = git.paths("ls-files", "--others", "--exclude-standard")
    changed = {*git.paths("ls-files", "--modified")}
    changed |= {path for path in untracked if path.endswith(SOURCE_SUFFIXES)}
    present = [path for path in changed if (git.folder / path).is_file()]
    batches = (present[n : n + _PATHS_PER_CALL] for n in range(0, len(present), _PATHS_PER_CALL))
    blobs = [blob for batch in batches for blob in git("hash-object", "--", *batch).split()]
    unchanged = {path: blob for path, blob in files.items() if path not in changed}
    # A submodule's entry names its commit, whatever has been edited in it.
    for path in (path for about, path in listing if about.startswith(SUBMODULE_MODE)):
        inner = Git(git.folder / path, git.variables)
        if (inner.folder / ".git").exists() and (path in changed or inner.ask("status", "-z")):
            unchanged[path] = hashing.of_value(working_files(inner))
    return unchanged | dict(zip(present, blobs, strict=True))


def committed_files(git: Git, revision: str) -> Files:
    return {path: entry.id for path, entry in git.entries(revision).items()}


def committed_reader(git: Git, files: Files) -> Read:
    @functools.cache
    def read(path: str) -> bytes | None:
        return git.objects([files[path]]).get(files[path], b"") if path in files else None

    return read


def reader(root: Path) -> Read:
    @functools.cache
    def read(path: str) -> bytes | None:
        # Most paths that are asked for do not exist, and a `Path` costs more than looking.
        if not os.path.isfile(os.path.join(root, path)):  # noqa: PTH113, PTH118
            return None
        try:
            return (root / path).read_bytes()
        except OSError:
            return None

    return read
