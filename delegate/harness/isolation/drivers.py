"""Keeping the harness's own git from running a repository's code.

git runs hooks, filters and merge drivers as the user, and any of them may call a script that an
agent has changed. Commit hooks get a confined run of their own, and other hooks none.
"""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from delegate.harness.isolation import bubblewrap, seatbelt, toolchains
from delegate.harness.isolation.gitview import GitSettings
from delegate.harness.isolation.sandbox import IS_SEATBELT
from delegate.harness.isolation.walls import Swap, Walls
from delegate.runtime.git import Git

_DRIVERS = r"filter\..+\.(clean|smudge|process)|merge\..+\.driver"
_PLACEHOLDER = re.compile(r"%[fOABLPSXY]")
_SELF_CONTAINED = re.compile(
    r"""git-lfs (clean|smudge|filter-process)( --skip)?( -- %f)?|"?[\w/]*git-crypt"? \w+"""
)


def drivers_of(settings: GitSettings) -> dict[str, str]:
    """Git LFS and git-crypt are left out: they run nothing of the repository's, and need keys."""
    found = settings.matching(_DRIVERS).items()
    return {key: line for key, line in found if line and not _SELF_CONTAINED.fullmatch(line)}


def without_hooks(settings: GitSettings) -> dict[str, str]:
    declared = (key.removesuffix("command") for key in settings.matching(r"hook\..+\.command"))
    return {"core.hooksPath": "/dev/null"} | {f"{name}enabled": "false" for name in declared}


def with_filters_required(settings: GitSettings) -> dict[str, str]:
    """If an optional filter fails, git stores the file as it is: in the clear, say."""
    found = {key for key, line in settings.matching(r"filter\..+\.(clean|smudge)").items() if line}
    required = {}
    for name in {key.removesuffix(".clean") for key in found if key.endswith(".clean")}:
        required[f"{name}.required"] = "true"
        if f"{name}.smudge" not in found:
            required[f"{name}.smudge"] = "cat"
    return required


def without_filters(git: Git) -> Git:
    """For a glance at a worktree, where it is enough that nothing of the agent's runs."""
    names = {key.rpartition(".")[0] for key in drivers_of(GitSettings.of(git))}
    off = {"clean": "", "smudge": "", "process": "", "required": "false"}
    settings = {f"{name}.{key}": value for name in names for key, value in off.items()}
    return git.using(**as_variables(settings, os.environ))


def confined(
    drivers: Mapping[str, str],
    walls: Walls,
    folder: Path,
    environment: Mapping[str, str],
    scratch: Path,
) -> dict[str, str]:
    """`drivers` as lines that run in `folder`, with no network, and see nothing else."""
    walls = toolchains.system() + walls + Walls(swapped=[Swap(Path("/tmp"), scratch)])
    clean = ["/usr/bin/env", "-i", *(f"{name}={value}" for name, value in environment.items())]
    if IS_SEATBELT:
        wrapper = seatbelt.wrapper(walls + Walls([folder]), [])
    else:
        wrapper = bubblewrap.wrapper(walls + Walls([folder]), folder, scratch)[:-1]
    lines = {}
    for key, line in drivers.items():
        placeholders = list(dict.fromkeys(_PLACEHOLDER.findall(line)))
        script = line
        for number, placeholder in enumerate(placeholders, 1):
            script = script.replace(placeholder, f'"${number}"')
        words = shlex.join([*clean, *wrapper]).replace("%", "%%")
        if not IS_SEATBELT:
            # A merge driver leaves its result in the file %A.
            words += ' --bind "$PWD"/%A "$PWD"/%A --' if key.startswith("merge.") else " --"
        lines[key] = f"{words} sh -c {shlex.quote(script)} sh {' '.join(placeholders)}"
    return lines


def as_variables(settings: Mapping[str, str], inherited: Mapping[str, str]) -> dict[str, str]:
    """git settings that outrank every file, after any that the user's variables make."""
    first = int(inherited.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables
