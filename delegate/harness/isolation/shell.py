"""The one way to run code that an agent may have written: its tools, setup, checks and all."""

import os
import secrets as tokens
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from delegate.harness.isolation import drivers, environment, gitview, remotes, sandbox, toolchains
from delegate.harness.isolation.gitview import GitSettings
from delegate.harness.isolation.home import REPLACED_VARIABLES, Home, settings_files
from delegate.harness.isolation.hosts import Host, find_sources
from delegate.harness.isolation.loopback import Loopback
from delegate.harness.isolation.planting import plant_file
from delegate.harness.isolation.proxy import Proxy
from delegate.harness.isolation.walls import Walls
from delegate.research.checkout import STORE_VARIABLE
from delegate.runtime.git import Git
from delegate.runtime.processes import Place, mark_of
from delegate.runtime.processes.services import Service

# Submodules are set up only later, and every edit must be seen.
_OWN_SETTINGS = {"submodule.recurse": "false", "core.ignoreStat": "false"}


@dataclass(frozen=True)
class Policy:
    """What the user's terms open to confined code, beyond what all such code gets."""

    is_confined: bool
    readable: Sequence[Path]
    writable: Sequence[Path]
    hidden: Sequence[Path]
    """The user's own folders, even where they lie in one of the system's."""
    hosts: Sequence[Host]
    passed: Sequence[str]
    """The names of variables."""
    variables: dict[str, str]
    """The harness's own."""


@dataclass(frozen=True)
class Workdir:
    """A checkout in which commands run."""

    folder: Path
    private: Path
    """Holds its home and all else that they write outside it. No two sites share one."""

    @property
    def store(self) -> Path:
        """For pilots, apart from the one on which registered studies rely."""
        return self.private / "store"


@dataclass(frozen=True)
class Allowance:
    """What one command gets beyond the policy."""

    walls: Walls = field(default_factory=Walls)
    services: Sequence[Service] = ()
    hosts: Sequence[Host] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    may_write: bool = True
    may_commit: bool = True


@dataclass(frozen=True)
class Entered:
    place: Place
    """Good for one command."""
    loopback: Loopback


@dataclass(frozen=True)
class Shell:
    policy: Policy
    checkout: Path
    """The user's."""
    base: str
    """The ref whose commit says which registries and git hosts the work needs."""
    owner: str
    refused: Callable[[str], None]
    """Told of each address that the proxy refuses."""

    @contextmanager
    def enter(self, workdir: Workdir, access: Allowance | None = None) -> Iterator[Entered]:
        access, policy, user = access or Allowance(), self.policy, os.environ
        variables = environment.allowed(user, policy.is_confined)
        variables |= environment.paths_for(workdir.folder, self.checkout, user)
        variables |= {**policy.variables, **access.variables, mark_of(self.owner): "1"}
        workdir.private.mkdir(mode=0o700, parents=True, exist_ok=True)
        workdir.store.mkdir(exist_ok=True)
        variables[STORE_VARIABLE] = str(workdir.store)

        with ExitStack() as stack:
            box = (
                stack.enter_context(sandbox.opened(workdir.private)) if policy.is_confined else None
            )
            loopback = box.loopback if box else stack.enter_context(Loopback())
            for service in access.services:
                variables |= service.variables(loopback.offer(service.serve))
            wrapper = []
            if box:
                walls, own = self._furnish(workdir, access, loopback)
                variables = {
                    k: v for k, v in variables.items() if k not in REPLACED_VARIABLES
                } | own
                wrapper = box.wrapper(walls + access.walls, workdir.folder)
            variables |= environment.passed(user, policy.passed)
            # An owner of its own, so that its end ends no other command of the run.
            yield Entered(Place(workdir.folder, variables, tokens.token_hex(8), wrapper), loopback)

    def git_in(self, folder: Path, scratch: Path) -> Git:
        """The harness's own git, in a checkout whose files an agent may have written."""
        settings = drivers.with_filters_required(self.git_settings) | _OWN_SETTINGS
        if self.policy.is_confined:
            settings |= drivers.without_hooks(self.git_settings)
            if found := drivers.drivers_of(self.git_settings):
                variables = environment.allowed(os.environ)
                variables |= environment.paths_for(folder, self.checkout, os.environ)
                # The user named these programs, which may lie in their own virtualenv.
                walls = Walls(
                    [*self._tools, *self.policy.readable, *toolchains.named_in(found.values())],
                    hidden=self.policy.hidden,
                )
                settings |= drivers.confined(found, walls, folder, variables, scratch)
        # With the ceiling, a folder that lost its `.git` is never taken for the user's checkout.
        ceiling = {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
        return Git(folder, drivers.as_variables(settings, os.environ) | ceiling)

    def _furnish(
        self, workdir: Workdir, access: Allowance, loopback: Loopback
    ) -> tuple[Walls, dict[str, str]]:
        """The walls, and the variables that lead tools to the sandbox's home and its proxy."""
        policy, user, settings = self.policy, os.environ, self.git_settings
        home = Home(workdir.private, workdir.folder, user)
        walls, variables = home.furnish()

        urls = settings.matching(r"(remote|submodule)\..+\.url")
        sources = find_sources(
            Git(self.checkout), self.base, user, settings_files(user).values(), urls
        )
        sources = replace(sources, chosen=[*sources.chosen, *policy.hosts, *access.hosts])
        variables |= Proxy(sources, self.refused).open_on(loopback)

        users = gitview.harmless(settings.of_user)
        users += remotes.redirect(sources.repositories, settings, loopback)
        if "remote.origin.url" not in urls:  # From which git finds a submodule at `../lib`.
            own = [*settings.of_repository, ("remote.origin.url", str(self.checkout))]
            settings = replace(settings, of_repository=own)
        plant_file(home.folder, ".gitconfig", gitview.config_text(users))
        git = Git(workdir.folder, {"GIT_CEILING_DIRECTORIES": str(workdir.folder.parent)})
        walls += gitview.stand_in(git, settings, workdir.private / "git", access.may_commit)

        readable = [
            *self._tools,
            *policy.readable,
            *remotes.local_git_folders(sources.repositories),
        ]
        hidden = [*policy.hidden, *toolchains.keys_among(self._tools)]
        walls += Walls(readable, [*policy.writable, workdir.store], hidden)
        walls += Walls(writable=[workdir.folder]) if access.may_write else Walls([workdir.folder])
        return walls, variables

    @cached_property
    def _tools(self) -> list[Path]:
        path = environment.search_path(os.environ)
        return [
            *toolchains.of_user(os.environ, path, self.checkout),
            *toolchains.own_installation(),
        ]

    @cached_property
    def git_settings(self) -> GitSettings:
        return GitSettings.of(Git(self.checkout))
