"""Confining writes with bubblewrap. Reads and the network stay open."""

import functools
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

_ISOLATION = [
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    *("--unshare-pid", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
]
_GPU_DEVICES = ("nvidia*", "dri", "kfd", "dxg")
_CACHES_AT_HOME = (".npm", ".m2/repository", ".gradle/caches", "go/pkg", ".nv", ".triton")
# What cargo runs or obeys, as against what it downloads.
_NOT_CACHE_IN_CARGO = ("bin", "env", "config", "config.toml", "credentials.toml")


@dataclass(frozen=True)
class Walls:
    """Everything is read-only but `writable`. Where entries nest, the innermost decides."""

    writable: list[Path] = field(default_factory=list)
    read_only: list[Path] = field(default_factory=list)
    hidden: list[Path] = field(default_factory=list)

    def __add__(self, other: "Walls") -> "Walls":
        return Walls(
            self.writable + other.writable,
            self.read_only + other.read_only,
            self.hidden + other.hidden,
        )


@functools.cache
def obstacle() -> str | None:
    """Why there can be no sandbox on this machine."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    tried = subprocess.run(["bwrap", *_ISOLATION, "true"], capture_output=True, text=True)
    return f"bubblewrap does not work here ({tried.stderr.strip()})" if tried.returncode else None


def wrapper(walls: Walls) -> list[str]:
    """The words that, put before a command, confine it."""
    mounts = [
        *(("--bind-try", path, path) for path in _real(walls.writable)),
        *(("--ro-bind-try", path, path) for path in _real(walls.read_only)),
        *(("--tmpfs", path) for path in _real(walls.hidden) if path.is_dir()),
        *(("--dev-bind", path, path) for path in gpus()),
    ]
    mounts.sort(key=lambda mount: len(Path(mount[1]).parts))
    program = str(shutil.which("bwrap"))
    return [program, *_ISOLATION, *(str(word) for mount in mounts for word in mount), "--"]


def scratch_and_caches(environment: Mapping[str, str]) -> Walls:
    home = Path(environment.get("HOME", "/nonexistent"))
    cargo = Path(environment.get("CARGO_HOME") or home / ".cargo")
    named = ("TMPDIR", "UV_CACHE_DIR", "PIP_CACHE_DIR", "GOCACHE", "GOMODCACHE", "CCACHE_DIR")
    writable = [
        *(Path("/tmp"), Path("/var/tmp"), cargo),
        Path(environment.get("XDG_CACHE_HOME") or home / ".cache"),
        *(home / name for name in _CACHES_AT_HOME),
        *(Path(environment[name]) for name in named if environment.get(name)),
    ]
    return Walls(writable, [cargo / name for name in _NOT_CACHE_IN_CARGO])


def gpus() -> list[Path]:
    return [path for pattern in _GPU_DEVICES for path in Path("/dev").glob(pattern)]


def _real(paths: Iterable[Path]) -> Iterable[Path]:
    return dict.fromkeys(path.resolve() for path in paths)
