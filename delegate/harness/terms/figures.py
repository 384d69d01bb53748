"""A measured claim as plain values, for `--json` and journals."""

from dataclasses import dataclass
from typing import Literal

GainVerdict = Literal["clears", "falls short", "too noisy to tell"]


@dataclass(frozen=True)
class Figures:
    key: str
    better: Literal["higher", "lower"]
    base: float
    branch: float
    gain: float
    low: float
    high: float
    by: float
    unit: str
    confidence: float
    pairs: int
    verdict: GainVerdict
