"""A finding as plain values, for `--json`, journals and ledgers."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["supported", "refuted", "inconclusive", "invalid"]


@dataclass(frozen=True)
class StatedFinding:
    """The fields mean what those of `Finding` do."""

    prediction: str
    verdict: Verdict | None
    estimate: float | None
    interval: list[float] | None
    claim: str
    scale: str
    hindsight: bool
    attempt: int
    level: float | None
    counts_as: Verdict | None
    outcome: str
    reason: str | None
