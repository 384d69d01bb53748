"""The environment variables that tune work on a bucket."""

import math
import os
from contextlib import suppress
from typing import NamedTuple

from delegate.runtime.errors import SetupError


class Variable(NamedTuple):
    name: str
    default: float
    least: float = 0

    def value(self) -> float:
        text = os.environ.get(self.name) or self.default
        with suppress(ValueError):
            if self.least <= float(text) < math.inf:
                return float(text)
        raise SetupError(
            f"{self.name} is {text!r:.40}. Set it to a number from {self.least:g} up, or unset it "
            f"for {self.default:g}."
        )


CACHE_GB = Variable("DELEGATE_CACHE_GB", 10)
"""The most that copies of a bucket's objects take on this machine's disk."""

PATIENCE_SECONDS = Variable("DELEGATE_S3_PATIENCE", 120)
"""For how long an outage is retried."""

LEASE_SECONDS = Variable("DELEGATE_LEASE_SECONDS", 30, least=0.1)
"""For how long a lock outlives a holder that was killed."""
