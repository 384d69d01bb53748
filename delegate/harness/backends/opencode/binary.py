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
# Older ones lose count of the cost, or hang.
OLDEST = {1: (1, 15, 13), 2: (2, 2, 5)}
_CURE = f"`delegate doctor --install` fetches opencode {TESTED}"


def own_copy() -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    return data / "delegate" / f"opencode-{TESTED}" / "opencode"


def find() -> tuple[Path, str]:
    """A program of a version that is known to work, and its version."""
    problem = f"opencode is not on PATH. {_CURE}."
    on_path = shutil.which("opencode")
    if on_path:
        version = _version_of(Path(on_path).absolute())
        if version and _is_known(version):
            return Path(on_path).absolute(), version
        fault = f"is version {version}, which is not known to work" if version else "does not run"
        problem = f"The opencode at {on_path} {fault}. {_CURE}, and leaves yours alone."
    if own_copy().exists():
        return own_copy(), TESTED
    raise SetupError(problem)


def is_at_least_tested() -> bool:
    return _numbers(find()[1]) >= _numbers(TESTED)


def is_second() -> bool:
    """Whether it is OpenCode 2, which has another API."""
    return _numbers(find()[1])[0] == 2


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def _is_known(version: str) -> bool:
    numbers = _numbers(version)
    return numbers[0] in OLDEST and numbers >= OLDEST[numbers[0]]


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
