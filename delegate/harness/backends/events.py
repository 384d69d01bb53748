"""What any agent's work looks like from outside."""

from dataclasses import dataclass
from typing import Literal

from delegate.harness.isolation.metering import Exchange, Tokens

MAIN = ""
"""The thread of the agent itself. Each subagent has another."""
_PASSING_STATUSES = (408, 409, 425, 429)


@dataclass(frozen=True)
class ProviderFault:
    kind: Literal["outage", "refused", "mishap"]
    """An outage ends by itself, a refusal needs a person, and a mishap may not recur."""
    message: str
    retry_at: float | None = None

    @classmethod
    def of_status(cls, status: int, message: str, retry_at: float | None = None) -> "ProviderFault":
        passes = status >= 500 or status in _PASSING_STATUSES
        return cls("outage" if passes else "refused", f"{message} (HTTP {status})", retry_at)


@dataclass(frozen=True)
class Alive:
    """A sign of life that says nothing more."""


@dataclass(frozen=True)
class Called:
    """The model is called. On the main thread, this proves that the prompt has arrived."""

    thread: str
    model: str


@dataclass(frozen=True)
class Said:
    thread: str
    text: str


@dataclass(frozen=True)
class ToolBegan:
    key: str
    thread: str
    gist: str
    arguments: str
    is_subagent: bool = False


@dataclass(frozen=True)
class ToolEnded:
    key: str
    output: str


@dataclass(frozen=True)
class Noted:
    """A line for the transcript."""

    text: str


@dataclass(frozen=True)
class Charged:
    model: str
    tokens: Tokens
    dollars: float = 0
    """As the agent prices the call. Zero if it knows no price."""
    is_estimate: bool = False
    is_local: bool = False

    @classmethod
    def of(cls, call: Exchange) -> "Charged":
        return cls(f"{call.provider}/{call.model}", call.tokens, 0, call.is_estimate, call.is_local)


@dataclass(frozen=True)
class Owed:
    """A call that has been answered, and that the agent charges for only once its tools end."""

    charge: Charged


@dataclass(frozen=True)
class Failing:
    """A call has failed, and the agent may try again by itself."""

    fault: ProviderFault


@dataclass(frozen=True)
class Ended:
    fault: ProviderFault | None = None
    is_cut_short: bool = False
    """Whether the last reply ran out of output, or someone interrupted it."""


Event = Alive | Called | Said | ToolBegan | ToolEnded | Noted | Charged | Owed | Failing | Ended
