"""Walls as a bubblewrap command, for Linux."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from delegate.harness.isolation.planting import plant_file, plant_folder
from delegate.harness.isolation.walls import Walls, gpus
from delegate.runtime.files import remove_tree

_NAMESPACES = [
    *("--unshare-user-try", "--unshare-pid", "--unshare-net", "--unshare-ipc"),
    # Ray and torchrun look their host's name up, and there is no name server inside.
    *("--unshare-uts", "--hostname", "localhost"),
    *("--die-with-parent", "--new-session", "--cap-drop", "ALL"),
]
# bubblewrap outlives SIGTERM, so that the command gets its moment to save.
_IGNORING_SIGTERM = ["/bin/sh", "-c", 'trap "" TERM; exec "$@"', "sh"]


class _Mount(NamedTuple):
    option: str
    sources: tuple[Path, ...] = ()


def wrapper(walls: Walls, folder: Path, scratch: Path) -> list[str]:
    """The words that confine a command in `folder`. `scratch` is this one command's own."""
    mounts = _needed(_mounts(walls, scratch))
    _make_mount_points(mounts)
    words: list[str | Path] = [*_NAMESPACES, "--as-pid-1", "--dev", "/dev", "--proc", "/proc"]
    for path, mount in mounts.items():
        if mount.option == "--overlay":
            words += ["--overlay-src", path]
        words += [mount.option, *mount.sources, path]
    for path in [*(p for p, mount in mounts.items() if mount.option == "--tmpfs"), Path("/")]:
        words += ["--remount-ro", path]
    return [*_IGNORING_SIGTERM, program(), *map(str, words), "--chdir", str(folder), "--"]


def program() -> str:
    return shutil.which("bwrap") or "bwrap"


@functools.cache
def can_layer(folder: Path) -> bool:
    """It takes bubblewrap 0.10, and a file system under `folder` that can hold an overlay."""
    trial = Path(tempfile.mkdtemp(dir=folder))
    lower, upper, work = (tempfile.mkdtemp(dir=trial) for _ in range(3))
    layer = ["--overlay-src", lower, "--overlay", upper, work, lower]
    command = [program(), *_NAMESPACES, "--ro-bind", "/", "/", *layer, "true"]
    try:
        return subprocess.run(command, capture_output=True).returncode == 0
    finally:
        remove_tree(trial)


def _mounts(walls: Walls, scratch: Path) -> dict[Path, _Mount]:
    """Of two entries for one path, the later stands."""
    mounts = {path.resolve(): _Mount("--tmpfs") for path in walls.hidden if path.is_dir()}
    mounts |= {
        p.resolve(): _Mount("--dev-bind", (Path(os.devnull),)) for p in walls.hidden if p.is_file()
    }
    for path, source, writable in walls.swapped:
        source.mkdir(parents=True, exist_ok=True)
        mounts[path] = _Mount("--bind" if writable else "--ro-bind", (source,))
    for path, source, _ in walls.layered:
        source.mkdir(parents=True, exist_ok=True)
        mounts[path] = _Mount("--overlay", (source, Path(tempfile.mkdtemp(dir=scratch))))
    for option, paths in (("--ro-bind", walls.readable), ("--bind", walls.writable)):
        for path in filter(os.path.exists, paths):
            real = path.resolve()
            mounts[real] = mounts[path] = _Mount(option, (real,))
            if path != real and path.parent == path.parent.parent:  # As /bin is, to usr/bin.
                mounts[path] = _Mount("--symlink", (real,))
    return mounts | {path: _Mount("--dev-bind", (path,)) for path in gpus()}


def _needed(mounts: dict[Path, _Mount]) -> dict[Path, _Mount]:
    """Outermost first, without those that the mount around them already provides."""
    needed: dict[Path, _Mount] = {}
    for path in sorted(mounts, key=lambda path: len(path.parts)):
        outer = _around(path, needed)
        if outer and needed[outer].sources == (outer.resolve(),):
            is_alike = mounts[path] == _Mount(needed[outer].option, (path.resolve(),))
            # A link is followed inside too, to the mount at its real path.
            if is_alike or path != path.resolve():
                continue
        needed[path] = mounts[path]
    return needed


def _make_mount_points(mounts: dict[Path, _Mount]) -> None:
    """In a folder of the sandbox's own, bubblewrap might follow a link that was left there."""
    for path, mount in mounts.items():
        outer = _around(path, mounts)
        if outer and mounts[outer].option == "--bind" and mounts[outer].sources != (outer,):
            own, inner = mounts[outer].sources[0], path.relative_to(outer)
            if not mount.sources or mount.sources[0].is_dir():
                plant_folder(own, inner)
            else:
                plant_file(own, inner, "")


def _around(path: Path, mounts: dict[Path, _Mount]) -> Path | None:
    return next((parent for parent in path.parents if parent in mounts), None)
