"""The files of the user's checkout during a landing. Their edits stay, and no half commit does."""

import json
import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

from delegate.harness.state import reserve
from delegate.harness.state.repository import Repository
from delegate.runtime.errors import DiskFullError, GitError
from delegate.runtime.files import write_atomically
from delegate.runtime.git import Git, joined

_COMMANDS = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}


def unfinished_command(checkout: Git) -> str | None:
    return next((name for ref, name in _COMMANDS.items() if checkout.resolve(ref)), None)


def in_the_way(checkout: Git, commit: str, brief: str) -> list[str]:
    """git itself would bring back a file that the user deleted, and overwrite an ignored one.

    The user's copy of the `brief` stays as it is, as an edit if it differs.
    """
    incoming = set(checkout.changed("HEAD", commit))
    staged = set(checkout.paths("diff-index", "--cached", "--name-only", "HEAD"))
    staged &= set(checkout.paths("diff-index", "--cached", "--name-only", commit))
    edited = {file.path for file in checkout.uncommitted() if file.differs_from_index}
    found = set()
    for path in checkout.changed("HEAD", commit, "--diff-filter=A"):
        place = checkout.folder / path
        if _is_folder(place):
            found.update(checkout.paths("ls-files", "--others", "--", f":(literal){path}"))
        elif os.path.lexists(place):
            edited.add(path)
        above = {str(each) for each in PurePosixPath(path).parents[:-1]} - incoming
        found.update(each for each in above if _is_file_or_link(checkout.folder / each))
    # A file that is already as it would land is in nobody's way.
    found.update(path for path in incoming & edited if not _matches(checkout, commit, path))
    return sorted((found - {brief}) | (incoming & staged))


def update(repository: Repository, checkout: Git, old: str, new: str, lock: int) -> None:
    """Take the files from `old` to `new`. Whatever happens, call `repair` afterwards."""
    present = [
        p
        for p in checkout.changed(old, new, "--diff-filter=A")
        if _is_file_or_link(checkout.folder / p)
    ]
    edited = {file.path for file in checkout.uncommitted()} & set(checkout.changed(old, new))
    users = sorted({*present, *edited})
    intent = {"folder": str(checkout.folder), "old": old, "new": new, "users": users}
    write_atomically(_intent(repository), json.dumps(intent))
    entries, nothing = checkout.entries(new, *users) if users else {}, ("0", "0" * len(new))
    lines = joined(f"{' '.join(entries.get(path, nothing))}\t{path}" for path in users)
    checkout("update-index", "--replace", "-z", "--index-info", stdin=lines)
    checkout.attempt("update-index", "-q", "--refresh")
    result = checkout.attempt("read-tree", "-m", "-u", old, new, holding=[lock])
    if result.returncode:
        raise GitError(result.stderr)


def repair(repository: Repository) -> None:
    """Take back what an update wrote, unless its commit has landed. Hold the landing lock."""
    if not (path := _intent(repository)).exists():
        return
    intent = json.loads(path.read_bytes())
    checkout = repository.git_in(Path(intent["folder"]))
    if checkout.folder.is_dir() and not checkout.is_ancestor(intent["new"], "HEAD"):
        paths = set(checkout.changed(intent["old"], intent["new"])) - set(intent["users"])
        reserve.release_if_needed(repository)
        try:
            _take_back(checkout, intent["new"], paths)
        except GitError as error:
            raise DiskFullError(
                f"A landing stopped halfway in {checkout.folder}, and cannot be undone yet. "
                f"Free some space, and the same command fixes it. {error}"
            ) from error
    path.unlink()


def _take_back(checkout: Git, commit: str, paths: set[str]) -> None:
    committed = checkout.entries("HEAD")
    unclean = {file.path for file in checkout.uncommitted()} | (paths - committed.keys())
    ours = [path for path in sorted(paths & unclean) if _was_begun(checkout, commit, path)]
    for path in ours:  # First, as this makes room for the rest.
        if _is_file_or_link(file := checkout.folder / path):
            file.unlink()
            with suppress(OSError):
                os.removedirs(file.parent)
    staged = set(checkout.paths("diff-index", "--cached", "--name-only", "HEAD"))
    checkout.on_paths("reset", "--quiet", "HEAD", paths=staged.intersection(ours))
    if restored := [path for path in ours if path in committed]:
        checkout("checkout-index", "--force", "-z", "--stdin", stdin=joined(restored))


def _was_begun(checkout: Git, commit: str, path: str) -> bool:
    """Whether a file is gone, or is all or the start of what `commit` has, and so no edit."""
    file = checkout.folder / path
    if not _is_file_or_link(file) or _matches(checkout, commit, path):
        return True
    wanted = checkout.attempt("cat-file", "--filters", f"{commit}:{path}")
    is_readable = file.is_file() and not wanted.returncode
    return is_readable and os.fsencode(wanted.stdout).startswith(file.read_bytes())


def _matches(checkout: Git, commit: str, path: str) -> bool:
    wanted, file = checkout.resolve(f"{commit}:{path}"), checkout.folder / path
    if file.is_symlink():
        return wanted == checkout("hash-object", "--stdin", stdin=str(file.readlink()))
    if not os.path.lexists(file):
        return wanted is None
    return file.is_file() and wanted == checkout("hash-object", "--", path)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _is_file_or_link(path: Path) -> bool:
    return os.path.lexists(path) and not _is_folder(path)


def _intent(repository: Repository) -> Path:
    return repository.git_folder / "delegate" / "landing.json"
