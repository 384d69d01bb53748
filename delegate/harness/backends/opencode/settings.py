"""The user's opencode settings and logins, read by the harness and never from a worktree."""

import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from delegate.harness.backends.opencode.logins import UsersDatabase, UsersFile, Vault
from delegate.harness.config import Price
from delegate.harness.isolation.secrecy import may_be_secret, secrets_in, text_of
from delegate.runtime.errors import SetupError
from delegate.runtime.files import write_atomically

JsonTable = dict[str, Any]

_NAMES = ("opencode.json", "opencode.jsonc")
_REFERENCE = re.compile(r"\{(env|file):([^}]+)\}")
_ADDING_UP = ("plugin", "plugins", "instructions", "permissions")
_KINDS_OF_VALUE: dict[str, type] = {
    **dict.fromkeys(("provider", "providers", "mcp", "agent", "agents"), dict),
    **dict.fromkeys((*_ADDING_UP, "enabled_providers", "disabled_providers"), list),
}
_DENIALS = ("permission", "permissions", "tools", "agent", "agents")
_USUAL_FOLDERS = {
    "CONFIG": ".config",
    "DATA": ".local/share",
    "STATE": ".local/state",
    "CACHE": ".cache",
}


@dataclass(frozen=True)
class UserSettings:
    config: JsonTable
    """All of the user's files as one, with what they refer to filled in."""
    logins: JsonTable
    folders: list[Path]
    """Those that may hold agents, commands and plugins. A later one outranks an earlier."""
    user: Mapping[str, str]

    def secrets(self) -> Iterator[str]:
        for name, text in _strings([self.config, self.logins]):
            if _is_secret(name):
                yield text.removeprefix("Bearer ")
            elif name in ("url", "command") or "://" in text:
                yield from secrets_in(text)
        servers = inner_table(self.config, "mcp")
        for server in [*servers.values(), *inner_table(servers, "servers").values()]:
            words = server.get("command", []) if isinstance(server, dict) else []
            pairs = itertools.pairwise(map(str, words))
            yield from (value for flag, value in pairs if flag.startswith("-") and _is_secret(flag))

    def place_of(self, provider: str) -> tuple[str, str]:
        """The keys of its table and of its options, which OpenCode 2 names in its own way."""
        is_native = provider in inner_table(self.config, "providers")
        return ("providers", "settings") if is_native else ("provider", "options")

    def provider(self, name: str) -> JsonTable:
        return inner_table(self.config, self.place_of(name)[0], name)

    @property
    def provider_names(self) -> list[str]:
        return [*inner_table(self.config, "provider"), *inner_table(self.config, "providers")]

    def price_of(self, model: str) -> Price | None:
        name, _, wanted = model.partition("/")
        return price_in(inner_table(self.provider(name), "models", wanted, "cost"))

    def without_secrets(self) -> JsonTable:
        """A reference to a variable stays, for `pass_env` to fill."""

        def cleaned(name: str, text: str) -> str:
            return "" if _is_secret(name) and not _REFERENCE.search(text) else text

        # A permission's name is a pattern, such as `cat *.key`, and its value no secret.
        return {
            key: value if key in _DENIALS else _mapped(value, cleaned)
            for key, value in self.config.items()
        }


def inner_table(outer: JsonTable, *keys: str) -> JsonTable:
    for key in keys:
        inner = outer.get(key)
        outer = inner if isinstance(inner, dict) else {}
    return outer


def price_in(cost: JsonTable) -> Price | None:
    """opencode writes zero for a price that it does not know."""
    with suppress(ValueError, KeyError):
        price = Price(input=cost["input"], output=cost["output"], cached=cost.get("cache_read"))
        return price if price.input or price.output else None
    return None


def users_vault(user: Mapping[str, str], is_second: bool) -> Vault:
    folder = folder_of("DATA", user)
    if is_second:
        return UsersDatabase(folder / (user.get("OPENCODE_DB") or "opencode.db"))
    return UsersFile(folder / "auth.json")


def folder_of(kind: str, user: Mapping[str, str]) -> Path:
    """Where opencode keeps its CONFIG, DATA, STATE or CACHE."""
    home = Path(user.get("HOME") or Path.home())
    return Path(user.get(f"XDG_{kind}_HOME") or home / _USUAL_FOLDERS[kind]) / "opencode"


def read_settings(
    root: Path | None, user: Mapping[str, str], memory: Path | None = None, is_second: bool = False
) -> UserSettings:
    """`root` is the user's checkout. Its denials are kept in `memory`, and outlast its files."""
    own = folder_of("CONFIG", user)
    files = [own / name for name in ("config.json", *_NAMES)]
    files += filter(Path.is_file, [Path(user.get("OPENCODE_CONFIG", ""))])
    folders = [own, *([root / ".opencode"] if root else [])]
    folders += (Path(user[name]) for name in ["OPENCODE_CONFIG_DIR"] if user.get(name))

    def layer(file: Path) -> JsonTable:
        return _parsed(text_of(file), file, file.parent, user)

    inner = [
        folder / name for folder in [*([root] if root else []), *folders[1:]] for name in _NAMES
    ]
    project = functools.reduce(merged, map(layer, inner), JsonTable())
    if memory and any(map(Path.exists, inner)):
        write_atomically(memory, json.dumps({k: project[k] for k in _DENIALS if k in project}))
    elif memory:
        project = json.loads(text_of(memory) or "{}")
    content = user.get("OPENCODE_CONFIG_CONTENT", "")
    layers = [
        *map(layer, files),
        project,
        _parsed(content, "OPENCODE_CONFIG_CONTENT", root or own, user),
    ]
    stored = folder_of("DATA", user) / "auth.json"
    logins = _table(user.get("OPENCODE_AUTH_CONTENT") or text_of(stored), stored)
    if is_second:
        logins |= users_vault(user, is_second).read()
    return UserSettings(functools.reduce(merged, layers), logins, folders, user)


def merged(under: JsonTable, over: JsonTable) -> JsonTable:
    """As opencode lays one file over another."""
    result = under | over
    for key in under.keys() & over.keys():
        if isinstance(under[key], dict) and isinstance(over[key], dict):
            result[key] = merged(under[key], over[key])
        elif key in _ADDING_UP and isinstance(under[key], list) and isinstance(over[key], list):
            result[key] = under[key] + over[key]
    return result


def _parsed(text: str, source: object, folder: Path, user: Mapping[str, str]) -> JsonTable:
    def read(found: re.Match[str]) -> str:
        if found[1] == "env":
            return user.get(found[2], "")
        if not (file := folder / Path(found[2]).expanduser()).is_file():
            raise SetupError(f"{source} refers to {file}, which is no file. Correct that.")
        return text_of(file).strip()

    def all_filled(_: str, text: str) -> str:
        return _REFERENCE.sub(read, text)

    def files_filled(_: str, text: str) -> str:
        return _REFERENCE.sub(lambda found: found[0] if found[1] == "env" else read(found), text)

    table = _table(text, source)
    for key, kind in _KINDS_OF_VALUE.items():
        if not isinstance(table.get(key, kind()), kind):
            wanted = "a list" if kind is list else "an object"
            raise SetupError(f"opencode's {source}: `{key}` must be {wanted}. Correct it.")
    for key, value in table.items():
        # A variable goes to the model's route, which is ours. Elsewhere it would enter the sandbox.
        table[key] = _mapped(
            value, all_filled if key in ("provider", "providers", "model") else files_filled
        )
    for key in {"plugin", "plugins"} & table.keys():
        table[key] = [str(folder / p) if str(p).startswith(".") else p for p in table[key]]
    return table


def _table(text: str, source: object) -> JsonTable:
    if not text.strip():
        return {}
    import json5

    try:
        table = json5.loads(text)
    except (ValueError, RecursionError) as error:
        raise SetupError(f"opencode's {source} is not valid JSON: {error}. Correct it.") from error
    if not isinstance(table, dict):
        raise SetupError(f"opencode's {source} must hold an object. Correct it.")
    return table


def _is_secret(name: str) -> bool:
    usual = ("key", "access", "refresh", "authorization", "clientsecret")
    return may_be_secret(name) or name.lower() in usual


def _mapped(value: Any, change: Callable[[str, str], str], name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _mapped(inner, change, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [_mapped(inner, change, name) for inner in value]
    return change(name, value) if isinstance(value, str) else value


def _strings(value: Any) -> list[tuple[str, str]]:
    """Each text in `value`, with the key that it stands under."""
    found = []

    def noted(name: str, text: str) -> str:
        found.append((name, text))
        return text

    _mapped(value, noted)
    return found
