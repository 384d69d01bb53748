"""Why work cannot land as it is, in words for the agent and the user alike."""

from delegate.runtime.errors import SetupError


class Rejection(Exception):
    template = "rejected.md"
    """What the agent is told."""

    def __init__(self, reason: str, evidence: str = "", exit_code: int | None = None) -> None:
        super().__init__(reason)
        self.reason, self.evidence = reason, evidence
        self.exit_code = exit_code
        """Of the command that failed, if one did."""

    def as_error(self, cure: str) -> SetupError:
        """For a failure that no agent caused, or can mend."""
        return SetupError("\n".join(filter(None, [self.reason, self.evidence, cure])))
