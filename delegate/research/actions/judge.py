"""Registering and running a study whose code is not to be trusted.

`checkout` is a clean checkout that this code never sees: the definition is read there, and the
records are written and committed there. Steps are resolved and run in `confinement`.
A fault of the candidate's is an `InputError`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from delegate.research.actions.register import InvalidStudyError, commit_results, valid_study
from delegate.research.actions.run import register_study, run_study
from delegate.research.checkout import Checkout
from delegate.research.confined.confinement import CandidateConfinement
from delegate.research.confined.links import require_plain_program
from delegate.research.confined.site import ConfinedSite
from delegate.research.design.definition import load_definition, source_of
from delegate.research.design.grid import steps_by_name
from delegate.research.evidence.study import StudyRun
from delegate.research.forecasting.forecast import forecast
from delegate.research.planning.draft import load_draft
from delegate.research.site import StepError, resolve_step
from delegate.runtime.errors import DelegateError, InputError
from delegate.runtime.store import Store


def register(
    checkout: Checkout, study: str, confinement: CandidateConfinement, store: Store, reason: str
) -> bool:
    """Whether a registration was made. `reason` is recorded if that amends an earlier one."""
    with _judging(checkout, confinement, store, lambda _: None) as site:
        return register_study(checkout, study, reason, site).created


def run(
    checkout: Checkout,
    study: str,
    confinement: CandidateConfinement,
    store: Store,
    tell: Callable[[str], None],
    foresee: Callable[[float], None] | None = None,
) -> StudyRun:
    """Run the cells that have no result, and commit the records and the report."""
    with _judging(checkout, confinement, store, tell) as site:
        site.foresee = foresee
        return run_study(checkout, study, site=site)


def seconds_needed(
    checkout: Checkout, study: str, confinement: CandidateConfinement, store: Store
) -> float:
    """For the steps whose time can be foreseen."""
    with _judging(checkout, confinement, store, lambda _: None) as site:
        steps = forecast(load_draft(checkout, study, site, amending=True), None).steps
    return sum(step.seconds or 0 for step in steps)


def keep_results(checkout: Checkout, study: str) -> None:
    """Commit the records of a study that was stopped."""
    commit_results(checkout, valid_study(checkout, study))


def declared_inputs(root: Path, study: str) -> list[str]:
    """The paths and URLs that a definition names as inputs, as far as our own kinds can tell."""
    try:
        source = source_of(study)
        if (root / source).resolve() != root.resolve() / source:
            return []
        arms = load_definition(root, study).expanded()
    except (InputError, OSError, RuntimeError):
        return []
    found = []
    for arm, steps in arms.items():
        names = steps_by_name(arms, arm)
        for table in steps.values():
            with suppress(DelegateError):
                sources = resolve_step(table, source)[1].sources([])
                found += [each.text for each in sources if each.text not in names]
    return list(dict.fromkeys(found))


@contextmanager
def _judging(
    checkout: Checkout, confinement: CandidateConfinement, store: Store, tell: Callable[[str], None]
) -> Iterator[ConfinedSite]:
    require_plain_program(checkout.git)
    try:
        yield ConfinedSite(checkout, confinement, store, tell)
    except (InvalidStudyError, StepError) as error:
        raise InputError(str(error)) from error
