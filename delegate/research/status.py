"""The whole program: every theory, with every attempt that the checkout or git knows of."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from delegate.research.evidence import Run
from delegate.research.history import read_attempts, read_history
from delegate.research.integrity import checked, read_files, remembered_study
from delegate.research.layout import DEFINITION, ID, REGISTRATION, STUDIES, THEORIES
from delegate.research.standing import Attempt, Fate, TheoryStanding, standing_of
from delegate.research.theory import Theory, load_theory, theory_ids
from delegate.research.wording import inert
from delegate.runtime.git import Git

Stage = tuple[str, int, str]
"""A registration, the number of a run of it, and the last record so far."""


@dataclass(frozen=True)
class Program:
    theories: list[TheoryStanding]
    problems: list[str]
    """Why some studies are invalid."""


def present_studies(root: Path) -> list[str]:
    """Those whose folder has a definition or a registration."""
    files = (p for name in (DEFINITION, REGISTRATION) for p in (root / STUDIES).glob(f"*/{name}"))
    return sorted({path.parent.name for path in files if ID.fullmatch(path.parent.name)})


def read_program(root: Path) -> Program:
    problems: list[str] = []
    by_theory: defaultdict[str, list[Attempt]] = defaultdict(list)
    for attempt in _knowing_the_abandoned(list(_attempts(root, problems))):
        by_theory[attempt.run.registration.design.theory].append(attempt)
    theories = {name: load_theory(root, name) for name in theory_ids(root)}
    for name in by_theory.keys() - theories.keys():
        theories[name] = Theory(name, f"{THEORIES}/{name}.md was removed", {})
    return Program([standing_of(theories[n], by_theory[n]) for n in sorted(theories)], problems)


def render_status(root: Path) -> str | None:
    """`program/STATUS.md` for the checkout at `root`. None if it has no theories."""
    return render_program(read_program(root)) if theory_ids(root) else None


def render_program(program: Program) -> str:
    from delegate.runtime.templates import render

    return render("status.md", program=program, inert=inert)


def _attempts(root: Path, problems: list[str]) -> Iterator[Attempt]:
    git, present = Git(root), present_studies(root)
    with ThreadPoolExecutor(1) as pool:  # git goes through the history while we parse the files.
        reading = pool.submit(read_history, git, trust_index=True)
        on_disk = [read_files(root, name) for name in present]
    history, counted = reading.result(), set[Stage]()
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


def _knowing_the_abandoned(attempts: list[Attempt]) -> Iterator[Attempt]:
    """A study's files do not show what an attempt that never landed had already measured."""
    abandoned = [attempt for attempt in attempts if attempt.fate == "abandoned"]
    for attempt in attempts:
        run = attempt.run
        before = [
            other.run
            for other in abandoned
            if other.study == attempt.study
            and other.run.registration.registered < run.registration.registered
        ]
        yield replace(attempt, run=replace(run, earlier=[*run.earlier, *before]))


def _name(run: Run) -> tuple[int, int]:
    return run.registration.number, run.number


def _stages(run: Run) -> list[Stage]:
    """Each point that the run has passed, from its start."""
    hashes = ["", *(record.hash for record in run.records)]
    return [(run.registration.hash, run.number, last) for last in hashes]
