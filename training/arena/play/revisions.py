"""`PLAYER@REVISION`: the engine of another commit, built once and spoken to over UCI."""

import os
import sys
from pathlib import Path

from delegate.runtime.builds import built, commit_of
from delegate.runtime.errors import InputError
from delegate.runtime.git import Git
from training.players import PlayerSettings


def split_revision(text: str) -> tuple[str, str | None]:
    """An outside engine, a URL or a path that exists may have an `@` of its own."""
    player, at, revision = text.partition("@")
    is_whole = not at or ":" in player or os.path.exists(text)  # noqa: PTH110
    return (text, None) if is_whole else (player, revision)


def commit_at(revision: str) -> str:
    return commit_of(_repository(), revision)


def uci_command(player: str, commit: str | None, settings: PlayerSettings) -> list[str]:
    """Without a `commit`, of the code that runs now. Settings that were not given are its own."""
    python = Path(sys.executable)
    if commit:
        git = _repository()
        if not git.resolve(f"{commit}:engine/Cargo.toml"):
            raise InputError(f"Commit {commit[:12]} has no engine. Work in a clone of delegate.")
        python = built(git, commit).folder / ".venv/bin/python"
    flags = []
    for key, value in settings.model_dump(exclude_unset=True, exclude={"sims", "movetime"}).items():
        flag = key.replace("_", "-")
        flags.append(
            f"--{'' if value else 'no-'}{flag}" if isinstance(value, bool) else f"--{flag}={value}"
        )
    network = os.path.abspath(player) if player not in ("default", "material") else player  # noqa: PTH100
    # Isolated, so that it imports its own code and not the current folder's.
    return [str(python), "-I", "-m", "delegate", "uci", network, *flags]


def _repository() -> Git:
    if not (root := Git(Path.cwd()).ask("rev-parse", "--show-toplevel")):
        raise InputError("PLAYER@REVISION names a commit, and this folder is in no git repository.")
    return Git(Path(root))
