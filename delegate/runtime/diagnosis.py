"""What a check of `delegate doctor` returns when nothing has failed, but `ok` would be untrue."""

from typing import Literal, NamedTuple


class Caveat(NamedTuple):
    status: Literal["none", "warn"]
    """`none`: something optional is absent. `warn`: a run starts, but promises less."""
    detail: str
