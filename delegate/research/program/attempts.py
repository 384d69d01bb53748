"""Every run of every study that the checkout or git knows of."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from delegate.research.design.registration import Registration
from delegate.research.evidence.precedents import Precedents
from delegate.research.evidence.study import Study, StudyRun
from delegate.research.layout import DEFINITION, ID, REGISTRATION, STUDIES
from delegate.research.program.history import read_attempts, read_history
from delegate.research.program.integrity import checked, read_files, remembered_study
from delegate.runtime.git import Git

Fate = Literal["current", "amended", "abandoned"]
AttemptKey = tuple[str, int, str]
"""A registration, the number of a run of it, and the last record so far."""


@dataclass(frozen=True)
class Attempt:
    """A run, and what became of it. It may have no result yet."""

    run: StudyRun
    fate: Fate
    committed: StudyRun | None = None
    """If the run is invalid, the same run as it was first committed."""

    @property
    def study(self) -> str:
        return self.run.registration.study

    @property
    def original(self) -> StudyRun:
        """The run as first committed, so that damaging its files does not erase the attempt."""
        return self.committed if self.committed and self.committed.is_attempt else self.run


def present_studies(root: Path) -> list[str]:
    """Those whose folder has a definition or a registration."""
    files = (p for name in (DEFINITION, REGISTRATION) for p in (root / STUDIES).glob(f"*/{name}"))
    return sorted({path.parent.name for path in files if ID.fullmatch(path.parent.name)})


def all_attempts(root: Path) -> tuple[list[Attempt], list[str]]:
    """Every attempt, with findings that count the others, and the invalid studies' problems."""
    problems: list[str] = []
    precedents = Precedents(lambda: [each.original for each in attempts])
    attempts: list[Attempt] = [
        Attempt(
            replace(each.run, precedents=precedents),
            each.fate,
            each.committed and replace(each.committed, precedents=precedents),
        )
        for each in _attempts(root, problems)
    ]
    return attempts, problems


def precedents_in(root: Path) -> Precedents:
    return Precedents(lambda: [each.original for each in _attempts(root, [])])


def in_program(root: Path, study: Study, known: list[Attempt] | None = None) -> Study:
    """The study, with findings that count all other attempts. `known` saves reading them."""

    def others() -> list[StudyRun]:
        attempts = _attempts(root, []) if known is None else known
        return [a.original for a in attempts if a.study != study.id or a.fate == "abandoned"]

    return replace(study, others=others)


def known_before(root: Path, registration: Registration) -> Registration:
    """`registration` with the earlier attempts noted, since a clone lacks unlanded ones."""
    precedents, predictions = precedents_in(root), registration.design.predictions
    run = StudyRun(registration, 1, [])
    earlier = {key: precedents.place(run, key) - 1 for key in predictions}
    hindsight = [key for key in predictions if precedents.seen_by(run, key)]
    return registration.model_copy(update={"earlier": earlier, "hindsight": hindsight})


def _attempts(root: Path, problems: list[str]) -> Iterator[Attempt]:
    git, present = Git(root), present_studies(root)
    with ThreadPoolExecutor(1) as pool:  # git goes through the history while we parse the files.
        reading = pool.submit(read_history, git, trust_index=True)
        on_disk = [read_files(root, name) for name in present]
    history, counted = reading.result(), set[AttemptKey]()
    for files in on_disk:
        name, study = files.study, checked(files, history)
        problems += study.problems
        past = history.studies.get(name)
        first = remembered_study(name, past) if past and study.problems else None
        # Records that were dropped may have been all that there was of a replication.
        runs = {_name(run): run for run in (first.runs if first else [])}
        for key in sorted({*runs, *map(_name, study.runs)}):
            number, replication = key
            registration = next(each for each in study.registrations if each.number == number)
            run, committed = study.run(registration, replication), runs.get(key)
            counted.update(_stages(run), _stages(committed or run))
            fate: Fate = "current" if registration is study.registrations[-1] else "amended"
            yield Attempt(run, fate, committed)

    removed = [(name, past) for name, past in history.studies.items() if name not in present]
    remembered = (remembered_study(*each) for each in [*removed, *read_attempts(git)])
    # Several refs may hold one run, each as far as it had got, or separate runs of one design.
    others = []
    for run in sorted((r for s in remembered for r in s.runs), key=lambda r: -len(r.records)):
        if (stages := _stages(run))[-1] not in counted:
            counted.update(stages)
            others.append(run)
    for run in sorted(others, key=lambda r: (r.registration.registered, r.number)):
        yield Attempt(run, "abandoned")


def _name(run: StudyRun) -> tuple[int, int]:
    return run.registration.number, run.number


def _stages(run: StudyRun) -> list[AttemptKey]:
    """The run's state at its start and after each record, to recognise partial copies of it."""
    hashes = ["", *(record.hash for record in run.records)]
    return [(run.registration.hash, run.number, last) for last in hashes]
