"""Which providers a run may call, at which address, and with which key."""

import re
import statistics
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from delegate.harness.backends.opencode import catalogue
from delegate.harness.backends.opencode.catalogue import ProviderListing
from delegate.harness.backends.opencode.settings import JsonTable, UserSettings, inner_table
from delegate.harness.config import FILE
from delegate.runtime.errors import SetupError

# They sign each request, or trade their key for another, so a key cannot be added on the way.
_SIGNING = ("amazon-bedrock", "google-vertex", "google-vertex-anthropic", "sap-ai-core", "gitlab")
_SUBSCRIPTION_HOSTS = {
    "openai": ["chatgpt.com", "auth.openai.com"],
    "github-copilot": ["api.github.com", "*.githubcopilot.com"],
    "anthropic": ["console.anthropic.com", "platform.claude.com"],
}
_NO_MODEL = (
    "No model is named, and opencode has no login, so it would send your repository to a free "
    f"hosted model. Give --model provider/model or set `model` in {FILE}, or log in with "
    "`opencode auth login`."
)


@dataclass(frozen=True)
class Provider:
    name: str
    address: str | None
    """None if it cannot be reached through the harness."""
    key: str | None = None
    login: JsonTable | None = None
    """A subscription's, which opencode itself must hold."""

    @property
    def hosts(self) -> list[str]:
        """Those that opencode reaches by itself."""
        own = [self.address] if self.address else []
        return [*own, *_SUBSCRIPTION_HOSTS.get(self.name, [])] if self.login else []


@dataclass(frozen=True)
class Finder:
    settings: UserSettings
    passed: Collection[str]
    """The variables that the user lets into the sandbox."""

    def providers_for(self, model: str | None) -> list[Provider]:
        """That of `model` and those of the user's subagents. Without one, all that have a login."""
        config = self.settings.config
        listed = [*inner_table(config, "agent").values(), *inner_table(config, "agents").values()]
        agents = [each for each in listed if isinstance(each, dict)]
        main = model or config.get("model")
        if isinstance(main, dict):
            main = f"{main.get('providerID')}/{main.get('model') or main.get('id')}"
        others = [config.get("small_model"), *(agent.get("model") for agent in agents)]
        found = {}
        if main:
            name, _, wanted = str(main).partition("/")
            found[name] = self._required(name, wanted)
        named = [each.partition("/")[::2] for each in others if isinstance(each, str)]
        for name, wanted in [*named, *([] if main else ((each, "") for each in self._logged_in()))]:
            if name not in found and (provider := self._provider(name, wanted)).address:
                found[name] = provider
        if not found:
            raise SetupError(_NO_MODEL)
        return list(found.values())

    def _required(self, name: str, model: str) -> Provider:
        provider = self._provider(name, model)
        if provider.address or provider.login:
            return provider
        if name not in self._listings and name not in self.settings.provider_names:
            raise SetupError(f"The provider {name!r} is not found. `opencode models` lists names.")
        if not self.passed:
            variables = ", ".join(self._listing(name).variables) or "its variables"
            raise SetupError(
                f"The key of {name} cannot be kept out of the sandbox. Give the provider a "
                f"`baseURL` in opencode's config. Or let the key in: in {FILE}, list {variables} "
                "under `pass_env`, and its host under `network`."
            )
        return provider

    def _provider(self, name: str, model: str) -> Provider:
        user, own = self.settings.user, self.settings.provider(name)
        options, login = (
            inner_table(own, self.settings.place_of(name)[1]),
            inner_table(self.settings.logins, name),
        )
        prefix = re.sub(r"\W", "_", name).upper()
        address = options.get("baseURL") or own.get("api") or user.get(f"{prefix}_BASE_URL")
        variables = [*own.get("env", []), f"{prefix}_API_KEY"]
        if not address:
            listing = self._listing(name)
            variables += (each for each in listing.variables if re.search("KEY|TOKEN|PAT", each))
            usual = statistics.mode(listing.addresses.values() or [""])
            address = listing.addresses.get(model, usual) or catalogue.ADDRESSES.get(name)
        address = re.sub(r"\$\{(\w+)\}", lambda found: user.get(found[1], found[0]), str(address))
        if name in _SIGNING or not re.fullmatch(r"https?://[^$\s]+", address):
            return Provider(name, None)
        if login.get("type") == "oauth" and not options.get("apiKey"):
            return Provider(name, address, login=login)
        keys = [options.get("apiKey"), login.get("key"), *map(user.get, variables)]
        return Provider(name, address, next(filter(None, keys), None))

    def _logged_in(self) -> Iterator[str]:
        """A token for something else, as GITHUB_TOKEN is, does not count as a login."""
        config, user = self.settings.config, self.settings.user
        names = [*self.settings.logins, *self.settings.provider_names]
        if keys := {name for name in user if name.endswith("_API_KEY") and user[name]}:
            names += (name for name, each in self._listings.items() if keys & {*each.variables})
        for name in names:
            is_on = name in config.get("enabled_providers", [name])
            is_free = name == "opencode" and not self._provider(name, "").key
            if is_on and not is_free and name not in config.get("disabled_providers", []):
                yield name

    def _listing(self, name: str) -> ProviderListing:
        return self._listings.get(name, ProviderListing([], {}))

    @cached_property
    def _listings(self) -> dict[str, ProviderListing]:
        return catalogue.listings(self.settings.user)
