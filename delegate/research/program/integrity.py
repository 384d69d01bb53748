"""Reading a study, and finding any sign that one of its files was changed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from delegate.research.design.registration import DamageError, Registration, parse_registration
from delegate.research.evidence.records import Record, parse_records
from delegate.research.evidence.study import Study
from delegate.research.evidence.verdicts import needed_metrics
from delegate.research.layout import AMENDED, GAMES, RECORDS, REGISTRATION, folder_of
from delegate.research.program.history import FileVersion, History, StudyHistory
from delegate.runtime import hashing

_GAMES_FILE = re.compile(rf"{GAMES}/\w[\w.-]*")


class OnDisk(NamedTuple):
    """A study's files, as far as they can be read, before they are held against git's history."""

    study: str
    folder: Path
    registrations: dict[bytes, Registration]
    """By the content of their files."""
    lines: list[bytes]
    records: list[Record]
    damage: list[str]


def read_files(root: Path, study: str) -> OnDisk:
    source, damage = folder_of(study), []
    folder = root / source
    names = [f"{AMENDED}/{path.name}" for path in (folder / AMENDED).glob("*.json")]
    registrations: dict[bytes, Registration] = {}
    for name in [*names, REGISTRATION]:
        try:
            if (content := _read(folder / name)) is not None:
                registrations[content] = parse_registration(content, f"{source}/{name}")
        except DamageError as error:
            damage.append(str(error))
    content, records = _read(folder / RECORDS) or b"", list[Record]()
    try:
        records.extend(parse_records(content, f"{source}/{RECORDS}"))
    except DamageError as error:
        damage.append(str(error))
    return OnDisk(study, folder, registrations, content.splitlines(), records, damage)


def load_study(root: Path, study: str, history: History) -> Study:
    return checked(read_files(root, study), history)


def checked(files: OnDisk, history: History) -> Study:
    """The study, with the problems that hashes and history show. The audit checks more."""
    past = history.studies.get(files.study, StudyHistory())
    committed = _first_registrations(past, files.registrations)
    current = {each.number: each for each in files.registrations.values()}
    # What was committed stands in for what is gone, so that an invalid study still has its tests.
    known = current | {number: each for number, (each, _) in committed.items()}
    found = Study(files.study, [known[number] for number in sorted(known)], files.records)
    problems = files.damage or [
        *_registration_problems(found, current, files.folder),
        *_record_problems(found),
        *_games_problems(found, files.folder, history.untouched),
        *_history_problems(found, files.lines, committed, past, history.cut_at),
    ]
    return replace(found, problems=list(dict.fromkeys(problems)))


def remembered_study(study: str, past: StudyHistory) -> Study:
    """A study as it was first committed, as far as it can be read."""
    registrations = [each for _, (each, _) in sorted(_first_registrations(past, {}).items())]
    records: list[Record] = []
    with suppress(DamageError):
        content = b"\n".join(line for line, _ in _first_lines(past))
        records.extend(parse_records(content, f"{folder_of(study)}/{RECORDS}"))
    found = Study(study, registrations, records)
    return replace(found, problems=list(_record_problems(found)))


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def _first_registrations(
    past: StudyHistory, parsed: dict[bytes, Registration]
) -> dict[int, tuple[Registration, FileVersion]]:
    first: dict[int, tuple[Registration, FileVersion]] = {}
    for version in past.registrations:
        with suppress(DamageError):
            each = parsed.get(version.content) or parse_registration(
                version.content, version.commit
            )
            first.setdefault(each.number, (each, version))
    return first


def _first_lines(past: StudyHistory) -> list[tuple[bytes, FileVersion]]:
    """Each line as it was first committed. Restoring those makes a study valid again."""
    first: list[tuple[bytes, FileVersion]] = []
    for version in past.records:
        first += [(line, version) for line in version.content.splitlines()[len(first) :]]
    return first


def _registration_problems(
    study: Study, current: dict[int, Registration], folder: Path
) -> Iterator[str]:
    if study.registrations and not (folder / REGISTRATION).exists():
        yield f"{folder_of(study.id)}/{REGISTRATION} is gone."
    previous = None
    for number, each in enumerate(study.registrations, 1):
        name = f"Registration {each.number} of {study.id}"
        if each.number not in current or current[each.number].hash != each.hash:
            yield f"{name} is not the one that was first committed."
        if each.study != study.id:
            yield f"{name} belongs to the study {each.study}."
        if (each.number, each.amends and each.amends.registration) != (number, previous):
            yield f"{name} amends one that is gone."
        previous = each.hash


def _record_problems(study: Study) -> Iterator[str]:
    designs = {each.hash: each.design for each in study.registrations}
    finished, code = set(), dict[tuple[str, int], str]()
    for line, record in enumerate(study.records, 1):
        name = f"Record {line} of {study.id}"
        run, design = (record.registration, record.run), designs.get(record.registration)
        if design is None or record.arm not in design.arms:
            yield f"{name} belongs to no registration of this study."
            continue
        if (run, record.arm, record.seed) in finished:
            yield f"{name} repeats a cell that was finished."
        if code.setdefault(run, record.code) != record.code:
            yield f"{name} was made by other code than the records before it."
        if record.error is None:
            finished.add((run, record.arm, record.seed))
            for test in (test for test in design.tests if record.arm in test.arms):
                done = record.steps.get(test.step)
                if not done or None in map(done.value, needed_metrics(design, test)):
                    yield f"{name} lacks {test.metric}."


def _games_problems(study: Study, folder: Path, untouched: frozenset[str]) -> Iterator[str]:
    source = folder_of(study.id)
    for games in (done.games for record in study.records for done in record.steps.values()):
        if games and f"{source}/{games.path}" not in untouched:
            saved = _GAMES_FILE.fullmatch(games.path) and _read(folder / games.path)
            if not saved or hashing.of_bytes(saved) != games.sha256:
                yield f"{source}/{games.path} was changed or removed."


def _history_problems(
    study: Study,
    lines: list[bytes],
    committed: dict[int, tuple[Registration, FileVersion]],
    past: StudyHistory,
    cut_at: frozenset[str],
) -> Iterator[str]:
    first = _first_lines(past)
    for number, (line, version) in enumerate(first, 1):
        if lines[number - 1 : number] != [line]:
            yield (
                f"Record {number} of {study.id} was changed or dropped after commit "
                f"{version.commit[:10]}."
            )
            return
    registered = {each.hash: version for each, version in committed.values()}
    for index, record in enumerate(study.records):
        before = registered.get(record.registration)
        after = first[index][1] if index < len(first) else None  # None if not yet committed.
        if before is None or (after and after.place <= before.place and after.commit not in cut_at):
            yield (
                f"The registration of {study.id} was not committed before its records. If its "
                "pull request was squashed, `git fetch --tags` brings the commits that show it."
            )
