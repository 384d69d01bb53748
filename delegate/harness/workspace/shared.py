"""The shared docs: linked into a worktree, and watched, since a link can be written through."""

import filecmp
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from delegate.harness.config import FILE, Config
from delegate.harness.isolation.planting import plant_folder, plant_link
from delegate.harness.isolation.secrecy import text_of
from delegate.harness.state.repository import SHARED, WORKTREES
from delegate.harness.workspace.space import Workspace
from delegate.runtime.errors import InputError
from delegate.runtime.files import remove_tree, write_atomically
from delegate.runtime.templates import code, listed

# A larger file is hard-linked, which survives deletion, though not a write in place.
MAX_COPIED_BYTES = 10_000_000


RESULTS = f"{SHARED}/study-results"
"""In the worktree, a copy of the folder of the study that the harness ran."""
CAMPAIGN = f"{SHARED}/campaign.md"
"""In the worktree of a campaign's idea, its whole ledger and what others are trying."""
PATCHES = f"{SHARED}/ideas"
"""There too, the changes of the latest ideas that did not land."""
PLANTED = (RESULTS, CAMPAIGN, PATCHES)
"""The harness's own files, which are no output of the agent."""
MAX_INDEXED = 60


class Doc(NamedTuple):
    path: str
    title: str
    words: int


def index(shared: Mapping[str, Path]) -> list[Doc]:
    """The shared texts, those nearest the top first."""
    texts = [each for each in _files(shared) if each[1].suffix in (".md", ".rst", ".txt")]
    found = []
    for name, path in sorted(texts, key=lambda each: (each[0].count("/"), each[0]))[:MAX_INDEXED]:
        text = "" if path.is_symlink() else text_of(path)
        title = re.search(r"^#+ +(.+)", text, re.MULTILINE)
        found.append(Doc(f"{SHARED}/{name}", title[1][:100] if title else "", len(text.split())))
    return sorted(found)


def sources(root: Path, config: Config, required: bool = False) -> dict[str, Path]:
    """What each link under `.shared/` points to."""
    found: dict[str, Path] = {}
    for entry in config.shared:
        source = Path(os.path.normpath(root / Path(entry).expanduser()))
        name = str(source.relative_to(root)) if source.is_relative_to(root) else source.name
        if (root / WORKTREES).is_relative_to(source):
            raise InputError(
                f"{FILE}: shared `{entry}` holds the worktrees. Name a folder of docs."
            )
        if any(f"{a}/".startswith(f"{b}/") for n in found for a, b in ((n, name), (name, n))):
            raise InputError(f"{FILE}: shared `{entry}` overlaps another entry. Remove one.")
        if required and not source.exists():
            raise InputError(f"{FILE}: shared `{entry}` does not exist. Create it, or remove it.")
        found[name] = source
    return found


def link(worktree: Path, shared: Mapping[str, Path]) -> None:
    for name, source in shared.items():
        path = Path(SHARED, name)
        plant_folder(worktree, path.parent)
        if (worktree / path).is_symlink() or not (worktree / path).exists():
            plant_link(worktree, path, source)


def remember(space: Workspace, shared: Mapping[str, Path]) -> None:
    """Copy the docs as they are before the agent can reach them."""
    review(space, shared)  # An earlier copy means that the harness died before it could compare.
    before = space.log.folder / "shared" / "before"
    remove_tree(before)
    stamps = {}
    for name, path in _files(shared):
        (before / name).parent.mkdir(parents=True, exist_ok=True)
        stamps[name] = _stamp(path)
        _keep(path, before / name)
    if stamps:
        head = space.repository.git.id_of("HEAD")
        write_atomically(before.with_suffix(".json"), json.dumps({"head": head, "files": stamps}))


def review(space: Workspace, shared: Mapping[str, Path]) -> None:
    """Report what changed since `remember`, and keep the earlier versions.

    Nothing is put back, because the docs are live: the change may be the user's own.
    """
    before = space.log.folder / "shared" / "before"
    if not before.with_suffix(".json").exists():
        return
    remembered = json.loads(before.with_suffix(".json").read_text())
    old, now = remembered["files"], dict(_files(shared))

    def is_same(name: str) -> bool:
        if name not in old or name not in now:
            return False
        copy, path = before / name, now[name]
        comparable = copy.is_file() and path.is_file() and not copy.samefile(path)
        return old[name] == _stamp(path) or (comparable and filecmp.cmp(copy, path, shallow=False))

    changed = {name for name in {*old, *now} if not is_same(name)}
    if changed:
        committed = space.repository.git.changed(remembered["head"], "HEAD")
        changed -= set(committed) - set(space.repository.uncommitted())
    if changed:
        saved = before.with_name(f"saved-{len(space.run.remarks.warnings) + 1}")
        for name in changed:
            if os.path.lexists(before / name):
                (saved / name).parent.mkdir(parents=True, exist_ok=True)
                (before / name).replace(saved / name)
        where = f" The earlier versions are in {code(space.repository.relative(saved))}."
        space.log.warn(
            f"Shared docs changed while the agent worked: {listed(sorted(changed))}. "
            f"Unless you changed them, the agent did.{where if saved.exists() else ''}"
        )
    before.with_suffix(".json").unlink()
    remove_tree(before)


def _files(shared: Mapping[str, Path]) -> Iterator[tuple[str, Path]]:
    for name, source in shared.items():
        for path in source.rglob("*") if source.is_dir() else [source]:
            if path.is_symlink() or path.is_file():
                yield str(name / path.relative_to(source)), path


def _stamp(path: Path) -> list[int]:
    state = path.lstat()
    return [state.st_size, state.st_mtime_ns]


def _keep(path: Path, copy: Path) -> None:
    if path.lstat().st_size <= MAX_COPIED_BYTES:
        shutil.copy2(path, copy, follow_symlinks=False)
    elif path.stat().st_dev == copy.parent.stat().st_dev:
        copy.hardlink_to(path)
