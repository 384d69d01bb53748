"""Leaving the checked commit for others to merge: on its branch, or as a pull request."""

from contextlib import suppress
from dataclasses import replace

from delegate.harness.gate import forge, writeup
from delegate.harness.isolation.secrecy import text_of, without_passwords
from delegate.harness.state import merges
from delegate.harness.state.decisions import NextStep
from delegate.harness.state.run import Proposal
from delegate.harness.terms.brief import digest_of
from delegate.harness.workspace import snapshot
from delegate.harness.workspace.space import Workspace
from delegate.research.layout import EVIDENCE_TAGS, RECORDS, is_generated
from delegate.runtime.errors import SetupError
from delegate.runtime.templates import code, render

USERS_BRIEF = "brief-as-edited.md"


def put_on_branch(space: Workspace) -> None:
    """The worktree stays as it is, off the branch, for the agent to go on in."""
    git = space.git_in(space.worktree)
    git("update-ref", "--no-deref", "HEAD", git.id_of("HEAD"))
    git("update-ref", snapshot.branch_of(space.run), str(space.run.landing.commit))
    brief = writeup.brief_path(space.run)
    if git.resolve(f"{space.run.landing.commit}:{brief}") and not git.resolve(
        f"{space.run.landing.onto}:{brief}"
    ):
        # A pull will replace the user's file. A second link to it keeps any edit until then.
        with suppress(OSError):
            (kept := space.log.folder / USERS_BRIEF).unlink(missing_ok=True)
            kept.hardlink_to(space.repository.root / brief)
        space.repository.exclude(brief, True)


def point_to_edits_of_brief(space: Workspace, as_it_ran: str) -> None:
    kept = space.log.folder / USERS_BRIEF
    if kept.exists() and digest_of(text_of(kept)) != digest_of(as_it_ran):
        where = code(space.repository.relative(kept))
        space.log.warn(f"Your later edits to the brief did not land. They are in {where}.")


def propose(space: Workspace, title: str | None = None) -> NextStep:
    run, git = space.run, space.repository.git
    commit, branch = str(run.landing.commit), f"delegate/{run.order.lands_as or run.name}"
    earlier = run.proposal
    if earlier.pushed and merges.arrival(git, earlier.pushed, earlier.summary, run.base_ref):
        earlier = Proposal()  # Its pull request was merged while the agent worked on.
    summary = git.text(commit, str(run.landing.summary)) or ""
    body = render(
        "pull-request.md",
        summary=summary.partition("\n---\n")[2].strip(),
        has_study=_holds_a_study(space),
    )
    first = git.commits(f"{run.landing.onto}..{commit}")[0]
    request = forge.PullRequest(branch, title or git.message(first).partition("\n")[0], body)
    try:
        _push(space, commit, branch)
        space.log.record(Proposal(commit, run.landing.summary, run.landing.onto, earlier.address))
        address = forge.submit(space, request, earlier.address)
    except SetupError as error:
        return NextStep("checking", (), "ready", str(error))
    return NextStep(
        "checking", (replace(space.run.proposal, address=address),), "proposed", address
    )


def _push(space: Workspace, commit: str, branch: str) -> None:
    """Only what a run of this brief pushed is ever replaced."""
    run, git, ref = space.run, space.repository.git, f"refs/heads/{branch}"
    remote = str(run.order.remote)

    def talk(*words: str) -> str:
        done = git.attempt(*words)
        if done.returncode:
            said = without_passwords(done.stderr.strip())
            raise SetupError(f"`{branch}` cannot be pushed to {remote}: {said}")
        return done.stdout

    space.log.say(f"Pushing {branch} to {remote}")
    there = talk("ls-remote", remote, ref).partition("\t")[0]
    runs = (
        each.run for name in {run.name, *run.order.batch} for each in space.repository.runs_of(name)
    )
    is_ours = there in ("", commit, *(each.proposal.pushed for each in runs))
    if not is_ours and not git.is_ancestor(there, run.base_ref):
        raise SetupError(
            f"`{branch}` on {remote} has commits that this run did not push. Bring what you want "
            f"of them into {space.repository.relative(space.worktree)}, and delete that branch."
        )
    # The hook that would upload them does not run.
    if git.ask("config", "filter.lfs.clean") and git.ask(
        "lfs", "ls-files", str(run.landing.onto), commit
    ):
        talk("lfs", "push", remote, commit)
    tags = [f"{commit}:{EVIDENCE_TAGS}/{run.name}-{commit[:10]}"] if _holds_a_study(space) else []
    talk(
        "push",
        "--quiet",
        "--no-follow-tags",
        "--recurse-submodules=no",
        f"--force-with-lease={ref}:{there}",
        remote,
        f"{commit}:{ref}",
        *tags,
    )


def _holds_a_study(space: Workspace) -> bool:
    changed = space.repository.git.changed(
        str(space.run.landing.onto), str(space.run.landing.commit)
    )
    return any(is_generated(path) and path.endswith(RECORDS) for path in changed)
