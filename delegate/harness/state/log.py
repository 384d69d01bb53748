"""Writing a run's journal and transcript, with the user's secrets redacted."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from delegate.harness.isolation.proxy import refusal
from delegate.harness.isolation.secrecy import Secrets
from delegate.harness.state import transcript
from delegate.harness.state.journal import Journal
from delegate.harness.state.run import Conversation, Review, Run, RunPart, Status, Wait
from delegate.runtime.locks import Lock

MOST_REFUSALS = 20


class Viewer(Protocol):
    """Whoever watches a run."""

    def __call__(self, journal: Journal, entry: transcript.TranscriptLine) -> None: ...


@dataclass(frozen=True)
class Log:
    journal: Journal
    secrets: Secrets
    viewer: Viewer
    _remarking: threading.Lock = field(default_factory=threading.Lock)
    """The proxy's threads add remarks too."""

    @property
    def run(self) -> Run:
        return self.journal.run

    @property
    def folder(self) -> Path:
        return self.journal.folder

    def record(self, *parts: RunPart) -> None:
        self.journal.record(*map(self._redacted, parts))

    def record_status(self, status: Status, *parts: RunPart) -> None:
        """For the runner alone."""
        status = replace(status, reason=self.secrets.hide(status.reason))
        self.journal.record(status, *map(self._redacted, parts))

    def say(self, text: str, kind: transcript.LineKind = "harness") -> None:
        self.viewer(self.journal, transcript.append(self.folder, kind, self.secrets.hide(text)))

    def wait_for(self, reason: str, until: float | None = None) -> None:
        """Show the run as waiting, until `stop_waiting`."""
        wait = Wait(self.secrets.hide(reason), until)
        if wait != self.run.wait:
            self.record(wait)
            self.say(str(wait))

    def stop_waiting(self) -> None:
        if self.run.wait != Wait():
            self.record(Wait())

    @contextmanager
    def holding(self, lock: Lock, reason: str) -> Iterator[int]:
        """Hold `lock`. While another has it, the run shows as waiting for `reason`."""
        with lock.held(waiting=lambda: self.wait_for(reason)) as descriptor:
            self.stop_waiting()
            yield descriptor

    def warn(self, text: str) -> None:
        """Say, once, something that the summary must repeat."""
        with self._remarking:
            remarks, text = self.run.remarks, self.secrets.hide(text)
            if text not in remarks.warnings:
                self.record(replace(remarks, warnings=[*remarks.warnings, text]))
                self.say(text)

    def note_confinement(self, text: str) -> None:
        with self._remarking:
            remarks = self.run.remarks
            if text not in remarks.confinement:
                self.record(replace(remarks, confinement=[*remarks.confinement, text]))

    def note_refusal(self, address: str) -> None:
        with self._remarking:
            remarks, address = self.run.remarks, self.secrets.hide(address)[:300]
            if address not in remarks.refused and len(remarks.refused) < MOST_REFUSALS:
                self.record(replace(remarks, refused=[*remarks.refused, address]))
                self.say(refusal(address))

    def _redacted(self, part: RunPart) -> RunPart:
        if isinstance(part, Review):
            return replace(part, objected=self.secrets.hide(part.objected))
        if not isinstance(part, Conversation):
            return part
        hide = self.secrets.hide
        return replace(
            part, prompt=part.prompt and hide(part.prompt), sent_back=hide(part.sent_back)
        )
