"""Registering: freezing a draft, and committing it before anything runs."""

from delegate.research.checkout import Checkout
from delegate.research.design.definition import source_of
from delegate.research.design.registration import Amendment, Registration, design_changes
from delegate.research.design.theory import require_stated
from delegate.research.evidence.study import Study
from delegate.research.execution.cells import now
from delegate.research.forecasting.power import rule_of
from delegate.research.layout import (
    AMENDED,
    COMMIT_REFS,
    FIGURES,
    GAMES,
    GENERATED,
    RECORDS,
    REGISTRATION,
    REPORT,
    folder_of,
)
from delegate.research.pages.report import write_report
from delegate.research.planning.draft import Draft
from delegate.research.program.attempts import in_program, known_before
from delegate.research.program.history import read_history
from delegate.research.program.integrity import load_study
from delegate.runtime.errors import DelegateError, InputError
from delegate.runtime.files import write_atomically

MOST_DIFFERENCES = 20


class InvalidStudyError(DelegateError):
    def __init__(self, study: Study) -> None:
        super().__init__(
            "\n  ".join([f"Study {study.id} is invalid:", *study.problems])
            + f"\nRestore {folder_of(study.id)} from git's history, or start again under a new id."
        )
        self.study = study


def read_study(checkout: Checkout, study: str) -> Study:
    found = load_study(checkout.root, study, read_history(checkout.git, study))
    return in_program(checkout.root, found)


def valid_study(checkout: Checkout, study: str) -> Study:
    """Raises if its files were changed, so that nothing is added to an invalid study."""
    found = read_study(checkout, study)
    if found.problems:
        raise InvalidStudyError(found)
    return found


def changes_since(registration: Registration, draft: Draft) -> list[str]:
    if (registration.written, registration.design.commits) == (draft.written, draft.design.commits):
        return []
    return design_changes(registration.design, draft.design)


def register(
    checkout: Checkout,
    found: Study,
    draft: Draft,
    reason: str | None,
    drifted: bool,
    fresh: bool = False,
) -> Study:
    """The study, with `draft` as its latest registration.

    `drifted` says that the code has changed, which is ground for an amendment by itself. So is
    `fresh`, since a registration has one result for each cell.
    """
    if reason is not None and not reason.strip():
        raise InputError("--amend needs a reason, which readers will see. Write one.")
    latest = found.registrations[-1] if found.registrations else None
    changes = changes_since(latest, draft) if latest else []
    if latest and changes and latest.design.is_exploratory and draft.design.is_exploratory:
        reason = reason or "The exploratory study was edited."  # It has no verdict to protect.
    if changes and reason is None:
        if len(changes) > MOST_DIFFERENCES:
            changes = [*changes[:MOST_DIFFERENCES], "and more"]
        heading = f"{source_of(found.id)}, its theory or its inputs changed after registration:"
        raise InputError(
            "\n  ".join([heading, *changes])
            + "\nUndo that, or pass --amend REASON. The old registration and its records stay."
        )
    folder = checkout.folder(found.id)
    if fresh:
        reason = reason or "Measured again, with --fresh."
    if latest is None or (reason and (changes or drifted or fresh)):
        require_stated(draft.design.theory, draft.design.predictions)
        if latest:
            commit_results(checkout, found)
            earlier = (folder / REGISTRATION).read_bytes()
            write_atomically(folder / AMENDED / f"{latest.number}.json", earlier)
        frozen = known_before(checkout.root, _frozen(draft, latest, reason, fresh))
        for commit in {each.id for each in draft.design.commits.values()}:
            checkout.git("update-ref", f"{COMMIT_REFS}/{commit}", commit)
        write_atomically(folder / REGISTRATION, frozen.sealed())
        found = read_study(checkout, found.id)
    elif reason:
        unchanged = f"Nothing has changed since {found.id} was registered"
        draft.graph.site.tell(f"{unchanged}, so there is no amendment.")
    _commit_registration(checkout, found)
    return found


def commit_results(checkout: Checkout, found: Study) -> None:
    if found.records:
        write_report(checkout.root, found)
        paths = [f"{folder_of(found.id)}/{name}" for name in (RECORDS, REPORT, FIGURES, GAMES)]
        checkout.commit(f"Record the results of study {found.id}", paths)


def _frozen(
    draft: Draft, latest: Registration | None, reason: str | None, fresh: bool
) -> Registration:
    design, registered = draft.design, now()
    inherited = latest.fresh_since if latest else None
    return Registration(
        study=draft.study,
        number=latest.number + 1 if latest else 1,
        registered=registered,
        amends=Amendment(registration=latest.hash, reason=reason) if latest and reason else None,
        not_run=draft.definition.not_run,
        design=design,
        rule=rule_of(design),
        scales=[draft.scale(test) for test in design.tests],
        written=draft.written,
        incomparable=draft.incomparable,
        fresh_since=registered if fresh else inherited,
    )


def _commit_registration(checkout: Checkout, found: Study) -> None:
    folder, latest = folder_of(found.id), found.registrations[-1]
    if latest.hash in (checkout.git.text("HEAD", f"{folder}/{REGISTRATION}") or ""):
        return
    write_report(checkout.root, found)
    message = f"Register study {found.id}"
    if latest.amends:
        message = f"Amend study {found.id}\n\n{latest.amends.reason}"
    generated = [f"{folder}/{name}" for name in (REGISTRATION, AMENDED, REPORT, FIGURES)]
    written = [folder, *(f":(exclude){folder}/{name}" for name in GENERATED)]
    checkout.commit(message, [source_of(found.id), *generated], written)
