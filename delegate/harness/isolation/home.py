"""A sandbox's own home: empty, but for the settings and the caches of package managers."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from delegate.harness.isolation import bubblewrap
from delegate.harness.isolation.environment import cargo_home
from delegate.harness.isolation.planting import plant_file, plant_link
from delegate.harness.isolation.sandbox import IS_SEATBELT
from delegate.harness.isolation.secrecy import text_of, without_secrets
from delegate.harness.isolation.walls import Swap, Walls
from delegate.runtime.files import remove_tree

_SETTINGS = (".pip/pip.conf", ".npmrc", ".yarnrc", ".yarnrc.yml", ".m2/settings.xml", ".condarc")
_XDG_SETTINGS = ("pip/pip.conf", "uv/uv.toml", "go/env", "git/ignore", "git/attributes")
_SETTINGS_NAMED_BY = {
    "PIP_CONFIG_FILE": ".config/pip/pip.conf",
    "UV_CONFIG_FILE": ".config/uv/uv.toml",
    "NPM_CONFIG_USERCONFIG": ".npmrc",
    "npm_config_userconfig": ".npmrc",
}
REPLACED_VARIABLES = (*_SETTINGS_NAMED_BY, "UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache")
"""They name the user's own files and caches, for which the home has others."""
_NAMES_A_FILE = re.compile(r"""(?:cert|cafile|cainfo|find-links)\W*?[=:][\s"'\[]*(/[^\s"',]+)""")
_CACHES_AT_HOME = (".npm/_cacache", ".m2/repository", ".gradle/caches", ".gradle/wrapper")
# Without overlays, these caches are lent to a checkout that has such a file.
_LENT_TO = {"UV_CACHE_DIR": "pyproject.toml", "cargo-registry": "Cargo.toml"}
# Where they keep packages, which they never change once those are there.
_PACKAGES = re.compile(r"(archive-v\d+|src|cache)/|(sdists|builds|git)-v\d+/.*(/src/|\.whl$)")


@dataclass(frozen=True)
class Home:
    private: Path
    """Holds all that the sandbox writes outside its checkout."""
    checkout: Path
    user: Mapping[str, str]

    @property
    def folder(self) -> Path:
        return self.private / "home"

    def furnish(self) -> tuple[Walls, dict[str, str]]:
        """What puts it in place of the user's, and the variables that go with that."""
        home, cargo = Path.home(), cargo_home(self.user)
        places = {
            home: self.folder,
            home.resolve(): self.folder,
            Path("/tmp"): self.private / "tmp",
            Path("/var/tmp"): self.private / "var-tmp",
        }
        if cargo != home / ".cargo":
            places[cargo] = self.private / "cargo"
        named: list[Path] = []
        for place, file in settings_files(self.user).items():
            text = without_secrets(text_of(file))
            named += map(Path, _NAMES_A_FILE.findall(text))
            if place.startswith(".cargo/") and cargo in places:
                plant_file(places[cargo], place.removeprefix(".cargo/"), text)
            else:
                plant_file(self.folder, place, text)
        caches = {name: path for name, path in _caches(self.user) if path.is_dir()}
        variables = {name: str(path) for name, path in caches.items() if name.isupper()}
        # A hard link cannot reach the cache's mount, and a copy of torch takes gigabytes.
        variables["UV_LINK_MODE"] = "symlink"
        walls = Walls(named, swapped=[Swap(*place) for place in places.items()])
        if IS_SEATBELT:
            return self._where_it_lies(walls, caches, variables)
        if caches and bubblewrap.can_layer(self.private):
            layers = [Swap(path, self.private / "layers" / name) for name, path in caches.items()]
            return walls + Walls(layered=layers), variables
        return walls + self._seeded(caches), variables

    def _seeded(self, caches: Mapping[str, Path]) -> Walls:
        """Without overlays, uv and cargo start from links to the user's files, others afresh."""
        swaps = []
        for name, path in caches.items():
            own = self.private / "caches" / name
            swaps.append(Swap(path, own))
            sign = _LENT_TO.get(name)
            if sign and any([*self.checkout.glob(sign), *self.checkout.glob(f"*/{sign}")]):
                lender = path if IS_SEATBELT else Path("/run/lent", name)
                swaps.append(Swap(lender, path, writable=False))
                if not own.exists():
                    _seed(path, own, lender)
        return Walls(swapped=swaps)

    def _where_it_lies(
        self, walls: Walls, caches: Mapping[str, Path], variables: dict[str, str]
    ) -> tuple[Walls, dict[str, str]]:
        """Seatbelt moves no folder, so variables and links lead to each."""
        walls += self._seeded(caches)
        own = {swap.path: swap.source for swap in walls.swapped if swap.writable}
        for source in own.values():
            source.mkdir(parents=True, exist_ok=True)
        home, cargo = Path.home(), own.get(cargo_home(self.user), self.folder / ".cargo")
        if "cargo-registry" in caches:
            plant_link(
                self.private,
                cargo.relative_to(self.private) / "registry",
                own[caches["cargo-registry"]],
            )
        variables |= {name: str(own[path]) for name, path in caches.items() if name.isupper()}
        variables |= {"HOME": str(self.folder), "TMPDIR": str(own[Path("/tmp")])}
        variables["CARGO_HOME"] = str(cargo)
        for name, usual in (("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")):
            variables[name] = self.user.get(name, str(home / usual))
        return walls, variables


def settings_files(user: Mapping[str, str]) -> dict[str, Path]:
    """The package managers' settings that the user has, by their usual place in a home."""
    home = Path.home()
    config = Path(user.get("XDG_CONFIG_HOME") or home / ".config")
    files = {name: home / name for name in _SETTINGS}
    files |= {f".config/{name}": config / name for name in _XDG_SETTINGS}
    files |= {f".cargo/{name}": cargo_home(user) / name for name in ("config", "config.toml")}
    files |= {place: Path(user[name]) for name, place in _SETTINGS_NAMED_BY.items() if name in user}
    return {place: file for place, file in files.items() if os.path.isfile(file)}  # noqa: PTH113


def _caches(user: Mapping[str, str]) -> Iterator[tuple[str, Path]]:
    """Each under the variable that names it or, if there is none, a name in small letters."""
    home = Path.home()
    cache = Path(user.get("XDG_CACHE_HOME") or home / ".cache")
    usual = {
        "UV_CACHE_DIR": cache / "uv",
        "PIP_CACHE_DIR": cache / "pip",
        "PRE_COMMIT_HOME": cache / "pre-commit",
        "PLAYWRIGHT_BROWSERS_PATH": cache / "ms-playwright",
        "GOCACHE": cache / "go-build",
        "GOMODCACHE": Path(user.get("GOPATH") or home / "go") / "pkg/mod",
    }
    yield from ((name, Path(user.get(name) or path).absolute()) for name, path in usual.items())
    yield from ((f"cargo-{name}", cargo_home(user) / name) for name in ("registry", "git"))
    yield from ((re.sub(r"\W", "", name), home / name) for name in _CACHES_AT_HOME)


def _seed(cache: Path, own: Path, lender: Path) -> None:
    """Copy a cache's bookkeeping, and link to its packages, which appear under `lender`."""

    def copy_or_link(source: str, target: str) -> None:
        inner = source.removeprefix(f"{cache}/")
        if _PACKAGES.match(inner):
            Path(target).symlink_to(lender / inner)
        else:
            shutil.copy2(source, target)

    remove_tree(draft := own.with_suffix(".draft"))
    with suppress(shutil.Error):  # A file that the user's own tool removed meanwhile.
        shutil.copytree(cache, draft, symlinks=True, copy_function=copy_or_link)
    draft.rename(own)
