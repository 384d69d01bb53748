"""opencode's own folders for one server: the user's settings, with no key in them.

They are made anew at each start, so what an agent writes there binds neither a later turn nor the
user's own opencode.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from delegate.harness.backends.opencode import binary, catalogue, launch, second
from delegate.harness.backends.opencode.providers import Provider
from delegate.harness.backends.opencode.settings import JsonTable, UserSettings, folder_of
from delegate.harness.backends.protocol import with_delegate
from delegate.harness.isolation import route
from delegate.harness.isolation.hosts import Host
from delegate.harness.isolation.planting import plant_file, plant_link, uproot
from delegate.harness.isolation.secrecy import Secrets, text_of
from delegate.harness.isolation.shell import Allowance
from delegate.harness.isolation.walls import Walls

_KINDS = ("CONFIG", "DATA", "STATE", "CACHE")
_EXTENSIONS = re.compile(r"(agent|command|mode|plugin|skill|tool)s?")
_FILES = ("AGENTS.md", "node_modules", "package.json", "package-lock.json", "bun.lock")
_PASSED = re.compile(
    r"OPENCODE_(DISABLE_\w+|ENABLE_\w+|EXPERIMENTAL\w*|PERMISSION|PURE|MODELS_\w+)|npm_config_offline"
)
_CODE = (".js", ".mjs", ".cjs", ".ts")
_CATALOGUE_HOST = "models.opencode.ai"
_A_WEEK_IN_MS = 7 * 24 * 3600 * 1000
# Snapshots would copy every large file, and sharing would publish the conversation.
_OURS: JsonTable = {
    "$schema": "https://opencode.ai/config.json",
    "autoupdate": False,
    "share": "disabled",
    "snapshot": False,
}


@dataclass(frozen=True)
class Outfit:
    folder: Path
    settings: UserSettings
    providers: Sequence[Provider]
    secrets: Secrets

    def make(self, worktree: Path, orders: str, traffic: route.Traffic) -> Allowance:
        """`orders` are part of every prompt. With any, so is the worktree's AGENTS.md."""
        user, folder = self.settings.user, self.folder
        uproot(folder, "config")
        readable = [binary.find()[0], *self._link_extensions()]
        config = self.settings.without_secrets() | _OURS
        config["instructions"] = list(_instructions(config, worktree, bool(orders)))
        readable += (
            Path(p) for p in config["instructions"] if not Path(p).is_relative_to(worktree)
        )
        plugins = [*config.get("plugin", []), *config.get("plugins", [])]
        readable += (Path(str(each).removeprefix("file://")) for each in plugins)
        if orders:
            plant_file(folder, "config/orders.md", self.secrets.hide(orders))
            config["instructions"].append(str(folder / "config/orders.md"))
        if binary.is_second():
            plant_file(folder, "config/opencode/plugins/delegate.js", second.PLUGIN)
            config |= {"snapshots": False, "update": "disable"}
        upstreams = self._route(config)
        if binary.is_at_least_tested():  # The key outranks the variable, and older ones refuse it.
            config["shell"] = str(folder / "bash")
        plant_file(folder, "config/opencode/opencode.json", self.secrets.hide(json.dumps(config)))

        plant_file(
            folder,
            "state/opencode/model.json",
            text_of(folder_of("STATE", user) / "model.json") or "{}",
        )
        variables = {
            "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": str(_A_WEEK_IN_MS),
            **{name: user[name] for name in filter(_PASSED.fullmatch, user)},
            **{f"XDG_{kind}_HOME": str(folder / kind.lower()) for kind in _KINDS},
        }
        hosts = [Host.parse(host) for each in self.providers for host in each.hosts]
        if (known := catalogue.users_copy(user)).is_file():
            readable.append(known)
            variables |= {"OPENCODE_MODELS_PATH": str(known), "OPENCODE_DISABLE_MODELS_FETCH": "1"}
        else:
            hosts.append(Host(_CATALOGUE_HOST))
        if (fetched := folder_of("CACHE", user) / "bin" / "rg").is_file():
            readable.append(fetched)
            plant_link(folder, "cache/opencode/bin/rg", fetched)
        walls = Walls([path for path in readable if path.is_absolute()], [folder])
        return Allowance(walls, [route.model_route(upstreams, traffic)], hosts, variables)

    def write_shell(self, environment: Mapping[str, str], passed: Mapping[str, str]) -> str:
        """The agent's shell, which has none of the server's variables but those in `passed`."""
        real = shlex.quote(shutil.which("bash", path="/usr/bin:/bin:/usr/local/bin") or "/bin/sh")
        own = [
            name
            for name in [*environment, *launch.own_variables(self.folder, "")]
            if name.startswith(("OPENCODE_", "XDG_"))
        ]
        lines = [f"unset {' '.join([*own, route.VARIABLE])}"]
        lines += (f"export {name}={shlex.quote(value)}" for name, value in passed.items())
        path = f'"$PATH":{shlex.quote(str(with_delegate(self.folder)))}'
        lines += [f"export PATH={path} SHELL={real}", f'exec {real} "$@"']
        plant_file(self.folder, "bash", "\n".join(["#!/bin/sh", *lines, ""]), 0o700)
        return str(self.folder / "bash")

    def _route(self, config: JsonTable) -> dict[str, route.Upstream]:
        """Have `config` reach these providers through the harness, and know no others."""
        upstreams, cleaned = {}, {key: config.pop(key, {}) for key in ("provider", "providers")}
        config["enabled_providers"] = [each.name for each in self.providers]
        for provider in self.providers:
            table, key = self.settings.place_of(provider.name)
            own = config.setdefault(table, {})[provider.name] = cleaned[table].get(
                provider.name, {}
            )
            options = own.setdefault(key, {})
            options.pop("apiKey", None)
            if provider.login or not provider.address:
                continue
            name = quote(provider.name, safe="")
            upstream = upstreams[name] = route.Upstream(provider.address)
            own.pop("api", None)
            options["baseURL"] = f"{{env:{route.VARIABLE}}}/{name}"
            if provider.key:
                options["apiKey"] = upstream.stand_in_for(provider.key)
            _swap_headers(self.settings.provider(provider.name), own, upstream)
        return upstreams

    def _link_extensions(self) -> Iterator[Path]:
        """Yields what the links lead to."""
        config = Path("config/opencode")
        # With these in place, opencode does not install its plugin package at every start.
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        plant_file(self.folder, config / "package-lock.json", json.dumps(lock))
        plant_file(self.folder, config / "node_modules/.keep", "")
        own = self.settings.folders[0]
        for source in (each for folder in self.settings.folders for each in folder.glob("*")):
            if source.name in _FILES and source.parent == own:
                plant_link(self.folder, config / source.name, source)
            elif _EXTENSIONS.fullmatch(source.name):
                for inner in source.glob("*"):
                    plant_link(self.folder, config / source.name / inner.name, inner)
                    yield inner.resolve()
            elif source.name not in _FILES:
                # Code that a plugin may import. Any other file here may be a key.
                inside = [source, *source.rglob("*")]
                yield from (
                    each for each in inside if each.suffix in _CODE and not each.is_symlink()
                )
                continue
            yield source


def _swap_headers(theirs: Any, ours: Any, upstream: route.Upstream) -> None:
    """Any header that the user sets may be a key, for the provider or for one of its models."""
    for key, value in theirs.items() if isinstance(theirs, dict) else ():
        if key == "headers" and isinstance(value, dict):
            ours[key] = {name: upstream.stand_in_for(str(v), name) for name, v in value.items()}
        elif key in ours:
            _swap_headers(value, ours[key], upstream)


def _instructions(config: JsonTable, worktree: Path, reads_rules: bool) -> Iterator[str]:
    """opencode would find these by itself, but only along with the worktree's own settings."""
    rules = (worktree / name for name in ("AGENTS.md", "CLAUDE.md", "CONTEXT.md"))
    if reads_rules:
        yield str(next(filter(os.path.lexists, rules), worktree / "AGENTS.md"))
    for entry in map(str, config.get("instructions", [])):
        if "://" in entry:
            yield entry
        elif entry.startswith(("/", "~")):
            yield str(Path(entry).expanduser())
        elif reads_rules and ".." not in entry:
            yield from map(str, sorted(worktree.glob(entry)))
