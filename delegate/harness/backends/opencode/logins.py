"""Subscription logins, which opencode must hold itself, and may renew.

Renewing spends the old tokens. So the user gets the new ones, and every other run does too.
"""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from delegate.harness.isolation.planting import plant_file
from delegate.harness.isolation.secrecy import text_of
from delegate.runtime.errors import BusyError
from delegate.runtime.files import atomic, cache_folder
from delegate.runtime.locks import Lock

if TYPE_CHECKING:
    from delegate.harness.backends.opencode.server import Server

Logins = dict[str, dict[str, Any]]
"""By provider."""
_RENEWED = ("access", "refresh", "expires")
_MARGIN_SECONDS = 300
_TURN_SECONDS = 60


class Vault(Protocol):
    def read(self) -> Logins: ...

    def write(self, logins: Logins) -> None:
        """All that it is to hold."""


@dataclass(frozen=True)
class FileVault:
    """opencode 1's `auth.json`, at `path` within a folder that an agent may write."""

    root: Path
    path: str

    def read(self) -> Logins:
        file = self.root.resolve() / self.path
        with suppress(ValueError, TypeError):
            return dict(json.loads(text_of(file) if file.resolve() == file else ""))
        return {}

    def write(self, logins: Logins) -> None:
        plant_file(self.root, self.path, json.dumps(logins))


@dataclass(frozen=True)
class UsersFile:
    path: Path

    def read(self) -> Logins:
        with suppress(ValueError, TypeError):
            return dict(json.loads(text_of(self.path)))
        return {}

    def write(self, logins: Logins) -> None:
        with atomic(self.path.resolve()) as file:
            os.fchmod(file.fileno(), 0o600)
            file.write(json.dumps(logins, indent=2).encode())


@dataclass(frozen=True)
class UsersDatabase:
    """Where OpenCode 2 keeps them. Of several for one provider, the active or else the newest."""

    path: Path

    def read(self) -> Logins:
        return {name: json.loads(value) for name, (_, value) in self._rows().items()}

    def write(self, logins: Logins) -> None:
        changed = [
            (json.dumps(logins[name]), key)
            for name, (key, value) in self._rows().items()
            if logins.get(name) not in (None, json.loads(value))
        ]
        with closing(sqlite3.connect(self.path)) as database, database:
            database.executemany("UPDATE credential SET value = ? WHERE id = ?", changed)

    def _rows(self) -> dict[str, tuple[str, str]]:
        query = "SELECT integration_id, id, value FROM credential ORDER BY active, time_created"
        address = f"{self.path.absolute().as_uri()}?mode=ro"
        # Version 1's database, at the same path, lacks the table.
        with (
            suppress(sqlite3.OperationalError),
            closing(sqlite3.connect(address, uri=True)) as database,
        ):
            return {name: (key, value) for name, key, value in database.execute(query)}
        return {}


@dataclass(frozen=True)
class ServerVault:
    """A running OpenCode 2."""

    server: Server

    def read(self) -> Logins:
        return {each["integrationID"]: each["value"] for each in self._listed()}

    def write(self, logins: Logins) -> None:
        earlier = self._listed()
        for name, value in logins.items():
            body = {"integrationID": name, "value": value, "label": "lent", "activate": True}
            self.server.call("POST", "/api/credential", body)
        for each in earlier:
            self.server.call("DELETE", f"/api/credential/{each['id']}")

    def _listed(self) -> list[dict[str, Any]]:
        return list(self.server.call("GET", "/api/credential")["data"])


class Loan:
    """The logins that one server holds. `record` is what was lent, where no agent reaches."""

    def __init__(self, users: Vault, inside: Vault, record: Vault) -> None:
        self._users, self._inside, self._record = users, inside, record
        self._turn = ExitStack()
        self.changes = 0
        """How often the server was handed a login that another had renewed."""

    @property
    def is_open(self) -> bool:
        return bool(self._record.read())

    def lend(self, logins: Logins) -> None:
        self.settle()  # With a server that was killed along with us.
        now = self._users.read()
        logins = {name: now.get(name, login) for name, login in logins.items()}
        self._record.write(logins)
        self._inside.write(logins)

    def settle(self) -> None:
        """Pass renewed tokens on, in whichever direction. Nothing else comes back."""
        if not (lent := self._record.read()):
            return
        with Lock(cache_folder() / "logins.lock").held():
            stored, held = self._users.read(), self._inside.read()
            newest = {name: _newest(lent[name], held.get(name), stored.get(name)) for name in lent}
            if returned := {n: new for n, new in newest.items() if stored.get(n) == lent[n] != new}:
                self._users.write(stored | returned)
            if any(
                new not in (lent[n], held.get(n)) and n not in returned for n, new in newest.items()
            ):
                self._inside.write(newest)
                self.changes += 1
            if newest != lent:
                self._record.write(newest)
                self.end_turn()

    def await_turn(self) -> None:
        """Only one server at a time may call with a token that it is about to renew."""
        if self._is_due():
            self.end_turn()
            with suppress(BusyError):
                self._turn.enter_context(Lock(cache_folder() / "renewal.lock").held(_TURN_SECONDS))
            self.settle()

    def end_turn(self) -> None:
        self._turn.close()

    def close(self) -> None:
        self.end_turn()
        self.settle()
        if self.is_open:
            self._inside.write({})
            self._record.write({})

    def _is_due(self) -> bool:
        soon = 1000 * (time.time() + _MARGIN_SECONDS)
        return any(0 < login.get("expires", 0) < soon for login in self._record.read().values())


def _newest(lent: dict[str, Any], held: Any, stored: Mapping[str, Any] | None) -> dict[str, Any]:
    if stored and stored != lent:
        return dict(stored)
    with suppress(LookupError, TypeError):
        if all(type(held[key]) is type(lent[key]) for key in _RENEWED):
            return lent | {key: held[key] for key in _RENEWED}
    return lent
