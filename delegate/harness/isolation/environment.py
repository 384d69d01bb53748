"""The environment of confined code: what tools need of the user's, and nothing else."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from delegate.harness.isolation.secrecy import may_be_secret, without_passwords
from delegate.runtime.documents import read_toml
from delegate.runtime.errors import InputError

_ALLOWED = re.compile(
    r"HOME|USER|LOGNAME|SHELL|TERM|COLORTERM|NO_COLOR|LANG|LANGUAGE|LC_\w+|TZ|CI"
    r"|CC|CXX|AR|(C|CXX|CPP|LD)FLAGS|(LD_)?LIBRARY_PATH|CPATH|PKG_CONFIG_PATH|SDKROOT"
    r"|PYTHON(PATH|UNBUFFERED|HASHSEED|UTF8|IOENCODING|WARNINGS)|(UV|PIP|PYENV|PYO3)_\w+"
    r"|(CARGO|RUSTUP)_\w+|RUST(FLAGS|DOCFLAGS|_BACKTRACE)"
    r"|(?i:npm_config)_\w+|NODE_(ENV|OPTIONS)|BUN_(CONFIG|JSC)_\w+"
    r"|(COREPACK|NVM|VOLTA|ASDF|RBENV)_\w+"
    r"|GO(ROOT|PROXY|SUMDB|NOSUMDB|NOPROXY|PRIVATE|FLAGS|TOOLCHAIN)|CGO_\w+"
    r"|(JAVA|MAVEN)_HOME|DOTNET_ROOT"
    r"|(CUDA|NVIDIA|NCCL|ROCM|HIP|HSA|OMP|MKL|OPENBLAS|PYTORCH|TORCH)_\w+"
    r"|\w*(SSL_CERT_FILE|SSL_CERT_DIR|CA_BUNDLE|CA_CERTS|SSL_CAINFO)"
    r"|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)"
    r"|DELEGATE_(STOCKFISH|CACHE_GB|S3_PATIENCE|LEASE_SECONDS|OWNER_\w+)"
)
# Each would lead a tool back to the user's own build or environment.
_LEADS_BACK = re.compile(r"UV_(PROJECT\w*|WORKING_DIR\w*)|CARGO_(BUILD_)?(TARGET|BUILD)_DIR")
# Without a sandbox, the user's own folders and network are there to be used.
_ALLOWED_UNCONFINED = re.compile(
    r"TMPDIR|XDG_\w+_HOME|GO(PATH|CACHE|MODCACHE)|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)"
    r"|(?i:(https?|all|no)_proxy)|SSH_AUTH_SOCK"
)


def allowed(user: Mapping[str, str], is_confined: bool = True) -> dict[str, str]:
    kept = {
        name: without_passwords(value)
        for name, value in user.items()
        if _ALLOWED.fullmatch(name) and not _LEADS_BACK.fullmatch(name) and not may_be_secret(name)
    }
    if not is_confined:
        kept |= {name: user[name] for name in filter(_ALLOWED_UNCONFINED.fullmatch, user)}
    return kept


def passed(user: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    return {name: user[name] for name in names if name in user}


def paths_for(folder: Path, checkout: Path, user: Mapping[str, str]) -> dict[str, str]:
    """For commands in `folder`, a copy of the code that must never run or alter `checkout`'s."""

    def moved(entry: Path) -> str:
        inside = entry.is_relative_to(checkout)
        return str(folder / entry.relative_to(checkout) if inside else entry)

    variables = {
        "PATH": os.pathsep.join([str(folder / ".venv" / "bin"), *map(moved, search_path(user))]),
        "PWD": str(folder),
        "GIT_CEILING_DIRECTORIES": str(folder.parent),
    }
    if "PYTHONPATH" in user:
        entries = map(Path, user["PYTHONPATH"].split(os.pathsep))
        variables["PYTHONPATH"] = os.pathsep.join(map(moved, entries))
    if "LD_LIBRARY_PATH" in user:
        # The keeper starts in `folder` too, unconfined, and must load nothing from there.
        libraries = filter(os.path.isabs, user["LD_LIBRARY_PATH"].split(os.pathsep))
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(libraries)
    if _cargo_shares_target(user):
        # In a shared target folder, cargo takes another copy's build for this one's.
        variables["CARGO_TARGET_DIR"] = str(folder / "target")
    return variables


def search_path(user: Mapping[str, str]) -> list[Path]:
    """The user's PATH, less any virtualenv or conda environment."""
    active = [user.get("VIRTUAL_ENV")]
    if user.get("CONDA_DEFAULT_ENV") != "base":
        active.append(user.get("CONDA_PREFIX"))
    entries = map(Path, user.get("PATH", os.defpath).split(os.pathsep))
    return [
        entry
        for entry in entries
        if str(entry.parent) not in active and not os.path.exists(entry.parent / "pyvenv.cfg")  # noqa: PTH110
    ]


def cargo_home(user: Mapping[str, str]) -> Path:
    return Path(user.get("CARGO_HOME") or Path.home() / ".cargo")


def _cargo_shares_target(user: Mapping[str, str]) -> bool:
    with suppress(InputError):
        settings = read_toml(cargo_home(user) / "config.toml")
        return "target-dir" in settings.get("build", {})
    return False
