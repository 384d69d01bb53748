"""Keys and passwords: kept out of the agent's shell, and blotted out of what is written down."""

import mmap
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from delegate.runtime.processes import size_of
from delegate.runtime.secrecy import is_named_like_secret

# To blot out a password such as `postgres` would only mangle ordinary text.
_ORDINARY_TEXT = re.compile(r".{0,7}|[A-Za-z _-]{0,15}|\{.*\}")

_HOLDS_SECRETS = ("OPENCODE_CONFIG_CONTENT", "OPENCODE_AUTH_CONTENT")
_SECRET_FIELD = re.compile(
    r'"(?:apiKey|key|token|access|refresh|authorization|x-api-key)"\s*:\s*"(?:Bearer )?([^"]+)"',
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Secrets:
    variables: set[str]
    values: set[str]

    def hide(self, text: str) -> str:
        for value in sorted(self.values, key=len, reverse=True):
            text = text.replace(value, "[hidden]")
        return text

    def blot(self, log: Path, start: int) -> None:
        """Overwrite the secrets in what a command printed to `log`, from byte `start` on."""
        if not self.values or size_of(log) <= start:
            return
        with log.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            for value in map(os.fsencode, self.values):
                at = start
                while (at := content.find(value, at)) >= 0:
                    content[at : at + len(value)] = b"#" * len(value)


def find_secrets(root: Path, environment: Mapping[str, str]) -> Secrets:
    """Those in variables that are named like one, and those that opencode is configured with."""
    variables = {name for name in environment if is_named_like_secret(name)}
    values: set[str] = set()
    for folder, text in _opencode_settings(root, environment):
        for value in _SECRET_FIELD.findall(text):
            variables.update(re.findall(r"\{env:(\w+)\}", value))
            files = re.findall(r"\{file:(.+?)\}", value)
            values.update(_read(folder / Path(name).expanduser()).strip() for name in files)
            values.add(value)
    values.update(environment.get(name, "") for name in variables)
    return Secrets(
        variables | set(_HOLDS_SECRETS), {v for v in values if not _ORDINARY_TEXT.fullmatch(v)}
    )


def opencode_folder(kind: str, environment: Mapping[str, str]) -> Path:
    """Where opencode keeps its CONFIG, DATA, STATE or CACHE."""
    usual = {
        "CONFIG": ".config",
        "DATA": ".local/share",
        "STATE": ".local/state",
        "CACHE": ".cache",
    }
    home = Path(environment.get("HOME") or Path.home())
    return Path(environment.get(f"XDG_{kind}_HOME") or home / usual[kind]) / "opencode"


def _opencode_settings(root: Path, environment: Mapping[str, str]) -> Iterator[tuple[Path, str]]:
    folders = [opencode_folder("CONFIG", environment), root, root / ".opencode"]
    files = [folder / name for folder in folders for name in ("opencode.json", "opencode.jsonc")]
    files += [folders[0] / "config.json", opencode_folder("DATA", environment) / "auth.json"]
    files += [Path(environment.get("OPENCODE_CONFIG", ""))]
    yield from ((file.parent, _read(file)) for file in files)
    yield from ((root, environment.get(name, "")) for name in _HOLDS_SECRETS)


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""
