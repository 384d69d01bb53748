"""Which driver runs which agent."""

from delegate.harness.backends.protocol import Driver
from delegate.harness.config import OPENCODE


def driver_of(agent: str) -> Driver:
    if agent == OPENCODE:
        from delegate.harness.backends.opencode import driver as over_http

        return over_http
    from delegate.harness.backends.acp import driver as over_acp

    return over_acp
