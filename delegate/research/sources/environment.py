"""What a command rests on beside the study's code: lock files, and the scripts that it names."""

import posixpath
import shlex
from collections.abc import Iterable
from itertools import pairwise

from delegate.research.sources import imports
from delegate.research.sources.imports import Read

SOURCE_SUFFIXES = (
    *(".py", ".sh", ".bash", ".rs", ".c", ".cc", ".cpp", ".h", ".cu", ".go"),
    *(".js", ".ts", ".java", ".jl", ".r", ".R", ".rb", ".pl", ".lua", ".sql"),
)
"""Only untracked files with these suffixes count as code, so that logs and outputs do not."""
LOCK_FILES = (
    *("uv.lock", "poetry.lock", "pdm.lock", "pixi.lock", "Pipfile.lock", "pylock.toml"),
    *("requirements.txt", "environment.yml", "conda-lock.yml", ".python-version"),
    *("package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "Cargo.lock", "go.sum"),
    *("Gemfile.lock", "Manifest.toml", "renv.lock", "flake.lock", ".tool-versions"),
)


def environment_of(line: str, folder: str, read: Read) -> list[str]:
    """The paths, for a shell line of the study in `folder`."""
    locks = [posixpath.join(place, name) for place in ("", folder) for name in LOCK_FILES]
    found = imports.closure(locks, read)
    for script in _named_in(words_of(line)):
        found += imports.closure([script], read, ["", "src", posixpath.dirname(script)])
    return sorted({*found})


def words_of(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return line.split()


def _named_in(words: list[str]) -> Iterable[str]:
    """The scripts and modules that a line runs. Other files are left out: it may write them."""
    for index, (before, word) in enumerate(pairwise(["", *words])):
        if before == "-m":
            yield from imports.files_of(f"{word}.__main__", ["", "src"])
        elif ">" not in before and (word.endswith(SOURCE_SUFFIXES) or (index == 0 and "/" in word)):
            yield posixpath.normpath(word)
