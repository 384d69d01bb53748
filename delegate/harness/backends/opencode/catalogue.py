"""What opencode knows of each provider: the variables of their keys, and their addresses."""

import json
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

from delegate.harness.backends.opencode import binary, launch
from delegate.harness.backends.opencode.settings import folder_of
from delegate.harness.isolation.secrecy import text_of
from delegate.runtime.files import cache_folder, write_atomically
from delegate.runtime.processes import Place

# The catalogue leaves most of these to each provider's library.
ADDRESSES = {
    "anthropic": "https://api.anthropic.com/v1",
    "openai": "https://api.openai.com/v1",
    "google": "https://generativelanguage.googleapis.com/v1beta",
    "xai": "https://api.x.ai/v1",
    "groq": "https://api.groq.com/openai/v1",
    "mistral": "https://api.mistral.ai/v1",
    "cerebras": "https://api.cerebras.ai/v1",
    "togetherai": "https://api.together.xyz/v1",
    "deepinfra": "https://api.deepinfra.com/v1",
    "cohere": "https://api.cohere.com/v2",
    "perplexity": "https://api.perplexity.ai",
    "openrouter": "https://openrouter.ai/api/v1",
    "deepseek": "https://api.deepseek.com",
    "opencode": "https://opencode.ai/zen/v1",
}


class ProviderListing(NamedTuple):
    variables: list[str]
    addresses: dict[str, str]
    """By model. Empty text where the provider's library knows it."""


def listings(user: Mapping[str, str]) -> dict[str, ProviderListing]:
    """From the copy that the user's opencode keeps or, without one, from the program itself."""
    with suppress(ValueError, LookupError, AttributeError, TypeError):
        return {
            name: ProviderListing(
                provider.get("env", []),
                {
                    model: about.get("provider", {}).get("api") or provider.get("api", "")
                    for model, about in provider["models"].items()
                },
            )
            for name, provider in json.loads(text_of(users_copy(user))).items()
        }
    if binary.is_second():  # It lists only the providers that it is logged in to.
        keys = {name: [f"{name.upper()}_API_KEY"] for name in ADDRESSES}
        keys["google"] += ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"]
        return {name: ProviderListing(variables, {}) for name, variables in keys.items()}
    remembered = cache_folder() / f"opencode-providers-{binary.find()[1]}.json"
    if not remembered.exists():
        write_atomically(remembered, json.dumps(_built_in()))
    return {
        name: ProviderListing(*each) for name, each in json.loads(remembered.read_bytes()).items()
    }


def users_copy(user: Mapping[str, str]) -> Path:
    return Path(user.get("OPENCODE_MODELS_PATH") or folder_of("CACHE", user) / "models.json")


def _built_in() -> dict[str, ProviderListing]:
    """Asks a server that has no settings, no keys and no agent."""
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        offline = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
        place = Place(home, {"HOME": scratch, "PATH": "/usr/bin:/bin", **offline}, token_hex(8))
        with launch.serve(place, home, token_hex(16), lambda port: port) as server:
            providers = server.call("GET", "/provider")["all"]
    return {
        each["id"]: ProviderListing(
            each["env"], {name: m["api"].get("url") or "" for name, m in each["models"].items()}
        )
        for each in providers
    }
