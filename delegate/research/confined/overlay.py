"""The study's own folder, laid over each commit, so that one script measures them all."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from delegate.research.confined import links
from delegate.research.layout import folder_of
from delegate.research.sources.environment import SOURCE_SUFFIXES
from delegate.research.sources.scope import CodeScope
from delegate.research.sources.tree import Files
from delegate.research.steps import COMMAND
from delegate.runtime.errors import InputError
from delegate.runtime.files import write_atomically
from delegate.runtime.git import Git


class LaidFile(NamedTuple):
    content: bytes
    is_executable: bool


Overlay = dict[str, LaidFile]


def overlay_of(git: Git, study: str, commit: str, files: Mapping[str, Files]) -> Overlay:
    """Today's files. One in which the compared commits differ is part of what is compared."""
    root, scope, overlay = git.folder.resolve(), CodeScope(study, []), Overlay()
    read = links.reader_within(root)
    listing = ("--cached", "--others", "--exclude-standard", "--", folder_of(study))
    for path in sorted(git.paths("ls-files", *listing)):
        versions = {each[path] for each in files.values() if path in each}
        is_compared = len(versions) > 1 and path in files[commit]
        is_cache = "__pycache__" in path.split("/")
        is_laid = scope.holds(path, COMMAND) and not (is_compared or is_cache)
        if is_laid and (content := read(path)) is not None:
            overlay[path] = LaidFile(content, bool((root / path).stat().st_mode & stat.S_IXUSR))
    return overlay


def lay_over(root: Path, folder: str, overlay: Overlay, committed: Files) -> None:
    """The commit's code made `root`, so no link in it is followed."""
    for path in [f"{folder}/any", *overlay]:
        if Path(os.path.realpath((root / path).parent)) != (root / path).parent:
            raise InputError(
                f"{Path(path).parent} is a link in one of [commits]. Make it a folder."
            )
    for parent, _, names in os.walk(root / folder):
        for file in (Path(parent, name) for name in names if name.endswith(SOURCE_SUFFIXES)):
            if (path := file.relative_to(root).as_posix()) not in overlay and path not in committed:
                file.unlink(missing_ok=True)  # Laid here earlier, and deleted since.
    for path, (content, is_executable) in overlay.items():
        file = root / path
        if (
            file.is_symlink()
            or not file.exists()
            or links.read_plain(file, len(content) + 1) != content
        ):
            write_atomically(file, content)
        file.chmod(0o755 if is_executable else 0o644)
