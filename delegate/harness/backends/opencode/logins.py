"""Subscription logins, which opencode must hold itself, and may renew."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from delegate.harness.backends.opencode.settings import JsonTable, folder_of
from delegate.harness.isolation.planting import plant_file
from delegate.harness.isolation.secrecy import text_of
from delegate.runtime.files import atomic

_INSIDE = "data/opencode/auth.json"
_LENT = "lent-logins.json"
_RENEWED = ("access", "refresh", "expires")


def lend(folder: Path, logins: JsonTable) -> None:
    """Into opencode's `folder`. A copy stays beside it, where the agent cannot reach."""
    plant_file(folder, _INSIDE, json.dumps(logins))
    plant_file(folder.parent, _LENT, json.dumps(logins))


def take_back(folder: Path, user: Mapping[str, str]) -> None:
    """Renewing spends the old tokens, so the user needs the new. Nothing else comes back."""
    stored, inside = folder_of("DATA", user) / "auth.json", folder.resolve() / _INSIDE
    with suppress(ValueError, LookupError, TypeError):
        theirs = json.loads(text_of(stored))
        ours = json.loads(text_of(inside) if inside.resolve() == inside else "")
        for name, lent in json.loads(text_of(folder.parent / _LENT)).items():
            renewed = lent | {key: ours[name][key] for key in _RENEWED}
            is_sound = all(type(renewed[key]) is type(lent[key]) for key in _RENEWED)
            if is_sound and theirs[name] == lent != renewed:
                theirs[name] = renewed
                with atomic(stored) as file:
                    os.fchmod(file.fileno(), 0o600)
                    file.write(json.dumps(theirs, indent=2).encode())
    lend(folder, {})
