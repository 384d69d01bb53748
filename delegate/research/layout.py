"""Where the research program keeps its files, as paths from the repository's root."""

import re

from delegate.runtime.errors import InputError

THEORIES = "program/theories"
STATUS = "program/STATUS.md"
STUDIES = "studies"
BRIEFS = "briefs"
ATTEMPT_REFS = "refs/delegate/studies"
COMMIT_REFS = "refs/delegate/commits"
"""Keeps each commit that an arm runs, even once its branch is deleted."""

EVIDENCE_TAGS = "refs/tags/delegate/evidence"
"""They keep the commits of a pull request that holds a study, should it be squashed."""
DEFINITION = "study.toml"
REGISTRATION = "registration.json"
AMENDED = "amended"
RECORDS = "records.jsonl"
REPORT = "report.md"
FIGURES = "figures"
GAMES = "games"
GENERATED = (REGISTRATION, AMENDED, RECORDS, REPORT, FIGURES, GAMES)

ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}")


def valid_id(text: str, what: str) -> str:
    """An id is a file's name, a ref's name and a shell word, and is safe as each."""
    if not ID.fullmatch(text):
        raise InputError(
            f"{text!r:.100} cannot name {what}. Use up to 80 letters, digits, `-` and `_`."
        )
    return text


def study_id(text: str) -> str:
    """A shell completes a study's folder, so that is taken for its id."""
    return text.removesuffix("/study.toml").rstrip("/").removeprefix("./").removeprefix("studies/")


def folder_of(study: str) -> str:
    return f"{STUDIES}/{valid_id(study, 'a study')}"


def is_generated(path: str) -> bool:
    """Whether only delegate may write this file."""
    lower = path.lower()  # Some file systems ignore case.
    parts = lower.split("/")
    is_evidence = len(parts) > 2 and parts[0] == STUDIES and parts[2] in GENERATED
    return is_evidence or lower == STATUS.lower()
