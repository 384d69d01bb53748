"""Making a commit: the user's hooks run confined, and the harness signs what they leave."""

import os
from collections.abc import Callable
from pathlib import Path

from delegate.harness.gate.checks import Checker
from delegate.harness.gate.rejection import GateStage, Rejection
from delegate.harness.isolation import toolchains
from delegate.harness.isolation.sandbox import IS_SEATBELT
from delegate.harness.isolation.secrecy import text_of
from delegate.harness.isolation.shell import Allowance
from delegate.harness.isolation.walls import Walls
from delegate.harness.state.repository import Repository
from delegate.harness.workspace import snapshot, worktree
from delegate.harness.workspace.space import CAPS, Workspace
from delegate.runtime.templates import code

_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_GIT_IS_UNABLE = 128
_CURE = "Fix that, and run the same command again."
_MESSAGE_IS_REFUSED = 3
# Prints the message and what the hooks changed, which is all that leaves the sandbox. A formatter
# fails once it has fixed a file, so the commit is tried again. git writes the message's file only
# after pre-commit has passed, which tells the two kinds of refusal apart.
_UNDER_HOOKS = """message=$(git rev-parse --git-path COMMIT_EDITMSG)
for try in 1 2 3 4; do
  rm -f "$message"; before=$(git write-tree)
  git -c core.hooksPath="$1" -c maintenance.auto=false -c i18n.commitEncoding=UTF-8 commit \\
    --quiet --no-gpg-sign --cleanup=whitespace --message "$2" >&2 && break
  code=$?
  if [ $code = 1 ] && [ -e "$message" ]; then exit 3; fi
  git add --update
  if [ $try = 4 ] || [ "$(git write-tree)" = "$before" ]; then exit $code; fi
done
git log -1 -z --no-show-signature --encoding=UTF-8 --format=%B &&
git diff-tree --patch --binary "$3" HEAD"""


def has_hooks(space: Workspace) -> bool:
    folder, events = space.repository.hooks(), space.shell.git_settings.matching(r"hook\..+\.event")
    return any((folder / name).exists() or name in events.values() for name in _HOOKS)


def commit(
    checker: Checker, folder: Path, tree: str, message: str, sift: Callable[[str], str] = str
) -> str:
    """Commit `tree` in a clean checkout, under the user's hooks and signature.

    `sift` gives, for the tree that the hooks leave, the one to commit.
    """
    space, git = checker.space, checker.space.git_in(folder)
    parent = git.id_of("HEAD")
    if tree == git.tree_of(parent):
        return parent
    if has_hooks(space):
        git.attempt("update-index", "-q", "--refresh")
        git("read-tree", "--reset", "-u", tree)
        tree, message = _after_hooks(checker, folder, tree, message)
        tree = sift(tree)
    return sign(space, folder, parent, tree, message)


def sign(space: Workspace, folder: Path, parent: str, tree: str, message: str) -> str:
    """Commit without hooks, and check the commit out in `folder`."""
    git = space.repository.git
    signing = ["--gpg-sign"] if git.is_set("commit.gpgSign") else []
    made = git.attempt(
        "-c",
        "i18n.commitEncoding=UTF-8",
        "commit-tree",
        *signing,
        "-p",
        parent,
        tree,
        stdin=space.log.secrets.hide(message),
    )
    if made.returncode:
        raise Rejection("git could not make the commit.", made.stderr.strip()).as_error(_CURE)
    worktree.reset(space, folder, made.stdout.strip())
    return made.stdout.strip()


def _after_hooks(checker: Checker, folder: Path, tree: str, message: str) -> tuple[str, str]:
    space = checker.space
    hooks, printed = space.repository.hooks(), space.log.folder / "hooks.out"
    variables = {}
    if IS_SEATBELT and space.shell.policy.is_confined:
        variables["GIT_DIR"] = str(space.workdir(folder).private / "git")
    command = ["sh", "-c", _UNDER_HOOKS, "sh", str(hooks), message, tree]
    try:
        access = Allowance(Walls(_needed_by(hooks, space.repository)), variables=variables)
        stage, whole_patch = GateStage("commit hook"), CAPS._replace(stdout=None)
        checker.attempt("The commit hook", command, folder, printed, access, stage, whole_patch)
        message, _, patch = os.fsdecode(printed.read_bytes()).partition("\0")
    except Rejection as failure:
        # A hook's refusal is exit code 1. This is git's own.
        if failure.exit_code == _GIT_IS_UNABLE:
            raise failure.as_error(_CURE) from None
        if failure.exit_code == _MESSAGE_IS_REFUSED:
            subject = code(message.partition("\n")[0])
            reason = f"A commit hook refuses the message, whose subject is {subject}."
            raise Rejection(reason, failure.evidence, 1, GateStage("message hook")) from None
        raise
    finally:
        printed.unlink(missing_ok=True)
    if not patch.strip():
        return tree, message
    with snapshot.scratch_index(space, space.repository.git, tree) as git:
        applied = git.attempt("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        if applied.returncode:
            raise Rejection("What the commit hooks changed cannot be applied.", applied.stderr)
        return git("write-tree"), message


def _needed_by(hooks: Path, repository: Repository) -> list[Path]:
    """The hooks, the committed files that they may call, and the virtualenvs that they name."""
    root = repository.root
    scripts = [(hooks / name).resolve() for name in _HOOKS if os.access(hooks / name, os.X_OK)]
    text, folders = "\n".join(map(text_of, scripts)), {each.parent for each in scripts} - {root}
    tracked = (
        root / path
        for path in repository.git.paths("ls-files")
        if path in text or (root / path).parent in folders
    )
    # husky keeps its own scripts in `_`, and the user's beside that.
    needed = [hooks.parent if hooks.name == "_" else hooks, *scripts]
    needed += (path for path in tracked if not path.is_symlink())
    users_own = (
        each
        for each in scripts
        if not each.is_relative_to(root) or each.is_relative_to(repository.git_folder)
    )
    return needed + toolchains.named_in(map(text_of, users_own))
