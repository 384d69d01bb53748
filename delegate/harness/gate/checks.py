"""Set-up commands, commit hooks and checks, run by the harness itself in clean checkouts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from delegate.harness.state.job import Job
from delegate.harness.workspace import worktree
from delegate.runtime.errors import SetupError
from delegate.runtime.files import remove_tree
from delegate.runtime.processes import Place
from delegate.runtime.templates import code

_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_GIT_IS_UNABLE = 128
_CURE = "Put that right, and run the same command again."


class Rejection(Exception):
    """Why work cannot land as it is, in words for the agent and the user alike."""

    def __init__(self, reason: str, evidence: str = "", exit_code: int | None = None) -> None:
        super().__init__(reason)
        self.reason, self.evidence = reason, evidence
        self.exit_code = exit_code
        """Of the command that failed, if one did."""

    def as_error(self, cure: str) -> SetupError:
        """For a failure that no agent caused, or can mend."""
        return SetupError("\n".join(filter(None, [self.reason, self.evidence, cure])))


def set_up(job: Job, folder: Path) -> None:
    # Until the agent has touched the worktree, its code is the user's own.
    place = job.place(folder, confined=folder != job.worktree)
    for line in job.config.setup:
        _shell(job, "set-up command", line, place)


def has_commit_hooks(job: Job) -> bool:
    hooks = job.repository.hooks()
    return any((hooks / name).exists() for name in _COMMIT_HOOKS)


def commit(job: Job, folder: Path, tree: str, message: str) -> str:
    """Commit `tree` in a clean checkout, under the user's hooks and signature."""
    git = job.git_in(folder)
    if tree != git("rev-parse", "HEAD^{tree}"):
        git("read-tree", "--reset", "-u", tree)
        words = ["-c", f"core.hooksPath={job.repository.hooks()}", "commit", "--quiet"]
        words += ["--cleanup=whitespace", "--message", message]
        if not has_commit_hooks(job):
            if (made := git.attempt(*words)).returncode:
                raise Rejection("`git commit` failed.", made.stderr.strip()).as_error(_CURE)
        else:
            _commit_under_hooks(job, folder, ["git", "-c", "maintenance.auto=false", *words])
    return git("rev-parse", "HEAD")


def run_checks(job: Job, folder: Path, lines: Sequence[str], base: str) -> None:
    git = job.git_in(folder)
    head = git("rev-parse", "HEAD")
    for line in lines:
        # No check may pass by what a hook or an earlier check rewrote.
        git("reset", "--quiet", "--hard", head)
        _shell(job, "check", line, job.place(folder).using(DELEGATE_BASE=base))


def attempt(
    job: Job, what: str, command: Sequence[str], place: Place, stdout: Path | None = None
) -> None:
    minutes = job.limits.minutes
    finished = job.execute(command, place, minutes * 60, stdout)
    if finished.output:
        job.say(finished.output, "output")
    if finished.code is None:
        raise Rejection(f"{what} did not finish within {minutes:g} minutes.", finished.output)
    if finished.code:
        reason = f"{what} failed with exit code {finished.code}."
        raise Rejection(reason, finished.output, finished.code)


@contextmanager
def clean_checkout(job: Job, revision: str, purpose: str) -> Iterator[Path]:
    folder = job.checkouts / purpose
    try:
        job.checkouts.mkdir(mode=0o700, parents=True, exist_ok=True)
        worktree.add(job, folder, revision, "--detach")
        git = job.git_in(folder)
        git("read-tree", "--reset", "-u", revision)
        if git.ask("config", "--bool", "core.sparseCheckout") == "true":
            git("sparse-checkout", "disable")
        yield folder
    finally:
        worktree.drop(job, folder)


def remove_clean_checkouts(job: Job) -> None:
    for folder in job.checkouts.glob("*"):
        worktree.drop(job, folder)
    remove_tree(job.checkouts)


def _commit_under_hooks(job: Job, folder: Path, command: list[str]) -> None:
    try:
        attempt(job, "The commit hook", command, job.place(folder, confined=False))
    except Rejection as failure:
        # A hook's refusal is exit code 1. This is git's own, as for a locked signing key.
        if failure.exit_code == _GIT_IS_UNABLE:
            raise failure.as_error(_CURE) from None
        raise


def _shell(job: Job, kind: str, line: str, place: Place) -> None:
    flags = "-ec" if "\n" in line.strip() else "-c"  # Each line of a script must succeed.
    job.say(f"Running the {kind} {code(line)}")
    attempt(job, f"The {kind} {code(line)}", ["sh", flags, line], place)
