"""The user's keys and passwords, found so that nothing which is written down holds one."""

import mmap
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from delegate.runtime.processes import size_of
from delegate.runtime.processes.secrecy import is_named_like_secret

# To redact a password such as `postgres`, or a key's path, would only mangle ordinary text.
_ORDINARY_TEXT = re.compile(r".{0,7}|[A-Za-z _-]{0,15}|\$?\{.*\}|[~.]?/[\w.-]+/[\w./-]*\.\w+")
_MORE_NAMES = re.compile(
    r"(PASSWORD|PASSWD|PASSPHRASE|TOKEN|_PASS|_PWD|_KEY(_ID)?|_AUTH|AUTH_?IDENT)$"
)
# The key of a cache or a sort is named like a secret too, but reads like a name.
_PLAIN_NAME = re.compile(r"[a-z]+([_.:-][a-z]+\d?)+")
_KNOWN_SHAPES = re.compile(
    r"\b(?:[sr]k[_-]|gh[pousr]_|github_pat_|glpat-|hf_|xox.-|AKIA)[\w-]{16,}"
)
_KEY_IN_URL = re.compile(
    r"(?<=://)[^/\s:@]*:([^/\s]+)@|(?:(?<=http://)|(?<=https://))([^/\s:@]+)@"
    r"|/t/([\w-]{16,})(?=/)|(?<=[?&])(?i:\w*token|\w*key|sig)=([^\s&\"']+)"
)
_SETTING = re.compile(
    r"""([\w.-]+)["']?[ \t]*[=:>][ \t]*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'<,]+))"""
)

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
        secrets.add([value] if _is_secret(name, value) else _passwords_in_urls(value))
    for file in [*root.glob(".env*"), *(Path.home() / name for name in _HOMES_OF_KEYS), *settings]:
        secrets.add(secrets_in(text_of(file)))
    return secrets


def secrets_in(text: str) -> Iterator[str]:
    """Of a settings file, in any of the usual formats."""
    yield from [*_passwords_in_urls(text), *_KNOWN_SHAPES.findall(text)]
    for name, *forms in _SETTING.findall(text):
        if _is_secret(name, value := "".join(forms)):
            yield value


def without_secrets(text: str) -> str:
    """A settings file, less its keys."""
    text = re.sub(
        r"<(password|passphrase|value)>.*?(?=</)", r"<\1>", text, flags=re.S
    )  # As Maven writes them.
    lines = without_passwords(text).splitlines(keepends=True)
    return "".join(line for line in lines if not any(secrets_in(line)))


def without_passwords(text: str) -> str:
    return _KEY_IN_URL.sub("", text)


def may_be_secret(name: str) -> bool:
    name = re.sub(r"\W", "_", name).upper()
    return is_named_like_secret(name) or bool(_MORE_NAMES.search(name))


def text_of(file: Path) -> str:
    """Empty if there is no such file to read."""
    with suppress(OSError):
        if file.is_file():
            return file.read_text("utf-8-sig", errors="replace")
    return ""


def _is_secret(name: str, value: str) -> bool:
    is_any_key = name.upper().endswith("_KEY") and not is_named_like_secret(name)
    return may_be_secret(name) and not (is_any_key and _PLAIN_NAME.fullmatch(value))


def _passwords_in_urls(text: str) -> list[str]:
    """With what stands alone before the `@`, unless that is short enough to be a user's name."""
    found = _KEY_IN_URL.findall(text)
    return [
        key
        for password, user, *rest in found
        if (key := password or "".join(rest) or (user if len(user) >= 16 else ""))
    ]
