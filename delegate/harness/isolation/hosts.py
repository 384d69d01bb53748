"""Where confined code may connect: what the user's tools and the base commit are set to use."""

import ipaddress
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from delegate.harness.isolation.secrecy import text_of
from delegate.runtime.git import Git

# What package managers use unless they are told otherwise, and pre-commit for Node and Go.
_USUAL = (
    *("pypi.org", "files.pythonhosted.org", "index.crates.io", "static.crates.io"),
    *("static.rust-lang.org", "registry.npmjs.org", "registry.yarnpkg.com", "nodejs.org"),
    *("proxy.golang.org", "sum.golang.org", "go.dev", "dl.google.com"),
    *("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "services.gradle.org"),
    *("rubygems.org", "index.rubygems.org", "conda.anaconda.org", "repo.anaconda.com"),
)
_SERVES_FILES_FROM = {"github.com": ("codeload.github.com", "*.githubusercontent.com")}
_OF_THE_SYSTEM = ("/etc/pip.conf", "/etc/uv/uv.toml", "/etc/npmrc")
_NAMES_A_REGISTRY = re.compile(r"(?i)(UV|PIP|CARGO|RUSTUP|NPM_CONFIG|COREPACK)_\w+|GO(PROXY|SUMDB)")
_MANIFESTS = (
    *(".pre-commit-config.yaml", "pyproject.toml", "uv.toml", "Pipfile", "*requirements*.txt"),
    *("*.lock", "Cargo.toml", ".cargo/config*", "package.json", "package-lock.json", ".npmrc"),
    *("pnpm-lock.yaml", ".yarnrc.yml", "Gemfile", "gradle-wrapper.properties", "setup.cfg"),
)
_URL = r"""https?://[^\s"'<>,|\]]+"""
_ADDRESS = r"""((?:\w+://|[\w.-]+@[\w.-]+:|/)[^\s"'<>,#?]+)"""
# Only where a tool downloads from it: a homepage or a link for donations opens nothing.
_REGISTRY = re.compile(
    r"""(?:(?:registry|index|index-url|find-links|\burl|RegistryServer|distributionUrl)\s*[=: ]"""
    r"""|resolved"?:?|tarball:|remote:|^\s*source|^-[if]|\s@)\s*["'\[]*(?:sparse\+)?"""
    rf"({_URL})",
    re.MULTILINE,
)
_GIT_DEPENDENCY = re.compile(rf"""(?:\bgit\+|\bgit\s*=\s*["']|\brepo:\s*["']?){_ADDRESS}""")


class Host(NamedTuple):
    name: str
    """May start with `*.`."""
    port: int | None = None
    """None stands for the ports of HTTP and HTTPS."""

    @classmethod
    def parse(cls, text: str) -> "Host":
        """From `host`, `host:port` or a URL. Raises `ValueError` if it is none of them."""
        parts = urlsplit(text if "://" in text else f"//{text}")
        if not parts.hostname:
            raise ValueError(text)
        return cls(parts.hostname.rstrip("."), parts.port)

    def covers(self, name: str, port: int) -> bool:
        return port in ([self.port] if self.port else [80, 443]) and fnmatchcase(name, self.name)

    @property
    def is_local(self) -> bool:
        return self.name == "localhost" or is_local_address(self.name)


@dataclass(frozen=True)
class Sources:
    chosen: list[Host]
    """By the user. These may be services of their own machine."""
    named: list[Host]
    """By the base commit, which an agent may have written, or by default."""
    repositories: list[str]
    """The addresses of the base commit's submodules and git dependencies."""


def find_sources(
    git: Git,
    base: str,
    user: Mapping[str, str],
    settings: Iterable[Path],
    remotes: Mapping[str, str],
) -> Sources:
    """`remotes` holds git's own `remote.*.url` and `submodule.*.url`."""
    texts = [user[name] for name in filter(_NAMES_A_REGISTRY.fullmatch, user)]
    texts += map(text_of, [*settings, *map(Path, _OF_THE_SYSTEM)])
    uncommented = re.sub(r"(?m)^\s*[#;].*", "", "\n".join(texts))
    chosen = _hosts(re.findall(_URL, uncommented))

    globs = [f":(glob)**/{name}" for name in _MANIFESTS]
    wanted = ["-e", "://", "-e", "git@", "-e", "repo:", "-e", "git *="]
    lines = (git.ask("grep", "-h", "-I", "--no-color", *wanted, base, "--", *globs) or "").replace(
        "\\:", ":"
    )
    lines = re.sub(r'(?m)^\s*(#|"url":).*', "", lines)
    repositories = [_without_revision(each) for each in _GIT_DEPENDENCY.findall(lines)]
    if submodules := list(_submodules(git, base, remotes)):
        modules = git("rev-parse", "--path-format=absolute", "--git-path", "modules")
        repositories += [*submodules, *_cloned_into(Path(modules))]
    repositories += (url for key, url in remotes.items() if key.startswith("submodule."))
    remote = [each for each in repositories if not local_folder(each)]
    origins = {"/".join(url.split("/")[:3]) for url in _REGISTRY.findall(lines)}
    named = _hosts([*_USUAL, *sorted(origins)])
    named += (host for host in _hosts(map(as_web_address, remote)) if not host.is_local)
    named += [Host(other) for host in named for other in _SERVES_FILES_FROM.get(host.name, ())]
    return Sources(chosen, named, list(dict.fromkeys(repositories)))


def local_folder(repository: str) -> Path | None:
    path = repository.removeprefix("file://")
    return Path(path) if path.startswith("/") else None


def as_web_address(repository: str) -> str:
    if repository.startswith(("http://", "https://")):
        return repository
    return "https://" + re.split("[:/]", re.sub(r"^(\w+://)?([^/@]*@)?", "", repository))[0]


def is_local_address(text: str) -> bool:
    """Whether it is this machine's own, or where a cloud hands out the machine's keys."""
    with suppress(ValueError):
        address = ipaddress.ip_address(text.partition("%")[0])
        address = getattr(address, "ipv4_mapped", None) or address
        return address.is_loopback or address.is_link_local or address.is_unspecified
    return False


def _hosts(addresses: Iterable[str]) -> list[Host]:
    found: dict[Host, None] = {}
    for address in addresses:
        with suppress(ValueError):
            if not re.search(r"[*?\[]", (host := Host.parse(address)).name):
                found[host] = None
    return list(found)


def _without_revision(address: str) -> str:
    """pip writes `URL@REVISION`."""
    return re.sub(r"^((?:\w+://[^/]*|[^:/]*:)?[^@]*/[^@]*)@.*", r"\1", address)


def _submodules(git: Git, base: str, remotes: Mapping[str, str]) -> Iterator[str]:
    listing = git.ask("config", "-z", f"--blob={base}:.gitmodules", "--get-regexp", r"\.url$")
    origin = remotes.get("remote.origin.url", str(git.folder)).rstrip("/")
    for entry in (listing or "").split("\0")[:-1]:
        url = entry.partition("\n")[2]
        if url.startswith(("./", "../")):
            start, path = re.findall(r"^(\w+://[^/]*|[^/:]*:|)(.*)", origin)[0]
            url = start + posixpath.normpath(f"{path}/{url}")
        yield url


def _cloned_into(modules: Path) -> Iterator[str]:
    """Where the user's own submodules came from, which also tells of the nested ones."""
    for folder, inner, files in os.walk(modules):
        if "HEAD" in files:
            inner[:] = {"modules"} & {*inner}
            yield from re.findall(r"(?m)^\s*url = (.+)", text_of(Path(folder, "config")))
