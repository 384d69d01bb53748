"""The files that a command evidently reads, found in its text and without running it.

A file that it writes changes at every step, and must not pass for one that it rests on. So a name
counts only where the text around it shows reading, and never if any text around it shows writing.
"""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from delegate.research.command import CommandStep
from delegate.research.sources.environment import SOURCE_SUFFIXES, environment_of, words_of
from delegate.research.sources.imports import Read

_LONGEST_CLAUSE = 1000
_NAME = re.compile(r"[\w./-]*\.[A-Za-z]\w*")
_ASSIGNMENT = re.compile(r"""\s*(\w+)\s*=\s*(?!.*(?:open|read|load)).*["'][^"']*\.\w+["']\)?\s*$""")
_READS = re.compile(r"<|(?<![a-z])(open|read|load|cat|data|in(put)?s?(?![a-z]))", re.IGNORECASE)
_WRITES = re.compile(
    r"""(?<![-=2])>(?![=&])|["'][rb]*[wax+][bt+]*["']\s*[,)]"""
    r"|(?<![a-z])(write|save|dump(?!s)|to_|out|log|cache|tee(?![a-z])|touch|connect)",
    re.IGNORECASE,
)


class _Mention(NamedTuple):
    path: str
    is_read: bool
    is_written: bool


def files_read(commands: Iterable[CommandStep], folder: str, read: Read) -> dict[str, set[str]]:
    """For each shell line of a study, paths in the repository. Most of them will name no file."""
    mentions = [(c.run_line, each) for c in commands for each in _mentions(c, folder, read)]
    written = {each.path for _, each in mentions if each.is_written}
    found: dict[str, set[str]] = {}
    for line, (path, is_read, _) in mentions:
        if is_read and path not in written and not path.startswith(("/", "../")):
            found.setdefault(line, set()).add(path)
    return found


def _mentions(command: CommandStep, folder: str, read: Read) -> Iterator[_Mention]:
    scripts = {
        path: (read(path) or b"").decode(errors="replace")
        for path in environment_of(command.run_line, folder, read)
        if path.endswith(SOURCE_SUFFIXES)
    }
    only_reads = bool(scripts) and not any(map(_WRITES.search, scripts.values()))
    words = words_of(command.run_line)
    # A word goes with the flag or the redirection before it, and a parameter with its key.
    clauses = [" ".join(words[max(n - 1, 0) : n + 1]) for n in range(len(words))]
    clauses += [f"{key} {json.dumps(value)}" for key, value in command.params.items()]
    for clause in clauses:
        yield from _in_clause(clause, clause, [""], only_reads)
    for path, text in scripts.items():
        lines = text.splitlines()
        for line in lines:
            if _NAME.search(line[:_LONGEST_CLAUSE]):
                folders = ["", posixpath.dirname(path)]
                yield from _in_clause(line, _with_uses(line, lines), folders, only_reads)


def _with_uses(line: str, lines: list[str]) -> str:
    """A line that gives a variable a quoted name goes with every line that uses the variable."""
    if not (assigned := _ASSIGNMENT.match(line)):
        return line
    variable = re.compile(rf"\b{assigned[1]}\b")
    return "\n".join(filter(variable.search, lines))


def _in_clause(clause: str, text: str, folders: list[str], only_reads: bool) -> Iterator[_Mention]:
    """The names in `clause`, each judged by the rest of `text`."""
    for name in _NAME.findall(clause[:_LONGEST_CLAUSE]):
        around = text.replace(name, " ")
        is_read, is_written = bool(_READS.search(around)), bool(_WRITES.search(around))
        for folder in folders:
            path = posixpath.normpath(posixpath.join(folder, name))
            yield _Mention(path, is_read or only_reads, is_written)
