"""What confined code may read besides its own checkout: the system, and the user's tools."""

import functools
import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path

from delegate.harness.isolation.walls import Walls

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/snap"),
    *("/nix/store", "/gnu/store", "/run/current-system", "/run/opengl-driver"),
    *("/var/lib/ca-certificates", "/var/lib/dpkg", "/var/cache/fontconfig"),
    *("/System/Library", "/System/Cryptexes", "/Library", "/Applications/Xcode.app"),
    *("/private/var/db", "/private/var/select"),
)
# The user may be root.
_KEYS_OF_THE_SYSTEM = ("/etc/shadow", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private")
_KEYS_BESIDE_TOOLS = (".env", ".env.local", ".condarc", ".npmrc", "credentials", "credentials.toml")
# These put only shims on PATH.
_MANAGERS = (
    *(".rustup", ".pyenv", ".rbenv", ".nodenv", ".goenv", ".nvm", ".volta", ".asdf", ".ghcup"),
    *(".sdkman/candidates", ".local/lib", ".tool-versions", ".julia/juliaup"),
)
_MANAGED_DATA = ("uv/python", "uv/tools", "pipx/venvs", "mise/installs", "fnm", "delegate")
_NAMES_A_TOOL = re.compile(
    r"(RUSTUP|JAVA|CUDA|ROCM|VOLTA|MAVEN)_(HOME|PATH)|(PYENV|RBENV|DOTNET)_ROOT|GOROOT|NVM_DIR"
    r"|(LD_)?LIBRARY_PATH|CPATH|PKG_CONFIG_PATH|(UV|PIP)_(FIND_LINKS|CONSTRAINT)"
    r"|UV_(PYTHON|PYTHON_INSTALL_DIR|TOOL_DIR)|ASDF_DATA_DIR|DELEGATE_STOCKFISH"
    r"|.*(SSL_CERT_FILE|SSL_CERT_DIR|CA_BUNDLE|CA_CERTS|CAINFO)|PIP_CERT"
)


@functools.cache
def system() -> Walls:
    """With the Python that starts each command."""
    python = [Path(sys.base_prefix), Path(sys.executable).resolve()]
    if not _is_installation(python[0]):
        python[0] /= "lib"
    return Walls([*map(Path, _SYSTEM), *python], hidden=[*map(Path, _KEYS_OF_THE_SYSTEM)])


@functools.cache
def own_packages() -> list[Path]:
    """The folders from which this harness imports itself and the fields that extend it."""
    points = metadata.entry_points(group="delegate.steps")
    names = {point.module.partition(".")[0] for point in points}
    specs = map(importlib.util.find_spec, sorted({"delegate", "engine", *names}))
    return [
        Path(spec.origin).resolve().parent
        for spec in specs
        if spec and spec.origin and spec.submodule_search_locations
    ]


def own_installation() -> list[Path]:
    """So that `delegate` runs inside too."""
    return [*installation_of(Path(sys.executable).parent), *own_packages()]


def of_user(user: Mapping[str, str], path: list[Path], checkout: Path) -> list[Path]:
    """The tools on `path` and those that the user's variables name, with what they load."""
    home = Path.home()
    data = Path(user.get("XDG_DATA_HOME") or home / ".local/share")
    found = [*(home / name for name in _MANAGERS), *(data / name for name in _MANAGED_DATA)]
    for name in filter(_NAMES_A_TOOL.fullmatch, user):
        found += map(Path, re.split(r"[:\s]", user[name]))
    for folder in path:
        found += [*installation_of(folder), *_linked_from(folder)]
    return [
        each
        for each in dict.fromkeys(found)
        if each.is_absolute()
        and not home.is_relative_to(each)
        and not checkout.is_relative_to(Path(os.path.realpath(each)))
        and not Path(os.path.realpath(each)).is_relative_to(checkout)
    ]


def keys_among(tools: Iterable[Path]) -> list[Path]:
    """A folder of scripts, or conda's, may keep settings with keys at its top."""
    folders = (each for each in tools if not each.is_relative_to("/usr") and os.path.isdir(each))  # noqa: PTH112
    files = (folder / name for folder in folders for name in _KEYS_BESIDE_TOOLS)
    return list(filter(os.path.isfile, files))


def installation_of(programs: Path) -> Iterator[Path]:
    """A folder of programs, with the libraries beside it if it is part of an installation."""
    prefix = programs.parent
    is_whole = programs.name in ("bin", "sbin") and _is_installation(prefix)
    yield prefix if is_whole else programs
    if (python := programs / "python").is_symlink() and (prefix / "pyvenv.cfg").exists():
        for base in {programs / python.readlink(), python.resolve()}:
            if base.parent != programs:
                yield base.parent.parent if _is_installation(base.parent.parent) else base


def _is_installation(folder: Path) -> bool:
    """As against a home or a project, which may have a `bin` and a `lib` as well."""
    is_personal = Path.home().is_relative_to(folder) or folder == Path.home() / ".local"
    has_libraries = any(os.path.isdir(folder / name) for name in ("lib", "libexec"))  # noqa: PTH112
    return has_libraries and not is_personal and not os.path.lexists(folder / ".git")


def _linked_from(folder: Path) -> Iterator[Path]:
    """What the links in a folder such as ~/.local/bin lead to."""
    if folder.resolve() in (Path("/usr/bin"), Path("/usr/sbin")) or not os.path.isdir(folder):  # noqa: PTH112
        return
    for link in (Path(entry.path) for entry in os.scandir(folder) if entry.is_symlink()):
        target = Path(os.path.realpath(link))
        if target.parent != folder and target.is_file() and os.access(target, os.X_OK):
            yield from installation_of(target.parent) if target.parent.name == "bin" else [target]
            # A program from npm loads the packages beside its own.
            yield from (each for each in target.parents if each.name == "node_modules")
            # The link's own text may pass through other links, which are not there inside.
            yield Path(os.path.normpath(folder / link.readlink()))


def named_in(scripts: Iterable[str]) -> list[Path]:
    """The virtualenvs whose programs a hook or a filter calls by their whole path."""
    found = re.findall(
        r"""(?:(?<=['"])/[^'"\n]+|(?<![^\s=])/[^\s'"]+)/bin(?=/)""", "\n".join(scripts)
    )
    programs = (Path(each) for each in found if os.path.exists(f"{each}/../pyvenv.cfg"))  # noqa: PTH110
    return [path for folder in programs for path in installation_of(folder)]
