"""All that is written down about a run, by the process that holds its lock. None holds a secret."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from delegate.harness.isolation.proxy import refusal
from delegate.harness.isolation.secrecy import Secrets
from delegate.harness.state import transcript
from delegate.harness.state.journal import Journal, Run

MOST_REFUSALS = 20


class Viewer(Protocol):
    """Whoever watches a run."""

    def __call__(self, journal: Journal, entry: transcript.Entry) -> None: ...


@dataclass(frozen=True)
class Log:
    journal: Journal
    secrets: Secrets
    viewer: Viewer

    @property
    def run(self) -> Run:
        return self.journal.run

    @property
    def folder(self) -> Path:
        return self.journal.folder

    def record(self, **changes: Any) -> None:
        words = {
            name: changes[name] for name in ("prompt", "reason", "sent_back") if changes.get(name)
        }
        self.journal.record(**changes | {k: self.secrets.hide(text) for k, text in words.items()})

    def say(self, text: str, kind: transcript.Kind = "harness") -> None:
        self.viewer(self.journal, transcript.append(self.folder, kind, self.secrets.hide(text)))

    def warn(self, text: str) -> None:
        """Say, once, something that the summary must repeat."""
        if (text := self.secrets.hide(text)) not in self.run.warnings:
            self.record(warnings=[*self.run.warnings, text])
            self.say(text)

    def note_confinement(self, text: str) -> None:
        if text not in self.run.confinement:
            self.record(confinement=[*self.run.confinement, text])

    def note_refusal(self, address: str) -> None:
        address = self.secrets.hide(address)[:300]
        if address not in self.run.refused and len(self.run.refused) < MOST_REFUSALS:
            self.record(refused=[*self.run.refused, address])
            self.say(refusal(address))
