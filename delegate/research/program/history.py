"""What git remembers of registrations and records, read in a few calls for all studies."""

import itertools
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from delegate.research.layout import AMENDED, ATTEMPT_REFS, ID, RECORDS, REGISTRATION, STUDIES
from delegate.runtime.git import Git
from delegate.runtime.gitreader import FileChange

_EVIDENCE = re.compile(rf"{STUDIES}/({ID.pattern})/({REGISTRATION}|{RECORDS}|{AMENDED}/\d+\.json)")


_WITNESS = re.compile(r"in\s+order\s+up\s+to\s+the\s+commit\s+`([0-9a-f]{40,64})`")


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
    scope = f"{STUDIES}/{study}" if study else STUDIES
    changes, first = _unsquashed(git, scope, git.changes_below(scope)), dict[str, str]()
    for change in changes:
        first.setdefault(change.path, change.blob)
    evidence = [
        (change, found) for change in changes if (found := _EVIDENCE.fullmatch(change.path))
    ]

    untouched = _untouched(git, scope, first) if trust_index else frozenset()
    on_disk = (change.path for change, _ in evidence if change.path in untouched)
    contents = {first[path]: (git.folder / path).read_bytes() for path in on_disk}
    if unread := [change.blob for change, _ in evidence if change.blob not in contents]:
        contents |= git.objects(unread)
    studies: defaultdict[str, StudyHistory] = defaultdict(StudyHistory)
    for change, found in evidence:
        past = studies[found[1]]
        versions = past.records if found[2] == RECORDS else past.registrations
        versions.append(FileVersion(change.place, change.commit, contents[change.blob]))
    roots = git.commits("--max-parents=0", "HEAD") if git.is_shallow() else []
    return History(dict(studies), frozenset(roots), untouched)


def _unsquashed(git: Git, scope: str, changes: list[FileChange]) -> list[FileChange]:
    """`changes`, with a squash that joined a registration to its records taken apart again."""
    found: list[FileChange] = []
    for commit, group in itertools.groupby(changes, lambda change: change.commit):
        own = list(group)
        names = {change.path.rpartition("/")[2] for change in own}
        if {REGISTRATION, RECORDS} <= names:
            own = _originals(git, scope, commit, own) or own
        start = found[-1].place + 1 if found else 0
        found += (change._replace(place=start + change.place - own[0].place) for change in own)
    return found


def _originals(git: Git, scope: str, squash: str, own: list[FileChange]) -> list[FileChange]:
    """They count only if the squash itself names them, so none can be made up afterwards."""
    if not git.resolve(f"{squash}^"):
        return []
    summaries = (
        path for path in git.changed(f"{squash}^", squash) if path.startswith("summaries/")
    )
    named = (
        commit for path in summaries for commit in _WITNESS.findall(git.text(squash, path) or "")
    )
    evidence = {(each.path, each.blob) for each in own if _EVIDENCE.fullmatch(each.path)}
    for witness in (each for each in named if git.resolve(f"{each}^{{commit}}")):
        squashed = set(git.commits(f"{squash}^..{witness}"))
        originals = [each for each in git.changes_below(scope, witness) if each.commit in squashed]
        last = {each.path: each.blob for each in originals if _EVIDENCE.fullmatch(each.path)}
        if set(last.items()) == evidence:
            return originals
    return []


def read_attempts(git: Git) -> list[tuple[str, StudyHistory]]:
    """The studies that runs registered, as each run left them, whether or not it landed."""
    attempts = []
    for ref in git.refs(f"{ATTEMPT_REFS}/"):
        study = ref.removeprefix(f"{ATTEMPT_REFS}/").partition("/")[0]
        attempts.append((study, ref, f"{ref}:{STUDIES}/{study}"))
    if not attempts:
        return []
    files = (REGISTRATION, RECORDS, AMENDED)
    contents = git.objects(f"{folder}/{file}" for *_, folder in attempts for file in files)
    found = []
    for study, ref, folder in attempts:
        names = [f"{folder}/{REGISTRATION}"]
        if f"{folder}/{AMENDED}" in contents:
            names += [f"{ref}:{path}" for path in git.entries(ref, f"{STUDIES}/{study}/{AMENDED}")]
            contents |= git.objects(names[1:])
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
