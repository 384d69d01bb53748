"""`delegate init`: the files that a repository starts with. None is ever overwritten."""

import os
from pathlib import Path

from delegate.harness.config import FILE, Limits
from delegate.harness.state.repository import WORKTREES, Repository
from delegate.runtime.files import write_atomically
from delegate.runtime.templates import render

# A file that shows what kind of project this is, with that kind's usual set-up and check.
_KINDS = {
    "uv.lock": (["uv sync --locked"], []),
    "package-lock.json": (["npm ci"], ["npm test"]),
    "Cargo.toml": ([], ["cargo test"]),
    "go.mod": ([], ["go test ./..."]),
}


def scaffold(repository: Repository) -> list[str]:
    """Create what is missing, and say what that was."""
    root = repository.root
    files = {FILE: _config(root), f"{WORKTREES}/README.md": render("worktrees-readme.md")}
    if not any((root / "briefs").glob("*")):
        files["briefs/example.md"] = render("example-brief.md")
    created = [path for path in files if not os.path.lexists(root / path)]
    for path in created:
        write_atomically(root / path, files[path])
    repository.exclude_our_folders()
    return created


def _config(root: Path) -> str:
    kinds = [commands for sign, commands in _KINDS.items() if (root / sign).exists()]
    return render(
        FILE,
        setup=[line for setup, _ in kinds for line in setup],
        checks=[line for _, checks in kinds for line in checks],
        shared=[name for name in ("program", "docs") if (root / name).is_dir()],
        limits=Limits().model_dump(exclude_none=True),
    )
