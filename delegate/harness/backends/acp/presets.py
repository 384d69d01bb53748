"""How each known agent is started: its command, its settings and where its standing orders go."""

import json
import os
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from delegate.harness.backends.acp import accounts
from delegate.harness.backends.acp.accounts import AgentAccount
from delegate.harness.config import ANY_ACP

_A_WEEK_IN_MS = str(7 * 24 * 3600 * 1000)


@dataclass(frozen=True)
class Seat:
    """What an agent's settings are made from."""

    home: Path
    account: AgentAccount
    address: str
    """The route to its provider."""
    model: str | None
    orders: str
    is_reviewer: bool
    is_confined: bool


@dataclass(frozen=True)
class Furnishing:
    files: Mapping[str, str] = field(default_factory=dict)
    """By their paths in its home. They are written anew at each start."""
    variables: Mapping[str, str] = field(default_factory=dict)
    session: Mapping[str, Any] = field(default_factory=dict)
    """Extras for opening a session."""


@dataclass(frozen=True)
class Preset:
    command: list[str]
    package: str = ""
    """On npm. Empty for a command of the user's."""
    finders: tuple[Callable[[Mapping[str, str]], AgentAccount], ...] = (
        accounts.of_anthropic,
        accounts.of_openai,
        accounts.of_google,
    )
    furnish: Callable[[Seat], Furnishing] | None = None


def _claude(seat: Seat) -> Furnishing:
    denied = seat.account.settings.get("permissions", {}).get("deny", [])
    denied = [*denied, "AskUserQuestion", "EnterPlanMode", "ScheduleWakeup"]
    settings = {"permissions": {"defaultMode": "default", "deny": denied}}
    variables = {
        "CLAUDE_CONFIG_DIR": str(seat.home),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        # A turn must not end while its command goes on in the background.
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        "BASH_DEFAULT_TIMEOUT_MS": _A_WEEK_IN_MS,
        "BASH_MAX_TIMEOUT_MS": _A_WEEK_IN_MS,
        **({"ANTHROPIC_MODEL": seat.model} if seat.model else {}),
    }
    session = {"claudeCode": {"options": {"settingSources": ["user"]}}} if seat.is_reviewer else {}
    return Furnishing(
        {"CLAUDE.md": seat.orders, "settings.json": json.dumps(settings)}, variables, session
    )


def _codex(seat: Seat) -> Furnishing:
    provider = {"name": "delegate", "base_url": seat.address, "env_key": "OPENAI_API_KEY"}
    settings = {
        **{k: v for k, v in seat.account.settings.items() if k.startswith("model_reasoning")},
        **({"model": seat.model} if seat.model else {}),
        **({"project_doc_max_bytes": 0} if seat.is_reviewer else {}),
        "model_provider": "delegate",
        "check_for_update_on_startup": False,
        "allow_login_shell": False,  # A login would put the system's PATH in place of the run's.
        "analytics": {"enabled": False},
        "features": {"plugins": False, "apps": False},
        "model_providers": {"delegate": provider | {"wire_api": "responses"}},
    }
    # Its own sandbox cannot start inside ours, and hides GPUs.
    mode = "read-only" if seat.is_reviewer and not seat.is_confined else "agent-full-access"
    files = {"AGENTS.md": seat.orders, "config.toml": tomlkit.dumps(settings)}
    return Furnishing(files, {"CODEX_HOME": str(seat.home), "INITIAL_AGENT_MODE": mode})


def _gemini(seat: Seat) -> Furnishing:
    denied = seat.account.settings.get("tools", {}).get("exclude", [])
    settings = {
        "security": {
            "auth": {"selectedType": "gemini-api-key"},
            "folderTrust": {"enabled": seat.is_reviewer},
        },
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "tools": {
            "exclude": [*denied, "ask_user", "enter_plan_mode"],
            "shell": {
                "inactivityTimeout": int(_A_WEEK_IN_MS) // 1000,
                "enableInteractiveShell": False,
            },
        },
        # Without one, it spends a call on choosing a model for each prompt.
        "model": {"name": seat.model or "pro"},
    }
    files = {".gemini/GEMINI.md": seat.orders, ".gemini/settings.json": json.dumps(settings)}
    return Furnishing(files, {"GEMINI_CLI_HOME": str(seat.home)})


PRESETS = {
    "claude": Preset(
        ["claude-agent-acp"],
        "@agentclientprotocol/claude-agent-acp",
        (accounts.of_anthropic,),
        _claude,
    ),
    "codex": Preset(["codex-acp"], "@agentclientprotocol/codex-acp", (accounts.of_openai,), _codex),
    "gemini": Preset(["gemini", "--acp"], "@google/gemini-cli", (accounts.of_google,), _gemini),
}


def preset_of(agent: str) -> Preset:
    return PRESETS.get(agent) or Preset(
        [*map(os.path.expanduser, shlex.split(agent.removeprefix(ANY_ACP)))]
    )
