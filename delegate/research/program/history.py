"""What git remembers of registrations and records, read in a few calls for all studies."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from delegate.research.layout import AMENDED, ATTEMPT_REFS, ID, RECORDS, REGISTRATION, STUDIES
from delegate.runtime.git import Git

_EVIDENCE = re.compile(rf"{STUDIES}/({ID.pattern})/({REGISTRATION}|{RECORDS}|{AMENDED}/\d+\.json)")


class FileVersion(NamedTuple):
    place: int
    """Of its commit, after all of that commit's ancestors."""
    commit: str
    content: bytes


@dataclass
class StudyHistory:
    """Every version that one study's files have had, oldest first."""

    registrations: list[FileVersion] = field(default_factory=list)
    records: list[FileVersion] = field(default_factory=list)


@dataclass(frozen=True)
class History:
    studies: dict[str, StudyHistory]
    cut_at: frozenset[str]
    """In a shallow clone, the commits whose parents are missing."""
    untouched: frozenset[str]
    """Files that git's index says are as they were first committed."""


def read_history(git: Git, study: str | None = None, trust_index: bool = False) -> History:
    """`trust_index` is quicker, and misses an edit that was hidden from `git status`."""
    commits = git.ask("rev-list", "--topo-order", "--reverse", "HEAD", "--") or ""
    scope = f"{STUDIES}/{study}" if study else STUDIES
    # `-c` shows what a merge changed by itself.
    options = ("--stdin", "-r", "--root", "-c", "--no-renames")
    listing = git("diff-tree", *options, "--", scope, stdin=f"{commits}\n")
    changes, commit, first = [], "", dict[str, str]()
    for place, line in enumerate(listing.split("\n")):
        if not line.startswith(":"):
            commit, at = line, place
            continue
        about, path = line.split("\t", 1)
        blob = about.split()[-2]
        first.setdefault(path, blob)
        if (found := _EVIDENCE.fullmatch(path)) and blob.strip("0"):
            changes.append((at, commit, blob, found))

    untouched = _untouched(git, scope, first) if trust_index else frozenset()
    on_disk = (found[0] for *_, found in changes if found[0] in untouched)
    contents = {first[path]: (git.folder / path).read_bytes() for path in on_disk}
    contents |= _read_objects(git, (blob for _, _, blob, _ in changes if blob not in contents))
    studies: defaultdict[str, StudyHistory] = defaultdict(StudyHistory)
    for at, commit, blob, found in changes:
        past = studies[found[1]]
        versions = past.records if found[2] == RECORDS else past.registrations
        versions.append(FileVersion(at, commit, contents[blob]))
    shallow = git("rev-parse", "--is-shallow-repository") == "true"
    roots = git("rev-list", "--max-parents=0", "HEAD", "--").split() if shallow else []
    return History(dict(studies), frozenset(roots), untouched)


def read_attempts(git: Git) -> list[tuple[str, StudyHistory]]:
    """The studies that runs registered, as each run left them, whether or not it landed."""
    refs = git("for-each-ref", "--format=%(refname)", f"{ATTEMPT_REFS}/").split()
    attempts = []
    for ref in refs:
        study = ref.removeprefix(f"{ATTEMPT_REFS}/").partition("/")[0]
        attempts.append((study, f"{ref}:{STUDIES}/{study}"))
    wanted = [
        f"{folder}/{file}" for _, folder in attempts for file in (REGISTRATION, RECORDS, AMENDED)
    ]
    contents = _read_objects(git, wanted)
    found = []
    for study, folder in attempts:
        names = [f"{folder}/{REGISTRATION}"]
        if f"{folder}/{AMENDED}" in contents:
            files = git.paths("ls-tree", "--name-only", f"{folder}/{AMENDED}")
            names += [f"{folder}/{AMENDED}/{file}" for file in files]
            contents |= _read_objects(git, names[1:])
        registrations = [
            FileVersion(0, folder, contents[name]) for name in names if name in contents
        ]
        records = FileVersion(1, folder, contents.get(f"{folder}/{RECORDS}", b""))
        found.append((study, StudyHistory(registrations, [records])))
    return found


def _untouched(git: Git, scope: str, first: dict[str, str]) -> frozenset[str]:
    # With the tag `H`, a file is neither in conflict nor left out of a sparse checkout.
    entries = (
        entry.split("\t", 1) for entry in git.paths("ls-files", "-t", "--stage", "--", scope)
    )
    same = {path for about, path in entries if about.split()[::2] == ["H", first.get(path)]}
    return frozenset(same.difference(git.paths("ls-files", "--modified", "--", scope)))


def _read_objects(git: Git, names: Iterable[str]) -> dict[str, bytes]:
    """The content of those that exist."""
    asked = list(dict.fromkeys(names))
    if not asked:
        return {}
    lines = "".join(f"{name}\n" for name in asked)
    output = os.fsencode(git("cat-file", "--batch", stdin=lines)) + b"\n"
    contents, start = {}, 0
    for name in asked:
        end = output.index(b"\n", start)
        size, start = output[start:end].split()[-1], end + 1
        if size.isdigit():
            contents[name] = output[start : start + int(size)]
            start += int(size) + 1
    return contents
