"""The opencode program: the one on PATH, else this user's copy of the tested version."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from delegate.runtime import hashing
from delegate.runtime.errors import SetupError
from delegate.runtime.files import cache_folder, write_atomically

TESTED = "1.19.5"
_CURE = f"`delegate doctor --install` fetches opencode {TESTED}"


def own_copy() -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    return data / "delegate" / f"opencode-{TESTED}" / "opencode"


def find() -> tuple[Path, str]:
    """A program of the tested major version, and its version."""
    problem = f"opencode is not on PATH. {_CURE}."
    on_path = shutil.which("opencode")
    if on_path:
        version = _version_of(Path(on_path).absolute())
        if version and version.split(".")[0] == TESTED.split(".")[0]:
            return Path(on_path).absolute(), version
        fault = f"is version {version}, an untested major version" if version else "does not run"
        problem = f"The opencode at {on_path} {fault}. {_CURE}, and leaves yours alone."
    if own_copy().exists():
        return own_copy(), TESTED
    raise SetupError(problem)


def is_at_least_tested() -> bool:
    return [*map(int, find()[1].split("."))] >= [*map(int, TESTED.split("."))]


def _version_of(program: Path) -> str | None:
    """opencode takes most of a second to say, so it is asked only once."""
    if program.resolve().parts[-3:] == own_copy().parts[-3:]:  # Ours, whoever installed it.
        return TESTED
    state = program.stat()
    key = hashing.of_text(f"{program} {state.st_size} {state.st_ctime_ns}")
    remembered = cache_folder() / "opencode-versions" / key[:16]
    if remembered.exists():
        return remembered.read_text()
    try:
        said = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=120
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    match = re.search(r"\d+\.\d+\.\d+", said.stdout.decode(errors="replace"))
    if said.returncode or not match:
        return None
    write_atomically(remembered, match[0])
    return match[0]
