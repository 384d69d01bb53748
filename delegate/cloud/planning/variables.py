"""The variables that a machine gets. None is empty, and no secret's value is among them."""

import re
from collections.abc import Collection, Iterable, Mapping

from delegate.cloud.settings import CloudSettings
from delegate.runtime.errors import InputError
from delegate.runtime.processes.secrecy import is_named_like_secret
from delegate.runtime.store.account import Account

ENDPOINT = "AWS_ENDPOINT_URL"
KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")

_PASSWORD_IN_URL = re.compile(r"://[^/\s]*:[^/\s@$]+@")
_SHORTEST_SECRET = 12
"""A shorter value may appear in a command by chance."""


def plain_variables(
    settings: CloudSettings, account: Account, here: Mapping[str, str]
) -> dict[str, str]:
    """AWS_REGION is always set, since the machine may be in another region than the bucket."""
    variables = {"AWS_REGION": account.region}
    if account.endpoint:
        variables[ENDPOINT] = account.endpoint
    for entry in settings.env:
        name, equals, value = entry.partition("=")
        if is_named_like_secret(name) or name in settings.secrets:
            raise InputError(
                f"--env {name} would write a secret into the job's file. Export it, and pass "
                f"--secrets {name}."
            )
        variables[name] = _filled("--env", name, value if equals else here.get(name))
    return variables


def secret_names(settings: CloudSettings, account: Account, here: Mapping[str, str]) -> list[str]:
    """On AWS a machine has SkyPilot's role or credentials file. Another store needs our keys."""
    for name in settings.secrets:
        _filled("--secrets", name, here.get(name))
    keys = [name for name in KEYS if account.endpoint and here.get(name)]
    return sorted({*settings.secrets, *keys})


def key_warnings(
    regions: Iterable[str], account: Account, secrets: Collection[str], here: Mapping[str, str]
) -> list[str]:
    """Whether a machine will reach the bucket can only be guessed from here."""
    key, secret, token = KEYS
    if token in secrets:
        return [f"The keys of {token} expire, and the job ends when they do. Use lasting ones."]
    is_on_aws = not account.endpoint and all(region.startswith("aws/") for region in regions)
    if key in secrets or (is_on_aws and here.get("AWS_PROFILE", "default") == "default"):
        return []
    return [
        "A machine gets at most the default profile of ~/.aws/credentials, or on AWS a role. If "
        f"those do not open the bucket, export its keys and pass --secrets {key},{secret}."
    ]


def require_no_secret(
    texts: Iterable[str], secrets: Iterable[str], here: Mapping[str, str]
) -> None:
    """Refuse a secret's value in `texts`, as when a shell has expanded `$TOKEN` in --setup."""
    text = "\n".join(texts)
    for name in sorted({*secrets, *(name for name in here if is_named_like_secret(name))}):
        if len(here[name]) >= _SHORTEST_SECRET and here[name] in text:
            raise InputError(
                f"The job would hold the value of {name}. Pass --secrets {name}, and write "
                f"'${name}' in single quotes where --setup needs it."
            )
    if _PASSWORD_IN_URL.search(text):
        raise InputError("The job would hold a URL with a password. Pass that with --secrets.")


def _filled(flag: str, name: str, value: str | None) -> str:
    if value is None or not value.strip():
        fault = "is not set" if value is None else "is empty"
        raise InputError(f"{flag}: {name} {fault}. Give it a value, or leave it out.")
    return value
