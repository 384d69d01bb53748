"""Claims on named pieces of work, which expire when their holder dies.

A lease is a series of numbered keys, and the highest says until when the work is taken. Claiming,
renewing and releasing all create the next key, which only one writer can do. Nothing is
overwritten, so a folder serves as well as a bucket. A holder removes its older keys, except its
first: while that exists, the previous holder cannot renew.

A lease saves effort; it cannot stop a holder who stalls and wakes after its expiry. Publish the
result of the work with `Store.create`, so that there is only ever one.
"""

import json
import os
import secrets
import socket
import threading
import time
from contextlib import suppress
from typing import NamedTuple, Self

from delegate.runtime.errors import BusyError, DelegateError
from delegate.runtime.output import duration, note
from delegate.runtime.store.objects import Objects
from delegate.runtime.stored import Format

FORMAT = Format(1)
RENEWALS_PER_TERM = 3
LOOKS_PER_TERM = 30


class _Term(NamedTuple):
    number: int
    holder: str = ""
    until: float = 0
    token: str | None = None


class Lease:
    """Renewed in the background during a `with` block, and released at its end."""

    def __init__(self, keys: Objects, number: int, seconds: float) -> None:
        self._keys, self._number, self._seconds = keys, number, seconds
        self._first = number + 1
        self._signature = {
            "holder": f"{socket.gethostname()}:{os.getpid()}",
            "token": secrets.token_hex(8),
        }
        self._leaving = threading.Event()
        self._extending = threading.Lock()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
        self._lost = False

    def __enter__(self) -> Self:
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._renewer.join()
        # If the store is out of reach, the lease expires by itself.
        with suppress(DelegateError):
            self._extend(0)

    def renew(self) -> bool:
        """Start a new term, unless someone else has taken over the work."""
        return self._extend(self._seconds)

    def _keep_renewing(self) -> None:
        while not self._leaving.wait(self._seconds / RENEWALS_PER_TERM):
            with suppress(DelegateError):
                self.renew()

    def _extend(self, seconds: float) -> bool:
        with self._extending:
            while not self._lost:
                until = time.time() + seconds if seconds else 0
                number = self._number + 1
                entry = json.dumps({"format": FORMAT.version, **self._signature, "until": until})
                created = self._keys.create(_key(number), entry)
                # A renewal that seemed to fail may have been stored all the same.
                self._lost = not created and not self._signed(number)
                self._number = number
                if not self._lost and number - 1 > self._first:
                    self._keys.delete(_key(number - 1))
                if created:
                    return True
        return False

    def _signed(self, number: int) -> bool:
        return _read(self._keys, number).token == self._signature["token"]


def claim(store: Objects, name: str, seconds: float) -> Lease | None:
    """Take `name` for a term of `seconds`. None if someone holds it, or wins the race for it."""
    keys = store / name
    return _take_over(keys, _read(keys, _highest(keys)), seconds)


def inherit(store: Objects, name: str, seconds: float, wait: bool) -> Lease:
    """Like `claim`, but wait out the term of a holder who has died.

    A holder who renews is alive. That raises `BusyError`, unless `wait` is set.
    """
    keys = store / name
    seen = term = _read(keys, _highest(keys))
    if (left := term.until - time.time()) > 0:
        until = "for it" if wait else f"up to {duration(left)}, in case it has died"
        note(f"{store} is locked by {term.holder}. Waiting {until}.")
    while (lease := _take_over(keys, term, seconds)) is None:
        if not wait and term.number != seen.number and term.until > time.time():
            raise BusyError(
                f"{store} is being written by another process ({term.holder}). Wait for it, or "
                "stop it."
            )
        time.sleep(seconds / LOOKS_PER_TERM)
        term = _read(keys, _highest(keys))
    return lease


def _take_over(keys: Objects, term: _Term, seconds: float) -> Lease | None:
    if term.until > time.time():
        return None
    lease = Lease(keys, term.number, seconds)
    # The next key is also free once a holder has renewed past it, so check that ours is highest.
    return lease if lease.renew() and _highest(keys) == term.number + 1 else None


def _key(number: int) -> str:
    return f"{number:09}.json"


def _highest(keys: Objects) -> int:
    names = (key.removesuffix(".json") for key in keys.keys())  # noqa: SIM118
    return max((int(name) for name in names if name.isdecimal()), default=0)


def _read(keys: Objects, number: int) -> _Term:
    if number == 0:
        return _Term(number)
    try:
        entry = FORMAT.read(keys.read(_key(number)) or b"", keys.name_of(_key(number)))
        return _Term(number, str(entry["holder"]), float(entry["until"]), entry.get("token"))
    except (ValueError, KeyError, TypeError, OverflowError):
        # A damaged lease must not keep the work from being done.
        return _Term(number)
