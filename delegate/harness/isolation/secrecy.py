"""The user's keys and passwords, found so that nothing which is written down holds one."""

import mmap
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from delegate.runtime.processes import size_of
from delegate.runtime.secrecy import is_named_like_secret

# To redact a password such as `postgres`, or a key's path, would only mangle ordinary text.
_ORDINARY_TEXT = re.compile(r".{0,7}|[A-Za-z _-]{0,15}|\$?\{.*\}|[~.]?/[\w.-]+/[\w./-]*\.\w+")
_MORE_NAMES = re.compile(
    r"(PASSWORD|PASSWD|PASSPHRASE|TOKEN|_PASS|_PWD|_KEY|_KEY_ID|_AUTH|_IDENT)$"
)
_USER_IN_URL = re.compile(r"(?<=://)(?:[^/\s:@]*:(?P<password>[^/\s]+)|(?P<token>[^/\s:@]{16,}))@")
_SETTING = re.compile(r"""(?P<name>[\w.-]+)["']?[ \t]*[=:>][ \t]*["']?(?P<value>[^\s"'<,]+)""")

_HOMES_OF_KEYS = (".aws/credentials", ".git-credentials", ".pypirc", ".cargo/credentials.toml")


@dataclass(frozen=True)
class Secrets:
    values: set[str]

    def hide(self, text: str) -> str:
        for value in sorted(self.values, key=len, reverse=True):
            text = text.replace(value, "[hidden]")
        return text

    def redact(self, log: Path, start: int) -> None:
        """Overwrite the secrets in what a command printed to `log`, from byte `start` on."""
        if not self.values or size_of(log) <= start:
            return
        with log.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            for value in map(os.fsencode, self.values):
                at = start
                while (at := content.find(value, at)) >= 0:
                    content[at : at + len(value)] = b"#" * len(value)

    def add(self, values: Iterable[str]) -> None:
        self.values.update(value for value in values if not _ORDINARY_TEXT.fullmatch(value))


def find_secrets(root: Path, user: Mapping[str, str], settings: Iterable[Path] = ()) -> Secrets:
    """Those in the user's variables, their `.env` files, usual key files and `settings`."""
    secrets = Secrets(set())
    for name, value in user.items():
        secrets.add([value] if may_be_secret(name) else _passwords_in_urls(value))
    for file in [*root.glob(".env*"), *(Path.home() / name for name in _HOMES_OF_KEYS), *settings]:
        secrets.add(secrets_in(text_of(file)))
    return secrets


def secrets_in(text: str) -> Iterator[str]:
    """Of a settings file, in any of the usual formats."""
    yield from _passwords_in_urls(text)
    yield from (found["value"] for found in _SETTING.finditer(text) if may_be_secret(found["name"]))


def without_secrets(text: str) -> str:
    """A settings file, less its keys."""
    text = re.sub(r"<(password|passphrase|value)>[^<]*", r"<\1>", text)  # As Maven writes them.
    lines = without_passwords(text).splitlines(keepends=True)
    return "".join(line for line in lines if not any(secrets_in(line)))


def without_passwords(text: str) -> str:
    return _USER_IN_URL.sub("", text)


def may_be_secret(name: str) -> bool:
    name = re.sub(r"\W", "_", name).upper()
    return is_named_like_secret(name) or bool(_MORE_NAMES.search(name))


def text_of(file: Path) -> str:
    """Empty if there is no such file to read."""
    with suppress(OSError):
        if file.is_file():
            return file.read_text(errors="replace")
    return ""


def _passwords_in_urls(text: str) -> list[str]:
    return [found["password"] or found["token"] for found in _USER_IN_URL.finditer(text)]
