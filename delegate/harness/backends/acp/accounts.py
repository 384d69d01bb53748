"""The user's key, address and model for each provider, as its own agent would find them."""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from delegate.harness.isolation.secrecy import text_of
from delegate.runtime.errors import SetupError


@dataclass(frozen=True)
class AgentAccount:
    provider: str
    address: str
    key: str | None
    key_variable: str
    address_variable: str
    model: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """The user's own, for that agent."""


def of_anthropic(user: Mapping[str, str]) -> AgentAccount:
    settings = _json(_folder(user, "CLAUDE_CONFIG_DIR", ".claude") / "settings.json")
    found = {**user, **settings.get("env", {})}
    variable = "ANTHROPIC_AUTH_TOKEN" if found.get("ANTHROPIC_AUTH_TOKEN") else "ANTHROPIC_API_KEY"
    address = found.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
    model = found.get("ANTHROPIC_MODEL") or settings.get("model")
    return AgentAccount(
        "anthropic", address, found.get(variable), variable, "ANTHROPIC_BASE_URL", model, settings
    )


def of_openai(user: Mapping[str, str]) -> AgentAccount:
    folder, settings = _folder(user, "CODEX_HOME", ".codex"), {}
    with suppress(tomllib.TOMLDecodeError):
        settings = tomllib.loads(text_of(folder / "config.toml"))
    own = settings.get("model_providers", {}).get(settings.get("model_provider"), {})
    address = own.get("base_url") or user.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
    keys = [
        user.get("CODEX_API_KEY"),
        user.get("OPENAI_API_KEY"),
        _json(folder / "auth.json").get("OPENAI_API_KEY"),
    ]
    if own.get("base_url"):  # Another provider gets its own key, or none, and never OpenAI's.
        keys = [user.get(own["env_key"]) if "env_key" in own else "none"]
    key = next(filter(None, keys), None)
    return AgentAccount(
        "openai", address, key, "OPENAI_API_KEY", "OPENAI_BASE_URL", settings.get("model"), settings
    )


def of_google(user: Mapping[str, str]) -> AgentAccount:
    settings = _json(_folder(user, "GEMINI_CLI_HOME", "") / ".gemini/settings.json")
    address = user.get("GOOGLE_GEMINI_BASE_URL") or "https://generativelanguage.googleapis.com"
    named = settings.get("model")
    model = user.get("GEMINI_MODEL") or (named.get("name") if isinstance(named, dict) else named)
    key = user.get("GEMINI_API_KEY")
    return AgentAccount(
        "google", address, key, "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", model, settings
    )


def _folder(user: Mapping[str, str], variable: str, usual: str) -> Path:
    return Path(user.get(variable) or Path(user.get("HOME") or Path.home()) / usual)


def _json(file: Path) -> dict[str, Any]:
    import json5

    try:
        return dict(json5.loads(text_of(file).strip() or "{}"))
    except (ValueError, TypeError) as error:
        raise SetupError(f"{file} is not a JSON object: {error}. Correct it.") from error
