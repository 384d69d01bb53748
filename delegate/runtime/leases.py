"""Claims on named pieces of work, which expire when their holder dies.

A lease is a series of numbered keys, and the highest says until when the work is taken. Claiming,
renewing and releasing all create the next key, which only one writer can do. Nothing is
overwritten, so a folder serves as well as a bucket.

A lease saves effort; it cannot stop a holder who stalls and wakes after its expiry. Publish the
result of the work with `Store.create`, so that there is only ever one.
"""

import json
import os
import socket
import threading
import time
from contextlib import suppress
from typing import Self

from delegate.runtime.errors import FormatError, StoreError
from delegate.runtime.store import Store

FORMAT = 1
RENEWALS_PER_TERM = 3


class Lease:
    """Renewed in the background during a `with` block, and released at its end."""

    def __init__(self, keys: Store, number: int, seconds: float) -> None:
        self._keys, self._number, self._seconds = keys, number, seconds
        self._leaving = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
        self._lost = False

    def __enter__(self) -> Self:
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._renewer.join()
        # If the store is out of reach, the lease expires by itself.
        with suppress(StoreError):
            self._extend(until=0)

    def renew(self) -> bool:
        """Start a new term, unless someone else has taken over the work."""
        return self._extend(until=time.time() + self._seconds)

    def _keep_renewing(self) -> None:
        while not self._leaving.wait(self._seconds / RENEWALS_PER_TERM):
            with suppress(StoreError):
                self.renew()

    def _extend(self, until: float) -> bool:
        holder = f"{socket.gethostname()}:{os.getpid()}"
        entry = json.dumps({"format": FORMAT, "holder": holder, "until": until})
        self._lost = self._lost or not self._keys.create(f"{self._number + 1:09}.json", entry)
        self._number += 1
        return not self._lost


def claim(store: Store, name: str, seconds: float) -> Lease | None:
    """Take `name` for a term of `seconds`. None if someone holds it, or wins the race for it."""
    keys = store / name
    taken = [key for key in keys.keys() if key.removesuffix(".json").isdecimal()]  # noqa: SIM118
    if taken and _expiry(keys, taken[-1]) > time.time():
        return None
    lease = Lease(keys, int(taken[-1].removesuffix(".json")) if taken else 0, seconds)
    return lease if lease.renew() else None


def _expiry(keys: Store, key: str) -> float:
    try:
        entry = json.loads(keys.read(key) or b"")
        if entry["format"] > FORMAT:
            raise FormatError(
                f"{keys.name_of(key)} is a lease of format {entry['format']}, and this release "
                f"reads up to {FORMAT}. Upgrade delegate."
            )
        return float(entry["until"])
    except (ValueError, KeyError, TypeError):
        # A damaged lease must not keep the work from being done.
        return 0
