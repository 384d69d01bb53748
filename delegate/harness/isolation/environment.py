"""The environment of agents and checks: the user's own, less what leads back to their checkout."""

import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from delegate.runtime.git import LOCATING_VARIABLES

_DROPPED = LOCATING_VARIABLES | {
    *("VIRTUAL_ENV", "VIRTUAL_ENV_PROMPT", "UV_PROJECT_ENVIRONMENT", "UV_PROJECT", "PYTHONHOME"),
    *("POETRY_ACTIVE", "PIPENV_ACTIVE", "CONDA_PREFIX", "CONDA_DEFAULT_ENV"),
    *("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"),
    *("OLDPWD", "MAKEFLAGS", "MAKELEVEL", "MFLAGS"),
}


def environment_for(folder: Path, checkout: Path, user: Mapping[str, str]) -> dict[str, str]:
    """For commands in `folder`, a copy of the code that must never run or alter `checkout`'s."""
    environment = {key: value for key, value in user.items() if key not in _DROPPED}
    active = [user.get("VIRTUAL_ENV")]
    if user.get("CONDA_DEFAULT_ENV") != "base":
        active.append(user.get("CONDA_PREFIX"))

    def is_virtualenv(entry: str) -> bool:
        prefix = Path(entry).parent
        return str(prefix) in active or os.path.exists(prefix / "pyvenv.cfg")  # noqa: PTH110

    def moved(entry: str) -> str:
        inside = Path(entry).is_relative_to(checkout)
        return str(folder / Path(entry).relative_to(checkout)) if inside else entry

    path = [e for e in user.get("PATH", os.defpath).split(os.pathsep) if not is_virtualenv(e)]
    environment["PATH"] = os.pathsep.join([str(folder / ".venv" / "bin"), *map(moved, path)])
    if "PYTHONPATH" in user:
        environment["PYTHONPATH"] = os.pathsep.join(
            map(moved, user["PYTHONPATH"].split(os.pathsep))
        )
    environment["PWD"] = str(folder)
    environment["GIT_CEILING_DIRECTORIES"] = str(folder.parent)
    if _cargo_shares_target(user):
        # In a shared target folder, cargo takes another copy's build for this one's.
        environment["CARGO_TARGET_DIR"] = str(folder / "target")
    return environment


def _cargo_shares_target(user: Mapping[str, str]) -> bool:
    home = Path(user.get("CARGO_HOME") or Path(user.get("HOME", "/")) / ".cargo")
    with suppress(OSError, ValueError):
        return "target-dir" in tomllib.loads((home / "config.toml").read_text()).get("build", {})
    return False
