"""Why work cannot land as it is, in words for the agent and the user alike."""

from typing import Literal, NamedTuple

from delegate.runtime.errors import SetupError


class GateStage(NamedTuple):
    """One of the commands that a commit must get past."""

    kind: Literal["setup command", "commit hook", "message hook", "check"]
    line: str = ""


class Rejection(Exception):
    template = "rejected.md"
    """What the agent is told."""

    def __init__(
        self,
        reason: str,
        evidence: str = "",
        exit_code: int | None = None,
        stage: GateStage | None = None,
    ) -> None:
        super().__init__(reason)
        self.reason, self.evidence = reason, evidence
        self.exit_code, self.stage = exit_code, stage
        """Of the command that failed, if one did."""

    def as_error(self, cure: str) -> SetupError:
        """For a failure that no agent caused, or can fix."""
        return SetupError("\n".join(filter(None, [self.reason, self.evidence, cure])))


class Overrun(Rejection):
    """A study was stopped at its limit on time."""
