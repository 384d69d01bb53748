"""The whole program: every theory, with every attempt that the checkout or git knows of."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from delegate.research.design.theory import Theory, load_theory, theory_ids
from delegate.research.layout import THEORIES
from delegate.research.program.attempts import Attempt, all_attempts
from delegate.research.program.provenance import CodeToday, Provenance, named, warnings_behind
from delegate.research.program.standing import TheoryStanding, standing_of
from delegate.research.wording import inert
from delegate.runtime.formatting import with_aligned_tables


@dataclass(frozen=True)
class Program:
    theories: list[TheoryStanding]
    problems: list[str]
    """Why some studies are invalid."""
    provenance: Provenance = field(default_factory=Provenance)

    def cautions(self, standing: TheoryStanding) -> list[str]:
        """In a few words, what the notes beside a theory's verdicts say."""
        runs = [attempt.run for attempt in standing.tried]
        tests = [(run, test) for run in runs for test in run.registration.design.tests]
        shared = [self.provenance.shared(run, test) for run, test in tests]
        others = {study for steps in shared for studies in steps.values() for study in studies}
        older = sum(map(self.provenance.is_from_older_code, runs))
        cautions = []
        if others:
            cautions.append(f"shared with {named(sorted(others))}")
        if older:
            cautions.append("from older code" if older == len(runs) else "partly from older code")
        if any(warnings_behind(run, test) for run, test in tests):
            cautions.append("has warnings")
        return cautions


def read_program(root: Path) -> Program:
    attempts, problems = all_attempts(root)
    by_theory: defaultdict[str, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        if theory := attempt.run.registration.design.theory:
            by_theory[theory].append(attempt)
    theories = {name: load_theory(root, name) for name in theory_ids(root)}
    for name in by_theory.keys() - theories.keys():
        theories[name] = Theory(name, f"{THEORIES}/{name}.md was removed", {})
    return Program(
        [standing_of(theories[name], by_theory[name]) for name in sorted(theories)],
        problems,
        Provenance([attempt.run for attempt in attempts], CodeToday(root)),
    )


def render_status(root: Path) -> str | None:
    """`program/STATUS.md` for the checkout at `root`. None if it has no theories."""
    return render_program(read_program(root)) if theory_ids(root) else None


def render_program(program: Program) -> str:
    from delegate.runtime.templates import render

    return with_aligned_tables(render("status.md", program=program, inert=inert))
