"""A run's durable record: one JSON line per change, each holding the whole state."""

import json
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from delegate.runtime.errors import FormatError
from delegate.runtime.files import naming_full_disk, write_atomically

FORMAT = 2
FILE = "journal.jsonl"
# Beside it, the terms as the run last read them.
BRIEF_SNAPSHOT = "brief.md"
CONFIG_SNAPSHOT = "config.json"
# And what set-up, hooks and checks have printed.
COMMANDS_LOG = "commands.log"
_CONFINEMENT_OF_FORMAT_1 = (
    "**An earlier release began this run**, and let its agent read your files and use the network."
)

Phase = Literal[
    "creating",
    "preparing",
    "working",
    "reviewing",
    "checking",
    "studying",
    "merging",
    "landing",
    "clearing",
]
Outcome = Literal[
    "landed", "ready", "partial", "blocked", "limit", "stopped", "failed", "discarded"
]


@dataclass(frozen=True)
class Run:
    name: str
    number: int
    """Counts the runs of this name, from 1."""
    brief: str
    """The brief's path: from the checkout's root, if it lies within."""
    checkout: str
    """The user's checkout, from the git folder, so that a repository may be moved."""
    branch: str
    """The base: the branch to land on."""
    base: str
    """The commit that the worktree's files derive from."""
    owner: str
    """Marks this run's processes."""
    started: float

    phase: Phase = "creating"
    """The step to take next. Each can be repeated without harm."""
    outcome: Outcome | None = None
    """Why no step is being taken."""
    reason: str = ""
    raise_with: str = ""
    """The flag that would raise the limit that ended it."""

    model: str | None = None
    """As given by a flag, like `limits`."""
    limits: dict[str, float] = field(default_factory=dict)
    again: bool = False
    may_land: bool = True
    batch: list[str] = field(default_factory=list)
    """The names of the runs that were started together."""
    lands_as: str | None = None
    """For one of several attempts, the name of their brief."""

    session: str | None = None
    prompt: str | None = None
    """What the agent is yet to be told."""
    is_resume: bool = False
    """Whether telling it spends a resume."""
    is_objection: bool = False
    """Whether telling it spends a review."""
    sent_back: str = ""
    """Why it was last resumed."""
    stale_summary: str = ""
    """The stamp of a SUMMARY.md that does not count."""
    used_model: str | None = None
    resumes: int = 0
    tokens: int = 0
    cost: float = 0.0
    seconds: float = 0.0

    objections: int = 0
    approved: str | None = None
    """The tree that the reviewer approved."""
    pairs: list[list[float]] = field(default_factory=list)
    """The metric, on the base and on the branch."""
    unsteered_pairs: list[list[float]] = field(default_factory=list)
    """The same, with what steers the metric as the base has it. Empty if that could not run."""
    measured: list[str] = field(default_factory=list)
    """What `pairs` is a measurement of."""
    finding: str = ""
    """What `pairs` shows, in words."""
    measurement: dict[str, Any] | None = None
    """And in numbers."""
    rivals: str = ""
    """For the best of several attempts, how all of them fared."""
    studied: str | None = None
    """The fingerprint of the agent's work when its study was last started."""
    registrations: int = 0
    study_commits: list[str] = field(default_factory=list)
    verdicts: list[dict[str, Any]] = field(default_factory=list)

    confinement: list[str] = field(default_factory=list)
    """How its code was confined. A continuation may add to this."""
    refused: list[str] = field(default_factory=list)
    """The addresses that the sandbox refused."""
    unsteered: str | None = None
    """A digest of what the checks last ran on with the base's steering files."""
    unsteered_failure: str = ""
    """Why they failed there."""
    doubts: list[str] = field(default_factory=list)
    """Why only a person may land `commit`."""

    merged: str | None = None
    """A tree with conflicts, on its way into the worktree."""
    commit: str | None = None
    """The commit that passed the checks."""
    onto: str | None = None
    """The tip of the base on which `commit` was built."""
    checked: str | None = None
    """A digest of all that went into `commit`."""
    summary: str | None = None
    """Where in `commit` the summary is."""
    landing_began: float = 0.0
    summary_only: bool = False
    warnings: list[str] = field(default_factory=list)
    updated: float = 0.0

    @property
    def is_over(self) -> bool:
        return self.outcome in ("landed", "discarded")

    def ref(self, purpose: str) -> str:
        return f"refs/delegate/{self.name}/{self.number}/{purpose}"


class Journal:
    """Only the holder of the run's lock may write."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / FILE
        self._writing = threading.Lock()  # The proxy's threads record what they refuse.
        line, self._end = _last_line(self.path)
        self.run = self._decode(line)

    @classmethod
    def create(cls, folder: Path, run: Run) -> "Journal":
        write_atomically(folder / FILE, _encode(replace(run, updated=run.started)))
        return cls(folder)

    def record(self, **changes: Any) -> None:
        with self._writing, naming_full_disk(self.path), self.path.open("r+b") as file:
            run = replace(self.run, **changes, updated=time.time())
            line = _encode(run)
            file.truncate(self._end)  # Drops a line that a crash cut short.
            file.seek(self._end)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
            self.run, self._end = run, self._end + len(line)

    def history(self) -> Iterator[Run]:
        """The run as it was at each change of phase or outcome."""
        before = None
        with self.path.open("rb") as file:
            for run in (self._decode(line) for line in file if line.endswith(b"\n")):
                if (run.phase, run.outcome) != before:
                    before = run.phase, run.outcome
                    yield run

    def _decode(self, line: bytes) -> Run:
        try:
            values = json.loads(line)
            if (version := values.pop("format")) > FORMAT:
                raise FormatError(
                    f"{self.path} is in journal format {version}, and this release reads "
                    f"up to {FORMAT}. Upgrade delegate."
                )
            for name, value in values.items():
                if not _fits(value, Run.__annotations__[name]) or _is_absurd(value):
                    raise ValueError(f"{name} is {value!r:.60}")
            if version == 1 and values.get("session"):
                values["confinement"] = [_CONFINEMENT_OF_FORMAT_1]
            return Run(**values)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise FormatError(
                f"{self.path} is damaged. Its last line cannot be read ({error}). Each line holds "
                "the whole state, so a bad one can be removed."
            ) from error


def _fits(value: object, kind: Any) -> bool:
    """pydantic would do this, but loading it doubles the time of `ls`."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Literal:
        return value in inner
    if origin is list:
        return isinstance(value, list) and all(_fits(item, inner[0]) for item in value)
    if origin in (Union, UnionType):
        return any(_fits(value, each) for each in inner)
    return isinstance(value, int | float if kind is float else origin or kind)


def _is_absurd(value: object) -> bool:
    """As a time, a count or a cost."""
    return isinstance(value, int | float) and not abs(value) < 1e15


def _encode(run: Run) -> bytes:
    return json.dumps({"format": FORMAT, **asdict(run)}).encode() + b"\n"


def _last_line(path: Path) -> tuple[bytes, int]:
    """The last whole line and where it ends, without reading all that is before it."""
    with path.open("rb") as file:
        size, window = file.seek(0, os.SEEK_END), 4096
        while True:
            start = file.seek(max(0, size - window))
            whole, newline, _ = file.read().rpartition(b"\n")
            if b"\n" in whole or start == 0:
                return whole.rpartition(b"\n")[2], start + len(whole) + len(newline)
            window *= 8
