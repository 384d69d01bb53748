"""The work that a job is asked to do, and the name that the job gets from it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from delegate.cloud.archive import PackedFiles
from delegate.cloud.job import FilledText, Progress
from delegate.cloud.settings import NAME, BucketUrl, CloudSettings, ClusterName, VariableName
from delegate.runtime import hashing
from delegate.runtime.errors import InputError
from delegate.runtime.settings import Settings


class CloudWork(Settings):
    """A `delegate` command, with what it needs to run on another machine.

    An agent may have written it, so it names no file of this machine.
    """

    name: ClusterName
    """The same whenever the command is about the same thing."""
    command: list[FilledText] = Field(min_length=1)
    store: BucketUrl
    code: str = Field(pattern="^[0-9a-f]{64}$")
    """The hash of the packages that must run, by `archive.code_hash`."""
    code_folder: Literal["code", "work"]
    """`work` if the packages belong to the repository in which the command runs."""
    python: str = Field(pattern=r"^3\.[0-9]{2}$")
    """The version for which the archive pins its libraries."""
    preflight: list[FilledText]
    progress: Progress
    disk_bytes: int = Field(ge=0, le=10**18)
    install: list[FilledText] = Field(default_factory=list)
    launcher: list[FilledText] = Field(default_factory=list)
    variables: dict[VariableName, FilledText] = Field(default_factory=dict)
    results: list[FilledText] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)


class Payload(NamedTuple):
    work: CloudWork
    files: PackedFiles | Path
    """The files to send, or an agent's archive of them, which is never opened on this machine."""


def job_name(work: CloudWork, chosen: str | None) -> str:
    if chosen is not None and not re.fullmatch(NAME, chosen):
        raise InputError(
            f"--name: {chosen!r:.80} cannot name a job. Use up to 60 small letters, digits and "
            "`-`, starting with a letter."
        )
    return chosen or work.name


def name_for(kind: str, subject: str) -> str:
    """A readable job name, which differs for two runs whose folders have the same name."""
    words = re.findall("[a-z0-9]+", subject.rstrip("/").rpartition("/")[2].lower()[:36])
    return "-".join([kind, *words, hashing.of_text(subject)[:4]])


def store_beside(run: str, settings: CloudSettings) -> str:
    """The store for the history of a job that works on `run`."""
    return settings.store or "/".join([*run.split("/")[:3], "delegate"])


def require_filled(arguments: Sequence[str]) -> None:
    """Refuse what an unset shell variable leaves behind, or one that was never expanded."""
    for before, argument in zip(["delegate", *arguments], arguments, strict=False):
        if not argument.strip() or re.fullmatch(r"--[\w-]+=\s*", argument):
            fault = "is empty"
        elif re.search(r"\$[{(\w]", argument):
            fault = "holds a `$` that nothing will expand"
        elif re.match(r"(--[\w-]+=)?s3://(/|$|.*//)", argument):
            fault = "has an empty part"
        elif not argument.isprintable():
            fault = "holds a character that cannot be printed"
        else:
            continue
        raise InputError(
            f"The argument {argument!r:.80} after {before!r:.40} {fault}. Check the variables in "
            "the command."
        )
