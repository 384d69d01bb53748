"""A study on a cloud's machine: what must be sent there, and bringing its records home."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from delegate.cloud.archive import WORK, files_at
from delegate.cloud.job import CloudJob
from delegate.cloud.job_history import JobHistory
from delegate.research.actions.audit import audit
from delegate.research.actions.register import changes_since, commit_results, valid_study
from delegate.research.checkout import Checkout
from delegate.research.evidence.records import Record, append_record, parse_records
from delegate.research.evidence.study import Study
from delegate.research.layout import GAMES, RECORDS, THEORIES, folder_of
from delegate.research.planning.draft import Draft
from delegate.research.program.history import read_history
from delegate.research.sources.tree import working_files
from delegate.runtime.errors import DelegateError, InputError
from delegate.runtime.files import write_atomically
from delegate.runtime.git import joined

_GIT = f"git -C {WORK}"
_ADD = f"{_GIT} --literal-pathspecs add --force --pathspec-file-nul --pathspec-from-file"
_COMMIT = f"{_GIT} commit --quiet --no-verify --no-gpg-sign --allow-empty -m"

REBUILD = (
    f"git init --quiet {WORK}",
    f"{_GIT} config user.name delegate",
    f"{_GIT} config user.email delegate@localhost",
    f"{_ADD} ../tracked",
    f"{_COMMIT} 'As submitted'",
    f"[ ! -s recorded ] || {_ADD} ../recorded",
    f"{_COMMIT} 'The records so far'",
)
"""Makes a repository of the files. The audit wants a registration in a commit before its records,
and no other history, so none is sent."""


@dataclass(frozen=True)
class Pulled:
    study: Study
    added: int


def require_fit_to_send(checkout: Checkout, draft: Draft, replicate: bool) -> list[str]:
    """Refuses what `study run` would refuse on the machine. Gives warnings."""
    study, found = draft.study, valid_study(checkout, draft.study)
    if draft.definition.not_run:
        raise InputError(f"{draft.graph.source} is marked as not run. To run it, remove `not_run`.")
    if draft.design.commits:
        raise InputError(
            f"{draft.graph.source}: [commits] needs git's history, which is not sent. Clone the "
            f"repository on a machine, and there run `delegate study run {study}`."
        )
    if not found.registrations:
        if replicate:
            raise InputError(f"{study} has not been run. Leave out --replicate.")
        return [f"{study} is not registered yet. `delegate cloud launch` does that first."]
    if changes := changes_since(found.registrations[-1], draft):
        raise InputError(
            f"{study} has changed since it was registered ({changes[0]}). Undo that, or run "
            f"`delegate study register {study} --amend REASON`."
        )
    runs = found.runs_of(found.registrations[-1])
    if replicate and runs[0].missing:
        raise InputError(f"{study} is not finished. Leave out --replicate.")
    if not replicate and not runs[0].missing:
        raise InputError(f"{study} is already finished. To repeat it, add --replicate.")
    if runs[-1].missing and runs[-1].records:
        return [f"{study} has records already. It goes on only with the same code and tools."]
    return []


def files_of(checkout: Checkout, draft: Draft) -> dict[str, Path | bytes]:
    """The working tree as it is on disk, less what git ignores and what is no code, with inputs."""
    root, folder = checkout.root, folder_of(draft.study)
    own = checkout.git.paths("ls-files", "--others", "--exclude-standard", "--", folder)
    tracked = {*working_files(checkout.git), *own}
    files: dict[str, Path] = {}
    theory = [f"{THEORIES}/{draft.design.theory}.md"] if draft.design.theory else []
    for name in [*tracked, *theory]:
        if (root / name).is_symlink():
            files[name] = root / name
        elif (root / name).is_dir():  # A submodule.
            inner = files_at(root / name, name)
            files |= {path: file for path, file in inner.items() if ".git" not in Path(path).parts}
        elif (root / name).exists():
            files[name] = root / name
    listed = sorted(name for name in files if name in tracked)
    for text, existing in draft.graph.existing.items():
        if existing.path is None:
            continue
        name = inside(text, f"{draft.graph.source}: the input")
        # A link to a dataset elsewhere would lead nowhere on the machine.
        files = {path: file for path, file in files.items() if not Path(name).is_relative_to(path)}
        files |= files_at(existing.path, name)
    records = f"{folder}/{RECORDS}"
    lists = {
        "tracked": [name for name in listed if name in files and name != records],
        "recorded": [records] if records in files else [],
    }
    return {
        **{f"{WORK}/{name}": file for name, file in files.items()},
        **{name: os.fsencode(joined(paths)) for name, paths in lists.items()},
    }


def inside(path: str, what: str) -> str:
    """A path that will mean the same on the machine."""
    name = os.path.normpath(path)
    if Path(name).is_absolute() or name.split("/")[0] == "..":
        raise InputError(
            f"{what} {path} lies outside this folder, so the machine would not find it. Link it "
            "in here, and name it by a relative path."
        )
    return name


def results_of(study: str) -> list[str]:
    return [f"{folder_of(study)}/{name}" for name in (GAMES, RECORDS)]


def study_of(job: CloudJob) -> str | None:
    return Path(job.results[-1]).parent.name if job.results else None


def pull(checkout: Checkout, history: JobHistory) -> Pulled:
    """Add the records that this checkout lacks, if the study then passes its audit, and commit."""
    jobs = history.launches()
    if (study := study_of(jobs[-1])) is None:
        raise InputError(
            f"{history.name} is no study, so there is nothing to pull. Its work is in the store, "
            "where every command can read it."
        )
    folder = folder_of(study)
    with checkout.holding(study), tempfile.TemporaryDirectory() as scratch:
        found, trial = valid_study(checkout, study), Path(scratch, "trial")
        if not found.registrations:
            raise InputError(f"{study} is not registered here. Pull where the job was launched.")
        shutil.copytree(checkout.folder(study), trial / folder, symlinks=True)
        records = list(found.records)
        for job in (job for job in jobs if study_of(job) == study):
            history.fetch_results(job, theirs := Path(scratch, job.launch))
            if not (theirs / folder / RECORDS).exists():
                continue
            content = (theirs / folder / RECORDS).read_bytes()
            for record in parse_records(content, f"The records of {history.name}"):
                if is_new_result(record, records):
                    _copy(_games_of([record]), theirs / folder, trial / folder)
                    records.append(append_record(trial / folder / RECORDS, record))
        if added := records[len(found.records) :]:
            if problems := audit(trial, study, read_history(checkout.git, study)).study.problems:
                raise DelegateError(
                    f"With the records of {history.name}, {study} would be invalid:"
                    + "".join(f"\n  {problem}" for problem in problems[:10])
                    + "\nNothing was changed. Pull on the branch from which it was launched."
                )
            _copy([*_games_of(added), RECORDS], trial / folder, checkout.folder(study))
            found = valid_study(checkout, study)
        commit_results(checkout, found)
    return Pulled(found, len(added))


def is_new_result(record: Record, known: Sequence[Record]) -> bool:
    """A cell's first result stands. A failure is kept once, unless its cell has a result."""

    def cell(each: Record) -> tuple[object, ...]:
        return each.registration, each.run, each.arm, each.seed

    same = (each for each in known if cell(each) == cell(record))
    return not any(each.error is None or each.finished == record.finished for each in same)


def _games_of(records: Iterable[Record]) -> list[str]:
    steps = (done for record in records for done in record.steps.values())
    return [f"{GAMES}/{Path(done.games.path).name}" for done in steps if done.games]


def _copy(names: Iterable[str], source: Path, target: Path) -> None:
    """A missing file is skipped here, and the audit then reports it."""
    for name in names:
        if (source / name).is_file():
            write_atomically(target / name, (source / name).read_bytes())
